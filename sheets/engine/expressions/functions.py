"""What the functions do with arguments that have been read and found to be of the right kinds.

Each takes the scope and its own node, then the values. Those that read their arguments lazily are in `evaluation`.
"""

from collections.abc import Callable, Iterator
from datetime import date
from decimal import Decimal
from functools import reduce
from typing import Any

from sheets.decoding import parse_number
from sheets.engine.expressions import amounts, platform
from sheets.engine.expressions.budget import ITEM_BYTES
from sheets.engine.expressions.comparing import identities
from sheets.engine.expressions.dates import as_date_value, shifted
from sheets.engine.expressions.scope import Scope
from sheets.engine.expressions.sections import has_section
from sheets.engine.expressions.tables import Banded, Exact
from sheets.engine.expressions.values import KINDS, WORKING, Defect, Number, numeral, rounded, settle, show
from sheets.errors import Invalid
from sheets.model import Node
from sheets.text import lower, strip

_PLACES = 400
_FLOAT_DIGITS = 14
_DATE_STEPS = 15
_SERIES_STEPS = 500
_CHARACTER_BYTES = 4
_NO_PAIR: list[Any] = [None, None]
_LAST_DAY = date.max.toordinal()


def texts(scope: Scope, value: Any) -> Iterator[str]:
    """Every text in a value, at any depth, trimmed. Blank ones are left out."""
    waiting = [value]
    while waiting:
        value = waiting.pop()
        if type(value) is str:
            scope.spend(len(value) >> 6)
            if piece := strip(value):
                yield piece
        elif type(value) in (list, dict):
            scope.spend(len(value))
            waiting.extend(reversed(value.values() if type(value) is dict else value))


def _text(scope: Scope, node: Node, value: Any) -> str:
    pieces = []
    for piece in texts(scope, value):
        scope.hold(_CHARACTER_BYTES * len(piece) + 12)
        pieces.append(piece)
    return " ".join(pieces)


def _lower(scope: Scope, node: Node, text: str) -> str:
    scope.spend(len(text) >> 6)
    plain = text.isascii()
    scope.hold(len(text) * (1 if plain else _CHARACTER_BYTES))
    if not scope.scoring.fixed_text:
        return platform.lower(text, scope.doubts)
    scope.spend(0 if plain else 10 + len(text))
    return lower(text)


def _round(scope: Scope, node: Node, number: Number, places: Number = 0) -> Number:
    if not -_PLACES <= places <= _PLACES or places != int(places):
        raise Defect(f"{scope.name(node)} needs a whole number of places within ±{_PLACES}")
    scope.spend(max(0, Decimal(number).adjusted() + int(places)) >> 2)
    return rounded(number, int(places))


def _day(scope: Scope, node: Node, text: str) -> int:
    scope.spend(_DATE_STEPS)
    date_value = as_date_value(text)
    if date_value is None or not 1 <= date_value.day <= _LAST_DAY:
        raise Defect(f"missing input: {scope.name(node)} ({show(text)} is not an ISO date such as 2026-03-31)")
    return date_value.day


def _days(scope: Scope, node: Node, start: str, end: str) -> int:
    return -_day(scope, node.args[0], start) + _day(scope, node.args[1], end)


def _add(scope: Scope, node: Node, start: str, count: Number) -> str:
    _day(scope, node.args[0], start)
    scope.spend(_DATE_STEPS)
    if abs(int(count)) <= _LAST_DAY and count != int(count):
        raise Defect(f"missing input: {scope.name(node.args[1])} ({show(count)} is not a whole number)")
    try:
        return shifted(start, **{node.text.removeprefix("add_"): int(count)})
    except (ValueError, OverflowError):
        raise Defect(f"{scope.name(node)} is outside the years 1 to 9999") from None


def _part_of_date(scope: Scope, node: Node, text: str) -> int:
    day = date.fromordinal(_day(scope, node.args[0], text))
    return day.year if node.text == "year" else day.month


def _today(scope: Scope, node: Node) -> str:
    assert scope.today is not None, "whoever decides a sheet that reads today() must say which day it is"
    scope.note(node, scope.today)
    return scope.today


def _number(scope: Scope, node: Node, value: Any) -> Number:
    """Every spelling that fits is tried, and they must agree: "1,234" is 1234 to some people and 1.234 to others."""
    if type(value) is int or type(value) is Decimal:
        return value
    if type(value) is not str:
        raise scope.missing(node.args[0], value, "an amount")
    scope.spend(30 + min(len(value), amounts.LONGEST))
    readings = set(amounts.readings(value).values())
    try:
        if len(readings) == 1:
            return parse_number(readings.pop())
    except Invalid as error:
        raise Defect(f"missing input: {scope.name(node.args[0])} ({error.cause})") from None
    why = "is ambiguous: its separator may mark thousands or decimals" if readings else "is not an amount"
    raise Defect(f"missing input: {scope.name(node.args[0])} ({show(value)} {why})")


