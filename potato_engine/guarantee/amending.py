"""What a result still says after a few rows change. Nothing is tested again, so no error budget is spent."""

from typing import NamedTuple

from potato_engine.guarantee.ladder import most_wrong


class Bound(NamedTuple):
    """A passed test bounds a count of errors, and a count holds for every subset, however it was picked.

    >>> Bound(rows_then=1000, found=12, rows_now=990).holds(0.1), Bound(1000, 0, 990).holds(0.1)
    (True, False)
    """

    rows_then: int
    """The rows of which the test showed at most a share to be wrong."""
    found: int
    """The errors among them that people have found, whose rows have people's labels now or are gone."""
    rows_now: int
    """The tested rows that are unchanged, and the changed rows that people label."""

    def wrong(self, error: float) -> int:
        return max(0, int(most_wrong(error, self.rows_then)) - self.found)

    def holds(self, error: float) -> bool:
        return self.wrong(error) <= int(most_wrong(error, self.rows_now))


class TotalShift(NamedTuple):
    """How the total of a share or a rating has moved. A label that is not known counts at both extremes.

    >>> TotalShift(rows_then=100, rows_now=200, least=20, most=30).moved(0.3, 0.5)
    (0.25, 0.4)
    """

    rows_then: int
    rows_now: int
    least: float
    """The new rows' total, less that of the rows that are gone."""
    most: float

    def moved(self, low: float, high: float) -> tuple[float, float]:
        """Limits for today's mean, from limits for the earlier one."""
        return (low * self.rows_then + self.least) / self.rows_now, (high * self.rows_then + self.most) / self.rows_now

    def change(self, least: float, most: float) -> tuple[float, float]:
        """Limits for today's mean less the earlier one, which may lie anywhere on the scale."""
        ends = [moved - mean for mean in (least, most) for moved in self.moved(mean, mean)]
        return min(ends), max(ends)
