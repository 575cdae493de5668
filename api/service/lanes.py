"""The threads of a node, in lanes, so that work waits only behind work of its own kind."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from typing import TypeVar, TypeVarTuple

T = TypeVar("T")
Ts = TypeVarTuple("Ts")


class Lane:
    """A few threads, and the work that waits for them."""

    def __init__(self, name: str, threads: int) -> None:
        self._threads = ThreadPoolExecutor(threads, name)

    async def run(self, work: Callable[[*Ts], T], *arguments: *Ts) -> T:
        """Do blocking work off the event loop."""
        return await asyncio.wrap_future(self._threads.submit(copy_context().run, lambda: work(*arguments)))

    def close(self) -> None:
        """Drop what waits, and wait for what is under way."""
        self._threads.shutdown(cancel_futures=True)


class Lanes:
    """Computing is bound by the GIL and by memory, so more threads would only make each request slower."""

    def __init__(self) -> None:
        self.probes = Lane("probes", 2)
        self.quick = Lane("quick", 6)
        """Reads whose cost does not grow with what users have sent."""
        self.pages = Lane("pages", 3)
        """The console."""
        self.slow = Lane("slow", 2)
        """Replays, backtests, exports and other long reads."""
        self.deciding = Lane("deciding", 2)
        """Decoding and deciding large writes."""

    def close(self) -> None:
        """End every thread."""
        for lane in (self.probes, self.quick, self.pages, self.slow, self.deciding):
            lane.close()


LANES: ContextVar[Lanes] = ContextVar("lanes")
"""Those of the node that serves the request in hand."""
