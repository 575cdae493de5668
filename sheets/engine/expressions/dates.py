"""ISO 8601 dates and timestamps, by one fixed grammar."""

import re
from calendar import monthrange
from datetime import date
from functools import lru_cache
from typing import Any, NamedTuple

_DATE_VALUE = re.compile(
    r"([0-9]{4})-([0-9]{2})-([0-9]{2})"
    r"(?:[Tt ]([01][0-9]|2[0-3]):([0-5][0-9])(?::([0-5][0-9])(?:[.,]([0-9]{1,9}))?)?"
    r"(?: ?([Zz]|([-+])([01][0-9]|2[0-3])(?::?([0-5][0-9]))?))?)?"
)
_DAY = 86_400 * 10**9
_LONGEST = 36


class DateValue(NamedTuple):
    """A day's ordinal and, for a timestamp, nanoseconds on the same scale. Both are in UTC if it has a time zone."""

    day: int
    instant: int | None = None
    zoned: bool = False


def as_date_value(value: Any) -> DateValue | None:
    """The date or timestamp that a text names."""
    return _parse(value) if type(value) is str and 10 <= len(value) <= _LONGEST and value[4] == "-" else None


def on_one_scale(first: DateValue, second: DateValue) -> tuple[int, int] | None:
    """Two numbers that compare as the dates do. Against a date, a timestamp counts as its day."""
    if first.instant is None or second.instant is None:
        return first.day, second.day
    return (first.instant, second.instant) if first.zoned == second.zoned else None


def shifted(text: str, *, days: int = 0, months: int = 0) -> str:
    """A later date, with the same time of day. A day that the new month lacks becomes its last."""
    year, month = divmod(int(text[:4]) * 12 + int(text[5:7]) - 1 + months, 12)
    start = date(year, month + 1, min(int(text[8:10]), monthrange(year, month + 1)[1]))
    return date.fromordinal(start.toordinal() + days).isoformat() + text[10:]


@lru_cache(maxsize=4096)
def _parse(text: str) -> DateValue | None:
    found = _DATE_VALUE.fullmatch(text)
    if not found:
        return None
    year, month, day, hour, minute, second, fraction, zone, sign, zone_hours, zone_minutes = found.groups("")
    try:
        ordinal = date(int(year), int(month), int(day)).toordinal()
    except ValueError:
        return None
    if not hour:
        return DateValue(ordinal)
    offset = int(f"{sign}1") * (int(zone_hours or 0) * 60 + int(zone_minutes or 0))
    seconds = (int(hour) * 60 + int(minute) - offset) * 60 + int(second or 0)
    instant = ordinal * _DAY + seconds * 10**9 + int(fraction.ljust(9, "0"))
    return DateValue(instant // _DAY, instant, bool(zone))
