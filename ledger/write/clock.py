"""The system's clock, held against one that nobody can set."""

import time
from collections.abc import Callable
from datetime import datetime, timedelta

from ledger.domain.misdating import SKEW
from ledger.domain.times import Clock, format_time, system_clock
from ledger.errors import Unavailable

_SKEW_SECONDS = SKEW.total_seconds()


def _seconds_running() -> float:
    # It must count the time that a machine sleeps, which Linux's CLOCK_MONOTONIC does not and macOS's does.
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class SteadyClock:
    """It follows the system's clock through small changes. After a jump it goes on from before the jump."""

    def __init__(self, wall: Clock = system_clock, seconds: Callable[[], float] = _seconds_running) -> None:
        self._wall, self._seconds = wall, seconds
        self._started = wall().timestamp() - seconds()
        """When the count of seconds began, by the system's clock as it last agreed."""

    def __call__(self) -> datetime:
        wall, jump = self._read()
        return wall - timedelta(seconds=jump) if jump else wall

    def checked(self) -> datetime:
        """The same, raising during a jump. Either clock may be the wrong one, so neither may date an entry."""
        wall, jump = self._read()
        if jump:
            raise Unavailable(
                f"writes are refused because the clock jumped from {format_time(self())} to {format_time(wall)}; "
                "set it right or, if it is right now, restart the server"
            )
        return wall

    def _read(self) -> tuple[datetime, float]:
        started = (wall := self._wall()).timestamp() - self._seconds()
        if abs(jump := started - self._started) > _SKEW_SECONDS:
            return wall, jump
        self._started = started
        return wall, 0
