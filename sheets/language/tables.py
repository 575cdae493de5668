"""Reading `eval_spec.tables`, and checking the look-ups that rules make in them."""

from decimal import Decimal
from itertools import pairwise
from typing import Any

from sheets.decoding import parse_number
from sheets.engine.canonical import canonical_json
from sheets.engine.expressions.tables import edges
from sheets.engine.expressions.values import is_numeral, numeral
from sheets.errors import Invalid, did_you_mean, quoted
from sheets.language.sections import Section, as_identifier
from sheets.model import Node

EDGES = ("from", "above", "to", "below")


class Tables:
    """A sheet's tables: the `stored` text of each, and how many keys lead to one of its values."""

    def __init__(self, section: Section) -> None:
        self.stored: dict[str, str] = {}
        self._keys: dict[str, int] = {}
        for name, table in section.fields.items():
            self._keys[name] = _depth(table, section.at(as_identifier(name, section.path)))
            if not self._keys[name]:
                raise Invalid("must be an object of keys, or a list of bands", section.at(name))
            self.stored[name] = canonical_json(table).decode()

    def check(self, call: Node) -> None:
        """Refuse a `lookup` that no document could answer."""
        name, given = call.args[0].text, len(call.args) - 1
        if name not in self._keys:
            raise Invalid(f"eval_spec.tables has no table {quoted(name)}{did_you_mean(name, self._keys)}")
        if given != self._keys[name]:
            raise Invalid(f"a look-up in {quoted(name)} takes {self._keys[name]} key(s), and this one gives {given}")


def _depth(entry: Any, path: str) -> int:
    if type(entry) is dict:
        numbers = [numeral(parse_number(key)) for key in entry if is_numeral(key)]
        if len(set(numbers)) < len(numbers) or "" in entry:
            raise Invalid("has an empty key, or two keys for one number", path)
        depths = {_depth(value, Section(entry, path, None).at(key)) for key, value in entry.items()}
    elif type(entry) is list:
        bands = [_band(band, f"{path}[{index}]") for index, band in enumerate(entry)]
        for lower, upper in pairwise(sorted(bands, key=lambda band: edges(band.fields))):
            if edges(upper.fields)[0] <= edges(lower.fields)[1]:
                raise Invalid(f"overlaps {lower.path}; `from` and `to` include their number", upper.path)
        depths = {_depth(band.required("value"), band.at("value")) for band in bands}
    elif entry is None:
        raise Invalid("is null; leave the entry out", path)
    else:
        return 0
    if len(depths) != 1:
        raise Invalid("must have entries, and they must all be values or all be tables", path)
    return 1 + depths.pop()


def _band(value: Any, path: str) -> Section:
    band = Section(value, path, (*EDGES, "value"))
    for key in EDGES:
        if key in band and type(value[key]) not in (int, Decimal):
            raise Invalid("must be a number", band.at(key))
    start, end = edges(value)
    if value.keys() >= {"from", "above"} or value.keys() >= {"to", "below"} or start > end:
        raise Invalid("a band starts `from` or `above` one number, and runs `to` or `below` a larger one", path)
    return band
