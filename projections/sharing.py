"""Sharing a long job with helper processes, while the caller works at it too.

Nothing depends on a helper. The caller does whatever one is not ready for, fails at or dies over, so every result and
every error is what the caller alone would have come to.
"""

import gc
import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from math import inf
from multiprocessing import get_context
from threading import Lock
from typing import Any, Generic, TypeVar

from ledger.machine import cores_at_hand
from sheets.watching import charge, watched

T = TypeVar("T")
Item = TypeVar("Item")

_MOST_HELPERS = 2
"""Each takes about 70 MB, and a verification must fit a small machine however many cores it has."""
_ITEMS_IN_HAND, _MOST_AHEAD = 2, 8
_STEPS_TO_START = 2_000_000
"""About what starting a helper costs. Work that has fewer is abandoned before any is started."""
_environment_lock = Lock()


def map_shared(job: Callable[[Item], T], items: Iterable[Item], helpers_steps: float = inf) -> Iterator[T]:
    """The job's result for each item, in order. All three must pickle. A helper gives up an item past those steps."""
    charge(_STEPS_TO_START)
    with ExitStack() as stack:
        count = min(cores_at_hand() - 1, _MOST_HELPERS)
        helpers = [stack.enter_context(closing(_Helper(job, helpers_steps))) for _ in range(count)]
        coming: deque[Callable[[], T]] = deque()
        for item in items:
            if helper := next((one for one in helpers if one.is_free()), None):
                coming.append(helper.ask(item))
            else:
                coming.append(_done(job, item))
            if len(coming) > _MOST_AHEAD:
                yield coming.popleft()()
        while coming:
            yield coming.popleft()()


def _done(job: Callable[[Item], T], item: Item) -> Callable[[], T]:
    """Do an item now. Its error waits its turn, since an earlier item may have one too."""
    charge(0)
    try:
        result = job(item)
    except Exception as error:
        return partial(_raise, error)
    return lambda: result


def _raise(error: Exception) -> Any:
    raise error


class _Helper(Generic[Item, T]):
    """The caller's end. The process answers each item in turn, with its result alone in a list or with an empty one."""

    def __init__(self, job: Callable[[Item], T], steps: float) -> None:
        # Spawned, because a forked child would share the parent's database connections.
        context = get_context("spawn")
        self._job, (self._pipe, theirs) = job, context.Pipe()
        self._process = context.Process(target=_help, args=(theirs, job, steps), daemon=True)
        self._answers: deque[list[T]] = deque()
        self._owed: int | None = None
        """How many answers are to come. None until the process says that it is ready."""
        with theirs, suppress(OSError), _safe_path():
            self._process.start()

    def is_free(self) -> bool:
        while self._receive(0):
            pass
        return not self._pipe.closed and self._owed is not None and self._owed < _ITEMS_IN_HAND

    def ask(self, item: Item) -> Callable[[], T]:
        """Hand over an item. What these calls return must be called in their order."""
        with suppress(OSError):
            self._pipe.send(item)
        self._owed = (self._owed or 0) + 1
        return partial(self._answer, item)

    def close(self) -> None:
        self._pipe.close()
        if self._process.pid:
            self._process.kill()
            self._process.join()

    def _answer(self, item: Item) -> T:
        while not (self._answers or self._pipe.closed):
            charge(0)
            self._receive(0.1)
        answer = self._answers.popleft() if self._answers else []
        return answer[0] if answer else self._job(item)

    def _receive(self, seconds: float) -> bool:
        try:
            if not self._pipe.poll(seconds):
                return False
            answer = self._pipe.recv()
        except (EOFError, OSError):
            self._pipe.close()
            return False
        if self._owed is None:
            self._owed = 0
        else:
            self._owed -= 1
            self._answers.append(answer)
        return True


@contextmanager
def _safe_path() -> Iterator[None]:
    """A new Python imports first from the working folder, which may hold whatever came with a bundle."""
    with _environment_lock:
        before = os.environ.get("PYTHONSAFEPATH", "")
        os.environ["PYTHONSAFEPATH"] = "1"
        try:
            yield
        finally:
            os.environ["PYTHONSAFEPATH"] = before


def _help(pipe: Any, job: Callable[[Any], Any], steps: float) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.freeze()
    gc.set_threshold(50_000)
    # The caller reads only between its own items, so a thread waits to send while this one goes on working.
    with suppress(EOFError, OSError), ThreadPoolExecutor(1) as sender:
        pipe.send([])
        while True:
            item, answer = pipe.recv(), []
            with suppress(Exception), watched(steps=steps):
                answer.append(job(item))
            sender.submit(_send, pipe, answer)


def _send(pipe: Any, answer: list[Any]) -> None:
    try:
        pipe.send(answer)
    except Exception:
        os._exit(1)  # Answers are known only by their order, so none may follow one that is lost.
