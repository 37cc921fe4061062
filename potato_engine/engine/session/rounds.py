"""The rounds of the data sets that are being finished, and which of them stand where two branches planned their own."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable

from potato_engine.ledger.records import Begun, Committed, Planned


class Rounds:
    """Of two rounds that follow the same one, the first to be begun stands, which its coins have no part in.

    The other is dropped with all that follow it. Its labels are kept, and the coins that it read are not used again.
    """

    def __init__(self) -> None:
        self._planned: defaultdict[int, list[Committed]] = defaultdict(list)
        self._begun: dict[int, int] = {}
        self._standing: dict[int, list[Committed]] = {}

    def take(self, record: Committed | Begun) -> None:
        self._standing = {}
        if isinstance(record, Begun):
            self._begun.setdefault(record.round, len(self._begun))
        elif record not in self._planned[record.test]:
            self._planned[record.test].append(record)

    def of(self, test: int) -> list[Committed]:
        """The test's rounds that stand, in order."""
        if test not in self._standing:
            chain: list[Committed] = []
            while rivals := [each for each in self._planned[test] if _follows(each, chain)]:
                # Format 2 does not say when a round was begun, and it is the older.
                chain.append(min(rivals, key=lambda each: self._begun.get(each.name, math.inf) if each.name else -1))
            self._standing[test] = chain
        return self._standing[test]

    def is_next(self, planned: Committed) -> bool:
        return _follows(planned, self.of(planned.test)) and planned.coins >= self.unread_coins(planned.test)

    def unread_coins(self, test: int) -> int:
        """The set of coins for the test's next round: one that no dropped round has read."""
        chain = self.of(test)
        return max((each.coins + (each not in chain) for each in self._planned[test]), default=0)

    def not_begun(self, tests: Iterable[int]) -> list[Begun]:
        """What to record when a label arrives."""
        names = dict.fromkeys(each.name for test in tests for each in self.of(test))
        return [Begun(name) for name in names if name and name not in self._begun]

    def forked(self, tests: Iterable[Planned]) -> set[int]:
        """The tests that certify nothing: rounds of format 2 cannot be told apart, or a test lags on shared coins."""
        found, longest = list(tests), Counter[str]()
        for test in found:
            longest[test.stream] = max(longest[test.stream], len(self.of(test.id)))
        lagging = {test.id for test in found if len(self.of(test.id)) < longest[test.stream]}
        unnamed = Counter((test, e.number) for test, planned in self._planned.items() for e in planned if not e.name)
        return lagging | {test for (test, _), count in unnamed.items() if count > 1}


def _follows(planned: Committed, chain: list[Committed]) -> bool:
    return (planned.number, planned.follows) == (len(chain) + 1, chain[-1].name if chain else 0)
