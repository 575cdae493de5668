"""Looking a key up in a sheet's table: an object of exact keys, or a list of bands."""

from bisect import bisect_right
from decimal import Decimal
from typing import Any, NamedTuple

from sheets.decoding import parse_number
from sheets.engine.expressions.values import Number, is_numeral, numeral

Edge = tuple[Number, int]
"""A number, and whether the place just under it (-1), the number itself (0) or the place just over it (1) is meant."""

_ENDLESS = Decimal("Infinity")


class Banded(NamedTuple):
    """Bands in rising order."""

    starts: list[Edge]
    ends: list[Edge]
    entries: list[Any]

    def find(self, key: Any) -> Any:
        """The entry of the band that holds a number; None if no band does."""
        if type(key) not in (int, Decimal):
            return None
        at = bisect_right(self.starts, (key, 0)) - 1
        return self.entries[at] if at >= 0 and (key, 0) <= self.ends[at] else None


class Exact(NamedTuple):
    """Entries by key. A key that spells a number answers to that number too."""

    by_text: dict[str, Any]
    by_number: dict[str, Any]

    def find(self, key: Any) -> Any:
        """The entry of a key; None if there is none."""
        if type(key) in (int, Decimal):
            return self.by_number.get(numeral(key))
        return self.by_text.get(("false", "true")[key] if type(key) is bool else key if type(key) is str else "")


def build_table(source: Any) -> Any:
    """A table that is ready for look-ups, or the value of an entry."""
    if type(source) is dict:
        entries = {key: build_table(entry) for key, entry in source.items()}
        return Exact(entries, {numeral(parse_number(key)): entries[key] for key in entries if is_numeral(key)})
    if type(source) is not list:
        return source
    bands = sorted(source, key=edges)
    starts, ends = zip(*map(edges, bands), strict=True)
    return Banded(list(starts), list(ends), [build_table(band["value"]) for band in bands])


def edges(band: dict[str, Any]) -> tuple[Edge, Edge]:
    """The first and the last place within a band."""
    start = (band["above"], 1) if "above" in band else (band.get("from", _ENDLESS.copy_negate()), 0)
    return start, (band["below"], -1) if "below" in band else (band.get("to", _ENDLESS), 0)
