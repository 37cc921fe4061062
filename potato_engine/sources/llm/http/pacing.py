"""How many requests to keep in flight.

By Little's law, a server's throughput is the requests in flight over their latency. The level doubles while that rises
(at first faster, if the server has not slowed at all), and a doubling is tried again now and then. It falls to what the
server admits when it turns many away, and when its queue grows long.
"""

import math
import os
from dataclasses import dataclass

_START = 32
_GAIN, _GAIN_AT_FIRST = 1.1, 1.25
_ROUNDS_BETWEEN_TRIALS = 8
_SHORTEST_ROUND = 0.04
_LONGEST_QUEUE = 8
"""The longest latency that is put up with, in multiples of the best seen."""


def _most_connections() -> int:
    files = os.sysconf("SC_OPEN_MAX") if hasattr(os, "sysconf") else -1
    return min(1024, max(_START, files - 128)) if files > 0 else 512


@dataclass
class _Round:
    """The requests that began at one level."""

    since: float
    replies: int = 0
    refusals: int = 0
    seconds: float = 0.0
    load_before: int = 0
    load_after: int = 0


class Pacer:
    def __init__(self, ceiling: int | None, timeout: float) -> None:
        self.level = 1
        self._fixed = ceiling is not None
        self._ceiling = ceiling or _most_connections()
        self._timeout = timeout
        self._round = _Round(math.inf)
        self._before: tuple[int, float] | None = None
        """The level and the throughput that a doubling is compared with."""
        self._climbing = True
        self._calm = 0
        self._best_latency = math.inf
        self._alone = self._latest = 0.0
        """The latency of the first request, which had the server to itself, and of the last one."""

    def _set(self, level: float, now: float) -> None:
        self.level = max(1, min(self._ceiling, int(level)))
        self._round = _Round(now)

    def open(self, latency: float, now: float) -> None:
        """Go from one request to as many as would be in time if the server took them one by one.

        A reply that took seconds may be from a laptop, where the next item can take many times as long.
        """
        self._alone = self._latest = latency
        in_time = self._timeout / (3 * latency * max(1, 3 * latency - 1) + 1e-9)
        self._set(self._ceiling if self._fixed else min(_START, in_time), now)

    def pushed_back(self, started: float) -> None:
        """A request was rate limited or turned away."""
        self._round.refusals += started >= self._round.since

    def timed_out(self, started: float, now: float) -> None:
        """Among slow replies, a timeout is a sign of a queue. Among quick ones, it is a lost request."""
        if started >= self._round.since and self._latest > self._timeout / 4:
            self._before, self._climbing, self._calm = None, False, 0
            self._set(self.level / 2, now)

    def replied(self, started: float, now: float, load_before: int, load_after: int) -> None:
        """A request has been answered. The loads are the requests in flight at its start and at its end."""
        seen, self._latest = self._round, now - started
        if started < seen.since:
            return
        seen.replies += 1
        seen.seconds += now - started
        seen.load_before += load_before
        seen.load_after += load_after
        enough = seen.replies >= max(4, min(self.level, load_after) // (2 if self._climbing else 1))
        if enough and now - seen.since >= _SHORTEST_ROUND:
            self._set(self._next_level(seen), now)

    def _next_level(self, seen: _Round) -> float:
        level, latency = self.level, seen.seconds / seen.replies
        throughput = seen.load_before / max(seen.seconds, 1e-9)
        before, self._before = self._before, None
        climbing, self._climbing = self._climbing, False
        self._best_latency = latency if level <= _START else min(self._best_latency, latency)
        self._calm = 0 if before else self._calm + 1
        slow = latency > self._timeout / 4
        if seen.refusals > 0.4 * seen.replies:
            # A little over, so that the server is never left idle.
            admitted = math.ceil(1.2 * seen.load_after / seen.replies)
            if admitted < level:
                return admitted
        if before and throughput < (_GAIN_AT_FIRST if climbing else _GAIN) * before[1]:
            # The first climb is too hasty to be sure of, so it stops one step past the knee if there is time to queue.
            return level if climbing and latency < self._timeout / 10 else before[0]
        if (latency > _LONGEST_QUEUE * self._best_latency and not self._fixed) or (slow and latency > 3 * self._alone):
            return level * 0.75
        due = climbing or before or self._calm >= _ROUNDS_BETWEEN_TRIALS
        # If the server only queued them, twice the requests would take twice as long.
        safe = not slow or before or (level == 1 and latency < self._timeout / 2)
        if due and safe and level < self._ceiling:
            self._before, self._climbing = (level, throughput), climbing
            idle = climbing and not seen.refusals and latency < min(1.15 * self._alone, self._timeout / 20)
            return level * (4 if idle else 2)
        return level
