"""The tests that share an error budget: those of one question and kind, whatever their contracts were called."""

from potato_engine.engine.session.index import Index
from potato_engine.guarantee import spending
from potato_engine.ledger.records import Inherited, Planned


class Lineages:
    def __init__(self, index: Index) -> None:
        self._index = index

    def tests(self, question: str, kind: str) -> list[Planned]:
        """The spent tests of this project, by number."""
        found = (test for test in self._index.tests.values() if test.id in self._index.spent)
        alike = (test for test in found if test.kind == kind and test.question["name"] == question)
        return sorted(alike, key=lambda test: test.number)

    def inherited(self, question: str, kind: str) -> list[Inherited]:
        found = {each.round: each for each in self._index.inherited if (each.question, each.kind) == (question, kind)}
        return list(found.values())

    def spends(self, question: str, kind: str) -> list[Planned | Inherited]:
        """All that counts against the error budget, with what other projects and waves spent."""
        return [*self.tests(question, kind), *self.inherited(question, kind)]

    def share_of(self, test: Planned) -> spending.Share:
        return spending.share_of(test, self.spends(test.question["name"], test.kind))

    def is_overspent(self, test: Planned) -> bool:
        """Other branches, or a state folder beside this one, have left no room for it in the error budget."""
        return test.id in self._index.spent and not self.share_of(test).fits(test.delta)
