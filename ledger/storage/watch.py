"""One wake-up for everything in a process that waits for the log to grow."""

import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from threading import Lock, Thread

from ledger.errors import Unavailable

POLL_SECONDS = 0.1


class Watch:
    """While anyone waits, one thread asks where the log ends. A NOTIFY would cost every commit, and SQLite has none.

    A wait also ends when the database fails or `wake` is called, so a waiter always looks for itself afterwards.
    """

    def __init__(self, last_position: Callable[[], int]) -> None:
        self._last_position = last_position
        self._waiters: dict[Future[None], int] = {}
        self._lock = Lock()
        self._polling = False

    def wait(self, position: int, seconds: float) -> None:
        """Block until the log goes past a position, or for so long."""
        waiter = self._add(position)
        wait([waiter], seconds)
        self._remove(waiter)

    async def beyond(self, position: int, seconds: float) -> None:
        """The same, on an event loop."""
        import asyncio  # `verify` starts without it.

        waiter = self._add(position)
        try:
            await asyncio.wait([asyncio.wrap_future(waiter)], timeout=seconds)
        finally:
            self._remove(waiter)

    def wake(self, before: int | None = None) -> None:
        """End every wait, or those for a position before this one."""
        with self._lock:
            for waiter, position in list(self._waiters.items()):
                if before is None or position < before:
                    del self._waiters[waiter]
                    waiter.set_result(None)

    def _add(self, position: int) -> Future[None]:
        waiter: Future[None] = Future()
        with self._lock:
            self._waiters[waiter] = position
            if not self._polling:
                self._polling = True
                Thread(target=self._poll, name="watch", daemon=True).start()
        return waiter

    def _remove(self, waiter: Future[None]) -> None:
        with self._lock:
            self._waiters.pop(waiter, None)

    def _poll(self) -> None:
        while True:
            time.sleep(POLL_SECONDS)
            with self._lock:
                if not self._waiters:
                    self._polling = False
                    return
            last = None
            with suppress(Unavailable):
                last = self._last_position()
            self.wake(last)
