"""Ledger time: UTC, written in RFC 3339 with microseconds, so that text order is time order."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

import msgspec

from sheets.errors import Invalid, quoted

Clock = Callable[[], datetime]


def system_clock() -> datetime:
    """The time now."""
    return datetime.now(UTC)


def format_time(moment: datetime) -> str:
    """Write a UTC moment as entries do."""
    text: str = msgspec.to_builtins(moment)
    return text if moment.microsecond else f"{text[:-1]}.000000Z"


def date_of(time: str) -> str:
    """The UTC date of a ledger time."""
    return time[:10]


def system_date() -> str:
    """The UTC date now."""
    return date_of(format_time(system_clock()))


def parse_time(text: str, field: str, *, end_of_day: bool = False) -> str:
    """Read an ISO date or time as ledger time. With no offset it is UTC; a date alone is its first or last moment."""
    try:
        # The plus sign of an offset arrives as a space when a query string is typed by hand.
        moment = datetime.fromisoformat(re.sub(r"(?<=:\d\d)(\.\d+)? (?=\d\d:?\d\d$)", r"\1+", text.strip().upper()))
        if end_of_day and len(text.strip()) <= len("2027-01-31"):
            moment = moment.replace(hour=23, minute=59, second=59, microsecond=999_999)
        return format_time(moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC))
    except (ValueError, OverflowError):
        raise Invalid(
            f"{quoted(text)} is not a date like 2027-01-31 or a time like 2027-01-31T09:30:00Z", field
        ) from None


def parse_expiry(text: str, now: str, field: str) -> str:
    """A time, the end of a date, or a number of days from now such as `90d`."""
    if days := re.fullmatch(r"\s*([0-9]{1,4}) ?d(?:ays?)?\s*", text, re.IGNORECASE):
        return format_time(datetime.fromisoformat(now) + timedelta(int(days[1])))
    return parse_time(text, field, end_of_day=True)
