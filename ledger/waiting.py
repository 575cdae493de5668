"""Waiting, for code that is written once and runs either in a thread or on an event loop.

Handing a small commit to a thread costs more than the commit does: two wake-ups, a cold core, and a contest for the
GIL. So a `Runner` runs it on the loop, in a greenlet, and the functions here give way to the loop wherever it would
block. Anywhere else they simply block.
"""

import asyncio
import select
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Event
from typing import Any, TypeVar

from greenlet import getcurrent, greenlet

T = TypeVar("T")

PATIENCE_SECONDS = 0.005
"""How long the loop may stand still for an answer that is usually quick."""


class Runner(greenlet):  # type: ignore[misc]
    """Runs blocking work on an event loop, one piece at a time."""

    def __init__(self) -> None:
        super().__init__(self._serve)
        self.crowded = False
        """Whether the loop has other requests to get on with."""
        self.thread = ThreadPoolExecutor(1, "writer")
        self._jobs: list[tuple[Callable[[], Any], asyncio.Future[Any]]] = []

    def start(self, work: Callable[[], T]) -> asyncio.Future[T]:
        """Do some work up to its first wait. The loop does the rest."""
        result: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._jobs.append((work, result))
        self._resume()
        return result

    def wait(self, future: asyncio.Future[T]) -> T:
        """From inside the work, let the loop run until this is done."""
        future.add_done_callback(self._resume)
        self.parent.switch()
        return future.result()

    def close(self) -> None:
        """End the greenlet and the thread."""
        if self:
            self.throw()
        self.thread.shutdown()

    def _resume(self, _: object = None) -> None:
        self.parent = getcurrent()
        self.switch()

    def _serve(self) -> None:
        # One greenlet does every job, since each new one would map a stack of its own.
        while True:
            _settle(*self._jobs.pop())
            self.parent.switch()


def _settle(work: Callable[[], T], result: asyncio.Future[T]) -> None:
    try:
        result.set_result(work())
    except Exception as error:
        result.set_exception(error)


def is_on_loop() -> bool:
    """Whether this code holds up an event loop."""
    return isinstance(getcurrent(), Runner)


def is_crowded() -> bool:
    """Whether this code holds up an event loop that has other work."""
    runner = getcurrent()
    return isinstance(runner, Runner) and runner.crowded


def off_loop(work: Callable[[], T]) -> T:
    """Do something that may be slow."""
    runner = getcurrent()
    if not isinstance(runner, Runner):
        return work()
    started = Event()

    def begin() -> T:
        started.set()
        return work()

    # A busy loop can keep a thread from ever getting the GIL, so it stands aside until the work is under way.
    future = runner.thread.submit(begin)
    started.wait()
    return runner.wait(asyncio.wrap_future(future))


def wait_for_socket(socket: int, *, writing: bool, quick: bool) -> None:
    """Wait until a socket can be read or, if asked, written."""
    runner, poll = getcurrent(), select.poll()
    poll.register(socket, select.POLLIN | (select.POLLOUT if writing else 0))
    if not isinstance(runner, Runner):
        poll.poll()
    elif not (quick and poll.poll(PATIENCE_SECONDS * 1000)):
        loop = asyncio.get_running_loop()
        ready = loop.create_future()
        wake = partial(_wake, ready)
        loop.add_reader(socket, wake)
        if writing:
            loop.add_writer(socket, wake)
        runner.wait(ready)
        loop.remove_reader(socket)
        loop.remove_writer(socket)


def _wake(ready: asyncio.Future[None]) -> None:
    if not ready.done():
        ready.set_result(None)
