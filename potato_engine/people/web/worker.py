"""The one thread that uses the engine, so that the server goes on reading requests while a label is written."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from typing import TypeVar

from potato_engine.errors import LabelError
from potato_engine.people.sitting import Room
from potato_engine.people.web.exchange import Exchange
from potato_engine.people.web.messages import Queue, Sync
from potato_engine.text import printable

T = TypeVar("T")

_REFRESH_SECONDS = 2
_REFRESH_SHARE = 0.01
"""The most of the thread's time that refreshing takes, so on a large pool the status is refreshed less often."""


def report(error: Exception) -> None:
    """Tell the owner, in the server's terminal. Annotators are told nothing of the cause."""
    _log(printable(str(error) or repr(error)), int(time.monotonic() // 60))


@lru_cache(maxsize=16)
def _log(message: str, minute: int) -> None:
    """Log a message once a minute, since every open page meets the same error every few seconds."""
    logging.getLogger("potato_engine.serve").error("%s", message)


class Worker:
    def __init__(self, room: Room, exchange: Exchange) -> None:
        self._room, self._exchange = room, exchange
        self._thread = ThreadPoolExecutor(1)
        self._waiting: deque[tuple[str, Sync, Future[Queue]]] = deque()
        self._unread = False

    async def call(self, job: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self._thread.submit(job))

    async def sync(self, name: str, request: Sync) -> Queue:
        result: Future[Queue] = Future()
        result.set_running_or_notify_cancel()
        self._waiting.append((name, request, result))
        self._thread.submit(self._serve_waiting)
        return await asyncio.wrap_future(result)

    async def keep_status_fresh(self) -> None:
        """Have the tests read new labels, until cancelled."""
        spent = 0.0
        while True:
            await asyncio.sleep(max(_REFRESH_SECONDS, spent / _REFRESH_SHARE))
            spent = await self.call(self._refresh)

    async def stop(self) -> None:
        # The leases run out by themselves, and the command's last step names the cause.
        with suppress(LabelError, OSError):
            await self.call(self._exchange.leave)
        self._thread.shutdown()

    def _serve_waiting(self) -> None:
        batch = [self._waiting.popleft() for _ in range(len(self._waiting))]
        if not batch:
            return
        try:
            queues = self._exchange.sync([(name, request) for name, request, _ in batch])
        except Exception as error:
            for *_, result in batch:
                result.set_exception(error)
            return
        for (_, request, result), queue in zip(batch, queues, strict=True):
            self._unread |= bool(request.replies)
            result.set_result(queue)

    def _refresh(self) -> float:
        """Have the tests read any new labels. Returns the processor time that it took."""
        started = time.thread_time()
        try:
            if self._unread:
                self._room.desk.advance()
                self._unread = False
        except Exception as error:
            report(error)
        return time.thread_time() - started
