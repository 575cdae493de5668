"""What a node has to give, and one request's share of it. docs/operations.md lists the same figures.

Work is sorted by trying it: it starts where it may take few steps, and starts again in a slower lane if it needs more.
So nobody has to guess what a request will cost. A request takes room for its body, then a place to work, then room
for its answer, and never waits for them in another order.
"""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from math import inf
from threading import Event
from typing import TypeVar

from api.service.lanes import Lane, Lanes
from ledger.errors import Unavailable
from sheets.watching import QUICK_STEPS, Cancelled, PastAllowance, watched

T = TypeVar("T")

QUICK_READ_STEPS = 5 * QUICK_STEPS
MODERATE_STEPS = 50 * QUICK_STEPS
HELD_BYTES = 192 * 2**20
SMALL_BYTES = 256 * 1024
"""A body or an answer up to this size is not counted, and never waits for room."""
WAITING_SECONDS = 30.0
SILENT_SECONDS, SILENT_SECONDS_IF_WANTED = 20.0, 3.0


class Room:
    """Bytes that requests hold in memory. The oldest holder never waits, so those who hold part cannot jam."""

    def __init__(self) -> None:
        self._held: dict[object, int] = {}
        self._total = 0
        self._freed = asyncio.Event()

    def add(self, holder: object, size: int) -> None:
        """Count bytes that are now held."""
        self._held[holder] = self._held.get(holder, 0) + size
        self._total += size

    def release(self, holder: object) -> None:
        """Give back all that a holder has."""
        if holder in self._held:
            self._total -= self._held.pop(holder)
            self._freed.set()

    @property
    def is_full(self) -> bool:
        return self._total > HELD_BYTES

    async def wait(self, holder: object) -> None:
        """Return once this holder may take more."""
        while self.is_full and next(iter(self._held)) is not holder:
            self._freed.clear()
            await self._freed.wait()


class Capacity:
    """A node's threads, memory and places."""

    def __init__(self) -> None:
        self.lanes = Lanes()
        self.bodies, self.answers = Room(), Room()
        self.moderate_writes = asyncio.Semaphore(6)
        self.large_writes = asyncio.Semaphore(1)
        self.downloads = asyncio.Semaphore(3)
        """Each may hold a whole run in memory for as long as it is being sent."""
        self.wanting = 0
        """How many requests wait for what a stalled client may be holding."""
        self.busy: set[Share] = set()
        """The requests that have more to do than a quick write has."""

    def patience(self) -> float:
        """How long a client may send or read nothing: less, when others wait for what it holds."""
        return SILENT_SECONDS_IF_WANTED if self.wanting else SILENT_SECONDS

    @contextmanager
    def wanted(self) -> Iterator[None]:
        """Within this block, stalled clients get less patience."""
        self.wanting += 1
        try:
            yield
        finally:
            self.wanting -= 1

    def abandon_work(self) -> None:
        """Stop all that requests are working on or waiting for. What is already with the writer still commits."""
        for share in self.busy:
            share.stop("the server is stopping")


class Share:
    """What one request holds. `departure` returns when the caller has left, and is awaited only after the body."""

    def __init__(self, capacity: Capacity, departure: Callable[[], Awaitable[None]]) -> None:
        self.capacity = capacity
        self.stopped: str | None = None
        """Why the request's work was stopped, if it was."""
        self._departure = departure
        self._cancel: Event | None = None
        self._watcher: asyncio.Task[None] | None = None
        self._wait: asyncio.Timeout | None = None
        self._places: list[asyncio.Semaphore] = []

    async def hold_body(self, size: int) -> None:
        """Count part of a large body, and wait until more may be read."""
        self.capacity.bodies.add(self, size)
        if self.capacity.bodies.is_full:
            with self.capacity.wanted():
                await self._wait_for(self.capacity.bodies.wait(self), "other large requests")

    async def read(self, work: Callable[[], T], *, quick: bool = False, patient: bool = False) -> T:
        """Do a read, which may be started twice. A `patient` one is never refused because it waited too long."""
        lanes = self.capacity.lanes
        with suppress(PastAllowance):
            if quick:
                return await lanes.quick.run(_within, QUICK_READ_STEPS, None, work)
            return await self.run(lanes.moderate, work, MODERATE_STEPS, patient=patient)
        return await self.run(lanes.slow, work, patient=patient)

    async def decide(self, work: Callable[[], T]) -> T:
        """Do part of a write, which may be started twice. The request keeps its place until it has its answer."""
        capacity = self.capacity
        if capacity.large_writes not in self._places:
            await self._take(capacity.moderate_writes, "other writes")
            with suppress(PastAllowance):
                return await self.run(capacity.lanes.deciding, work, MODERATE_STEPS)
            self.leave_places()
            await self._take(capacity.large_writes, "other large writes")
        return await self.run(capacity.lanes.deciding, work)

    async def start_download(self) -> None:
        """Take one of the places for answers that are made as they are sent."""
        with self.capacity.wanted():
            await self._take(self.capacity.downloads, "other downloads")

    async def run(self, lane: Lane, work: Callable[[], T], steps: float = inf, *, patient: bool = False) -> T:
        """Do work in a lane, once there is room for what it may answer. It ends early if the request is stopped."""
        cancel = self.watch()
        await self._wait_for(lane.places.acquire(), f"other {lane.name} work", patient)
        try:
            if self.capacity.answers.is_full:
                with self.capacity.wanted():
                    await self._wait_for(self.capacity.answers.wait(self), "large answers to be read", patient)
            return await lane.run(_within, steps, cancel, work)
        except Cancelled:
            raise Unavailable(self.stopped or "the work was stopped") from None
        finally:
            lane.places.release()

    def watch(self) -> Event:
        """From now on, stop the request if its caller leaves."""
        if self._cancel is None:
            self._cancel = Event()
            self._watcher = asyncio.create_task(self._stop_on_departure())
            self.capacity.busy.add(self)
        return self._cancel

    def stop(self, cause: str) -> None:
        """End the request's work, and any wait."""
        self.stopped = cause
        self.watch().set()
        if self._wait and not self._wait.expired():
            self._wait.reschedule(0)

    def leave_places(self) -> None:
        """The work is done, though its answer may take long to send."""
        while self._places:
            self._places.pop().release()

    def close(self) -> None:
        """Give everything back."""
        if self._watcher:
            self._watcher.cancel()
            self.stop("the request has ended")
            self.capacity.busy.discard(self)
            self.leave_places()
        self.capacity.bodies.release(self)

    async def _stop_on_departure(self) -> None:
        await self._departure()
        self.stop("the caller has left")

    async def _take(self, places: asyncio.Semaphore, others: str) -> None:
        if places not in self._places:
            self.watch()
            await self._wait_for(places.acquire(), others)
            self._places.append(places)

    async def _wait_for(self, waiting: Coroutine[None, None, object], what: str, patient: bool = False) -> None:
        if self.stopped:
            waiting.close()
            raise Unavailable(self.stopped)
        try:
            async with asyncio.timeout(None if patient else WAITING_SECONDS) as self._wait:
                await waiting
        except TimeoutError:
            raise Unavailable(self.stopped or f"this request waited {WAITING_SECONDS:.0f} s for {what}") from None
        finally:
            self._wait = None


SHARE: ContextVar[Share] = ContextVar("share")
"""That of the request in hand."""


def _within(steps: float, cancel: Event | None, work: Callable[[], T]) -> T:
    with watched(steps=steps, cancel=cancel):
        return work()
