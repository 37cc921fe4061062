"""Answers and money on their way to the ledger.

A request goes out only once the most that it can cost is on record, and a worker takes its next item only once its
last answer is. So a process that is killed loses only what was in flight, and leaves no less than the bill on record.
"""

import asyncio
from collections.abc import Callable

from potato_engine.ledger.records import Call


class CapError(Exception):
    """The next request could take spending past the cap."""


class Journal:
    def __init__(self, write: Callable[[list[Call], float], None], allowance: float) -> None:
        """`write` records calls and a change in spending. `allowance` is what is left of the cap."""
        self._write = write
        self._allowance = allowance
        self._calls: list[Call] = []
        self._waiting: list[asyncio.Future[None]] = []
        self.holds = 0
        """Requests that money is set aside for."""
        self._cost = self._held = self._on_record = self._surplus = 0.0
        self._reserve = 0.0
        """The most that was held at once. It stays on record, so that most requests wait for no write of their own."""
        self._released = asyncio.Event()

    async def hold(self, most: float) -> float:
        """Set aside what a request can cost, waiting if need be for others to cost less than they might."""
        if not most:
            return 0.0
        while self._cost + self._held + (held := most + self._surplus) > self._allowance:
            if not self.holds:
                raise CapError
            self._released.clear()
            await self._released.wait()
        self.holds += 1
        self._held += held
        self._reserve = max(self._reserve, self._held)
        if self._cost + self._held > self._on_record:
            await self._written()
        return held

    def settle(self, held: float, cost: float) -> None:
        self._cost += cost
        if held:
            self.holds -= 1
            self._held = self._held - held if self.holds else 0.0
            # A server that adds to the prompt will do so again.
            self._surplus = max(self._surplus, 2 * (cost - held))
            self._released.set()

    async def record(self, *calls: Call) -> None:
        self._calls += calls
        await self._written()

    def _written(self) -> "asyncio.Future[None]":
        """Done after the next write. All that arrives in one turn of the event loop shares one transaction."""
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._wake)
        self._waiting.append(loop.create_future())
        return self._waiting[-1]

    def _wake(self) -> None:
        waiting, self._waiting = [each for each in self._waiting if not each.cancelled()], []
        try:
            self._flush()
        except Exception as error:
            for future in waiting:
                future.set_exception(error)
        else:
            for future in waiting:
                future.set_result(None)

    def _flush(self) -> None:
        due = max(self._cost + self._held, min(self._cost + self._reserve, self._allowance))
        calls, usd, self._calls = self._calls, due - self._on_record, []
        if calls or usd:
            # If the write fails, it may or may not be on record. Assuming the lower sum errs above the bill.
            self._on_record = min(self._on_record, due)
            self._write(calls, usd)
            self._on_record = due

    def close(self) -> None:
        """Record what is left, and give the reserve back."""
        self._reserve = 0.0
        self._flush()
