"""Planning the rounds that are due, while the record stays open to everyone else."""

import threading
from concurrent.futures import Future

from potato_engine.contracts.base import RoundPlanner
from potato_engine.engine.certify import planning, rounds
from potato_engine.engine.session.session import Session
from potato_engine.ledger.records import Committed
from potato_engine.sources.base import Progress


def silent(*_: object) -> None:
    """Takes progress and notes, and shows neither."""


def catch_up(session: Session, progress: Progress, *, dealing: bool = True) -> None:
    """Plan and record every round that is due."""
    while due := _due(session, dealing=dealing):
        _record(session, [plan(progress) for plan in due])


def _record(session: Session, planned: list[list[Committed]]) -> None:
    for wave in session.live_waves():
        with session.writing(wave) as writer:
            rounds.record(writer, planned)
            planning.spend(writer)


def _due(session: Session, *, dealing: bool = True) -> list[RoundPlanner]:
    with session.reading():
        return [each for view in session.views() for each in rounds.planners(view, dealing=dealing)]


class Background:
    """Plans rounds on another thread, for a server whose people must not wait."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._job: Future[list[list[Committed]]] | None = None

    def poll(self) -> None:
        """Record what has been planned, and start on what is due."""
        if self._job and not self._job.done():
            return
        done, self._job = self._job, None
        if done:
            _record(self._session, done.result())
        if due := _due(self._session):
            job = self._job = Future()

            def work() -> None:
                try:
                    job.set_result([plan(silent) for plan in due])
                except Exception as error:
                    job.set_exception(error)

            # Not an executor's thread, which would hold up the exit.
            threading.Thread(target=work, daemon=True).start()
