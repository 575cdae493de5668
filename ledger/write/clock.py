"""The system's clock, held against one that nobody can set."""

import time
from collections.abc import Callable
from datetime import datetime, timedelta

from ledger.domain.misdating import SKEW
from ledger.domain.times import Clock, format_time, system_clock
from ledger.errors import Unavailable


def _seconds_running() -> float:
    # It must count the time that a machine sleeps, which Linux's CLOCK_MONOTONIC does not and macOS's does.
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class SteadyClock:
    """It follows the system's clock through small changes. After a jump it goes on from before the jump."""

    def __init__(self, wall: Clock = system_clock, seconds: Callable[[], float] = _seconds_running) -> None:
        self._wall, self._seconds = wall, seconds
        self._agreed = wall(), seconds()

    def __call__(self) -> datetime:
        return self._read()[0]

    def check(self) -> None:
        """Raise during a jump. Either clock may be the wrong one, so neither may date an entry."""
        steady, wall = self._read()
        if steady != wall:
            raise Unavailable(
                f"writes are refused because the clock jumped from {format_time(steady)} to {format_time(wall)}; "
                "set it right or, if it is right now, restart the server"
            )

    def _read(self) -> tuple[datetime, datetime]:
        (then, at), wall, seconds = self._agreed, self._wall(), self._seconds()
        if abs(wall - (steady := then + timedelta(seconds=seconds - at))) > SKEW:
            return steady, wall
        self._agreed = wall, seconds
        return wall, wall
