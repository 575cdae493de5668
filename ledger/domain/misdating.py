"""Entries that a wrong clock dated in the future, once a `ClockCorrected` has owned up to them.

They keep their dates, which are hashed. Each was really written between the entry before the first of them and the
correction, so it belongs to every period that touches that span, as well as to the period of its own date.
"""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta

from ledger.domain.events import ClockCorrected, Event
from ledger.domain.times import format_time
from sheets.errors import Invalid

SKEW = timedelta(minutes=5)
"""Clocks that differ by no more than this agree."""

Corrections = Sequence[ClockCorrected]


def is_ahead(time: str, now: datetime) -> bool:
    """Whether a date is in the future by more than clocks differ."""
    return time > format_time(now + SKEW)


def presumed_now(last_time: str, now: datetime) -> str:
    """The time that a write would get. A date in the future must not make tokens expire."""
    return format_time(now) if is_ahead(last_time, now) else max(format_time(now), last_time)


def latest_time(corrections: Corrections, event: Event) -> str:
    """An entry's date, or that of a later correction if it is earlier. These never go backwards along the log."""
    return min([event.time, *(later.time for later in corrections if later.position > event.position)])


def in_period(corrections: Corrections, position: int, time: str, start: str | None, end: str | None) -> bool:
    """Whether the entry with this position and date was, or may have been, written in a period."""
    return _touches(time, time, start, end) or any(
        one.first <= position < one.position and _touches(one.after, one.time, start, end) for one in corrections
    )


def bearing_on(corrections: Corrections, start: str | None, end: str | None) -> list[ClockCorrected]:
    """The corrections that may have an entry in a period."""
    return [one for one in corrections if _touches(one.after, one.until, start, end)]


def check_correction(event: ClockCorrected) -> None:
    """Raise unless the event is sound in itself."""
    if not (1 <= event.first < event.position and event.after <= event.time < event.until):
        raise Invalid("a correction goes back from a date in the future, to no earlier than the last true one")


def check_reach(corrections: Corrections, event: ClockCorrected, find: Callable[[int], Event | None]) -> None:
    """Raise if the entry before those that a correction names is at hand, and is not dated as it says."""
    if (before := find(event.first - 1)) and event.after != latest_time(corrections, before):
        raise Invalid(f"the correction misstates the date of position {before.position}")


def _touches(first: str, last: str, start: str | None, end: str | None) -> bool:
    return (start is None or last >= start) and (end is None or first <= end)
