"""Stopping work from outside, without changing what it finds.

Deciding, replay, compiling and decoding all report their steps to the watch that is open in their context, if any.
A watch can only abandon the work, by raising `Stopped`. No outcome and no refusal ever comes from one.
"""

from contextvars import ContextVar
from math import inf
from threading import Event
from typing import Self

QUICK_STEPS = 20_000
"""An allowance for work on an event loop or under a lock: a few milliseconds."""


class Stopped(Exception):
    """The work was abandoned. It left nothing behind, so it can be started again."""


class Cancelled(Stopped):
    """Nobody waits for the result any more."""


class PastAllowance(Stopped):
    """The work needs more steps than it was allowed here."""


class Watch:
    """The steps that are left of an allowance, and the event that cancels the work."""

    __slots__ = ("_token", "cancel", "left", "outer")

    def __init__(self, left: float, cancel: Event | None, outer: "Watch | None") -> None:
        self.left, self.cancel, self.outer = left, cancel, outer

    def __enter__(self) -> Self:
        self._token = _watch.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _watch.reset(self._token)

    def charge(self, steps: int) -> None:
        """Report steps that are about to be taken."""
        self.left -= steps
        if self.left < 0:
            raise PastAllowance
        if self.cancel is not None and self.cancel.is_set():
            raise Cancelled
        if self.outer is not None:
            self.outer.charge(steps)


_watch: ContextVar[Watch | None] = ContextVar("watch", default=None)
current_watch = _watch.get


def watched(*, steps: float = inf, cancel: Event | None = None) -> Watch:
    """Within this block, work raises `PastAllowance` before it passes `steps`, and `Cancelled` once `cancel` is set."""
    return Watch(steps, cancel, _watch.get())


def charge(steps: int) -> None:
    """Report steps to the open watch. With 0, a long loop only gives it the chance to cancel."""
    if (watch := _watch.get()) is not None:
        watch.charge(steps)


def charge_bytes(size: int) -> None:
    """Report bytes that were fetched or made, which cost memory more than time."""
    charge(size // 8)
