"""Advancing the tests: planning the rounds that are due, and storing the results and the status."""

import threading
from concurrent.futures import Future
from contextlib import suppress

from potato_engine.contracts.base import RoundPlanner
from potato_engine.engine.certify import planning, results, rounds
from potato_engine.engine.output import history
from potato_engine.engine.session.session import Session
from potato_engine.engine.status import builder, stored
from potato_engine.engine.summary import Summary
from potato_engine.errors import LabelError
from potato_engine.ledger.records import Committed
from potato_engine.sources.base import Progress
from potato_engine.tables.drafts import replacing


def settle(session: Session) -> Summary:
    with session.writing() as latest:
        for wave in session.live_waves():
            with session.writing(wave) as writer:
                planning.plan_tests(writer)
                results.store(writer)
        session.answers.add_trials(history.todays_trials(latest))
    ledger = session.folder.stamps()
    with session.reading() as view:
        summary = builder.summarise(session, view)
        if not (session.answers_are_behind or session.ledger.is_ahead_of_git):
            variables = list(session.config.environment)
            path, content = stored.stored_form(session.path, summary, session.stamps, variables, ledger)
            # It can be made again, so a full disk is no reason to hide that the labels are recorded.
            with suppress(OSError, LabelError), replacing(path) as file:
                file.write(content)
    session.pools.store(session.pool)
    return summary


def silent(*_: object) -> None:
    """Takes progress and notes, and shows neither."""


def catch_up(session: Session, progress: Progress, *, dealing: bool = True) -> None:
    """Plan and record every round that is due, while the record stays open to everyone else."""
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