def _distinct(scope: Scope, node: Node, values: list[Any]) -> list[Any]:
    firsts: dict[Any, Any] = {}
    for key, value in zip(identities(scope, node.args[0], values), values, strict=True):
        firsts.setdefault(key, value)
    return list(firsts.values())


def _unique(scope: Scope, node: Node, values: list[Any]) -> bool:
    return len(set(identities(scope, node.args[0], values))) == len(values)


def _mean(scope: Scope, node: Node, numbers: list[Number]) -> Number:
    if not numbers:
        raise scope.empty(node.args[0], node.text)
    return WORKING.divide(reduce(WORKING.add, numbers), len(numbers))


def _median(scope: Scope, node: Node, numbers: list[Number]) -> Number:
    scope.spend(len(numbers) * len(numbers).bit_length())
    return _mean(scope, node, sorted(numbers)[(len(numbers) - 1) // 2 : len(numbers) // 2 + 1])


def _sum_by(scope: Scope, node: Node, pairs: list[Any]) -> dict[str, Number]:
    scope.spend(5 * len(pairs))
    totals: dict[str, Number] = {}
    for index, pair in enumerate(pairs):
        key, amount = pair if type(pair) is list and len(pair) == 2 else _NO_PAIR
        group = numeral(key) if type(key) in (int, Decimal) else key
        if type(group) is not str or not scope.is_filled(group) or type(amount) not in (int, Decimal):
            found = f"{show(key)} and {show(amount)}"
            raise Defect(
                f"missing input: {scope.name(node)} (item {index + 1:,} gives {found}, not a key and a number)"
            )
        scope.spend(len(group) >> 6)
        totals[group] = WORKING.add(totals.get(group, 0), amount)
    scope.hold(2 * ITEM_BYTES * len(totals))
    return {group: settle(total) for group, total in totals.items()}


def _values(scope: Scope, node: Node, fields: dict[str, Any]) -> list[Any]:
    scope.spend(len(fields))
    scope.hold(8 * len(fields))
    return list(fields.values())


def _log(scope: Scope, node: Node, *numbers: Number) -> Number:
    scope.spend(_SERIES_STEPS * len(numbers))
    if min(numbers) <= 0:
        raise Defect(f"{scope.name(node)} has no defined result")
    return reduce(WORKING.divide, (WORKING.ln(WORKING.plus(number)) for number in numbers))


def _exp(scope: Scope, node: Node, number: Number) -> Number:
    scope.spend(_SERIES_STEPS)
    return WORKING.exp(WORKING.plus(number))


def _agrees(scope: Scope, node: Node, stated: Number, exact: Number) -> bool:
    """Whether a number is another one rounded to the places that it shows, two at least, and no more than 0.5% off."""
    scope.spend(20)
    places = max(2, -int(Decimal(stated).as_tuple().exponent))
    miss, size = WORKING.abs(WORKING.subtract(stated, exact)), WORKING.abs(exact)
    rounding = min(WORKING.scaleb(5, -places - 1), WORKING.divide(size, 200))
    return miss <= max(rounding, WORKING.scaleb(size, -_FLOAT_DIGITS))


def _matches(scope: Scope, node: Node, text: str, pattern: str) -> bool:
    return scope.search(scope.rulebook.patterns[pattern], text)


def _lookup(scope: Scope, node: Node, name: str, *keys: Any) -> Any:
    entry = scope.rulebook.tables[name]
    for key, arg in zip(keys, node.args[1:], strict=True):
        scope.spend(10 + (len(key) >> 6 if type(key) is str else 0))
        assert isinstance(entry, Banded | Exact)
        if isinstance(entry, Banded) and KINDS[type(key)] != KINDS[int]:
            raise scope.missing(arg, key, KINDS[int])
        if (entry := entry.find(key)) is None:
            raise Defect(f"missing input: {scope.name(arg)} (the table {show(name)} has no entry for {show(key)})")
    scope.note(node, entry)
    return entry


APPLY: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("add_days", "add_months"), _add),
    **dict.fromkeys(("year", "month"), _part_of_date),
    "text": _text,
    "lower": _lower,
    "round": _round,
    "days": _days,
    "today": _today,
    "number": _number,
    "distinct": _distinct,
    "unique": _unique,
    "mean": _mean,
    "median": _median,
    "sum_by": _sum_by,
    "values": _values,
    "log": _log,
    "exp": _exp,
    "matches": _matches,
    "agrees": _agrees,
    "has_section": has_section,
    "lookup": _lookup,
}
