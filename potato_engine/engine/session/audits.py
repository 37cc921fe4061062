"""The blind checks of new items that `apply` kept."""

from potato_engine.engine.session.view import View
from potato_engine.ledger.records import Audited


def audits_of(view: View, question: str) -> list[Audited]:
    """The checks of new items that today's sources answered."""
    fixed = {view.setup.fixed.get(question)}
    amended = [each.answers for each in view.index.amendments if each.question == question]
    for _ in range(2):
        fixed.update(digest for pair in amended if fixed.intersection(pair) for digest in pair)
    return [each for each in view.index.audits if each.question == question and each.answers in fixed]


def can_show(view: View, audit: Audited) -> bool:
    return audit.task in view.index.audit_texts or not view.setup.pool.shown
