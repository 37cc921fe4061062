"""Advancing the tests, and storing their results and the status."""

from contextlib import suppress

from potato_engine.engine.certify import planning, results
from potato_engine.engine.output import history
from potato_engine.engine.session.session import Session
from potato_engine.engine.status import builder, stored
from potato_engine.engine.summary import Summary
from potato_engine.errors import LabelError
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
