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
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from importlib import import_module
from math import inf
from multiprocessing import get_context
from threading import Lock
from typing import Any, Generic, Self, TypeVar

from ledger.machine import cores_at_hand
from sheets.watching import charge, current_watch, watched

T = TypeVar("T")
Item = TypeVar("Item")

STEPS_BESIDE_A_SERVER = 2_000_000
"""An item that needs more is best left to the caller, so that a helper takes little memory beside a server's."""
_MOST_HELPERS = 2
"""Each takes about 70 MB, and a verification must fit a small machine however many cores it has."""
_ITEMS_IN_HAND, _MOST_AHEAD = 3, 10
_STEPS_TO_START = 2_000_000
"""About what starting a helper costs. Work that has fewer is abandoned before any is started."""
_environment_lock = Lock()
_allowance: ContextVar[float | None] = ContextVar("allowance", default=None)
"""Set only in a helper."""


class Helpers:
    """The helpers of one job. They import `module` meanwhile, so start them as early as the job is known to be long.

    If it is not, there are none. A helper gives up an item that is past `steps`.
    """

    def __init__(self, module: str, *, is_long: bool, steps: float = inf) -> None:
        charge(_STEPS_TO_START * is_long)
        count = min(cores_at_hand() - 1, _MOST_HELPERS) if is_long else 0
        self._helpers = [_Helper(module, steps) for _ in range(count)]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    def map(self, job: Callable[[Item], T], items: Iterable[Item]) -> Iterator[T]:
        """The job's result for each item, in order. All three must pickle. The helpers end with it."""
        coming: deque[_Task[Item, T]] = deque()
        for item in items:
            coming.append(task := _Task(job, item))
            if helper := next((one for one in self._helpers if one.is_free(job)), None):
                helper.ask(task)
            else:
                task.do()
            while coming and (coming[0].is_done or len(coming) > _MOST_AHEAD):
                yield coming.popleft().result()
        while coming:
            # Rather than wait for the last items, the caller takes back those that no helper has begun.
            for task in reversed(coming):
                if task.helper and task.helper.has_not_begun(task):
                    task.do()
            yield coming.popleft().result()
        self._close()

    def _close(self) -> None:
        while self._helpers:
            self._helpers.pop().close()


def renew_allowance() -> None:
    """A job says that it has let go of what its steps so far took, so that a helper may take as many again."""
    if (steps := _allowance.get()) and (watch := current_watch()):
        watch.left = steps


class _Task(Generic[Item, T]):
    """One item. Its error waits its turn, since an earlier item may have one too."""

    def __init__(self, job: Callable[[Item], T], item: Item) -> None:
        self.job, self.item = job, item
        self.helper: _Helper | None = None
        """The one whose answer is awaited."""
        self.answer: list[T] = []
        self._error: Exception | None = None

    @property
    def is_done(self) -> bool:
        return bool(self.answer or self._error)

    def do(self) -> None:
        charge(0)
        self.helper = None
        try:
            self.answer = [self.job(self.item)]
        except Exception as error:
            self._error = error

    def result(self) -> T:
        while self.helper:
            charge(0)
            self.helper.receive(0.1)
        if not self.is_done:
            self.do()
        if self._error:
            raise self._error
        return self.answer[0]


class _Helper:
    """The caller's end. The process answers each item in turn, with its result alone in a list or with an empty one."""

    def __init__(self, module: str, steps: float) -> None:
        # Spawned, because a forked child would share the parent's database connections.
        context = get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_help, args=(theirs, module, steps), daemon=True)
        self._owed: deque[_Task[Any, Any]] = deque()
        self._is_ready = self._has_job = False
        with theirs, suppress(OSError), _safe_path():
            self._process.start()

    def is_free(self, job: Callable[[Any], Any]) -> bool:
        self._catch_up()
        if self._is_ready and not self._has_job:
            self._has_job = True
            self._send(job)
        return self._is_ready and len(self._owed) < _ITEMS_IN_HAND

    def ask(self, task: _Task[Any, Any]) -> None:
        task.helper = self
        self._owed.append(task)
        self._send(task.item)

    def has_not_begun(self, task: _Task[Any, Any]) -> bool:
        self._catch_up()
        return task.helper is self and task is not self._owed[0]

    def receive(self, seconds: float) -> bool:
        try:
            if not self._pipe.poll(seconds):
                return False
            answer = self._pipe.recv()
        except (EOFError, OSError):
            self._pipe.close()
            self._is_ready = False
            while self._owed:
                self._owed.pop().helper = None
            return False
        if not self._is_ready:
            self._is_ready = True
        elif (task := self._owed.popleft()).helper:
            task.helper, task.answer = None, answer
        return True

    def close(self) -> None:
        self._pipe.close()
        if self._process.pid:
            self._process.kill()
            self._process.join()

    def _catch_up(self) -> None:
        while self.receive(0):
            pass

    def _send(self, message: object) -> None:
        with suppress(OSError):
            self._pipe.send(message)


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


def _help(pipe: Any, module: str, steps: float) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(100_000)
    import_module(module)
    # The caller reads only between its own items, so a thread waits to send while this one goes on working.
    with suppress(EOFError, OSError), ThreadPoolExecutor(1) as sender:
        pipe.send([])
        job = pipe.recv()
        gc.freeze()
        _allowance.set(steps)
        while True:
            item, answer = pipe.recv(), []
            with suppress(Exception), watched(steps=steps) if steps < inf else nullcontext():
                answer.append(job(item))
            sender.submit(_send, pipe, answer)


def _send(pipe: Any, answer: list[Any]) -> None:
    try:
        pipe.send(answer)
    except Exception:
        os._exit(1)  # Answers are known only by their order, so none may follow one that is lost.
