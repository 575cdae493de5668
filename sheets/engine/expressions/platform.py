"""What scoring version 1 left to the Python that ran it. Each notes when another Python might answer otherwise."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any

from sheets.engine.expressions.dates import DateValue, as_date_value
from sheets.errors import Unsupported
from sheets.text import has_recent_letter, is_recent

UNICODE = "the Unicode tables of the Python that recorded it"
TIMESTAMPS = "how the Python that recorded it read an unusual timestamp"
NAME = re.compile(r"[^\W\d]\w*")

_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ].{1,32})?", re.ASCII)


def rested_on(doubts: set[str]) -> Unsupported:
    """The reason why a result cannot be re-performed here."""
    return Unsupported(f"a result of scoring version 1 rested on {min(doubts)}")


def is_visible(text: str, doubts: set[str]) -> bool:
    """Whether a text has a printable character that is not a space."""
    if text[:1].isascii() and text[:1].isalnum():
        return True
    marks = set(text.strip()) - {" "}
    if any(mark.isprintable() and not is_recent(mark) for mark in marks):
        return True
    if any(map(is_recent, marks)):
        doubts.add(UNICODE)
    return any(map(str.isprintable, marks))


def lower(text: str, doubts: set[str]) -> str:
    """Lower case."""
    if has_recent_letter(text):
        doubts.add(UNICODE)
    return text.lower()


def date_value(value: Any, doubts: set[str]) -> DateValue | None:
    """The instant that ISO 8601 text names. A date is its midnight."""
    if type(value) is not str or not _DATE.fullmatch(value):
        return None
    if _is_unusual(value):
        doubts.add(TIMESTAMPS)
    try:
        found = datetime.fromisoformat(value)
    except ValueError:
        return None
    since = found - datetime(1970, 1, 1, tzinfo=UTC if found.tzinfo else None)
    return DateValue(0, since // timedelta(microseconds=1), found.tzinfo is not None)


def doubts_in_source(text: str) -> set[str]:
    """Why another Python might parse the expressions in this text otherwise."""
    doubts = {UNICODE} if has_recent_letter(text) else set()
    return doubts | {TIMESTAMPS for part in re.split(r"""\\?["']""", text) if _is_unusual(part)}


def _is_unusual(text: str) -> bool:
    return len(text) > 10 and _DATE.fullmatch(text) is not None and as_date_value(text) is None
