"""The threads of a node, in lanes, so that work waits only behind work of its own kind."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar, TypeVarTuple

T = TypeVar("T")
Ts = TypeVarTuple("Ts")


class Lane:
    """A few threads. Work that may give up waiting first takes one of the `places`, of which each thread has one."""

    def __init__(self, name: str, threads: int) -> None:
        self.name = name
        self.places = asyncio.Semaphore(threads)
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
        self.probes = Lane("probe", 2)
        self.quick = Lane("quick", 4)
        """Checking credentials, and reads of a few milliseconds."""
        self.moderate = Lane("moderate", 2)
        """Pages, replays and other reads of a fraction of a second."""
        self.slow = Lane("slow", 2)
        """Reads that took too many steps for the other lanes."""
        self.deciding = Lane("deciding", 2)
        """Decoding and deciding writes that are too much for the event loop. One thread at most has a large one."""
        self.downloads = Lane("download", 2)
        self.following = Lane("following", 1)
        self.outside = Lane("outside", 4)
        """Waiting for other servers."""

    def close(self) -> None:
        """End every thread."""
        for lane in vars(self).values():
            lane.close()
