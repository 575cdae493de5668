"""Comparisons. Values of different kinds are a missing input, never just unequal, so `!=` cannot pass on them."""

import operator
from collections.abc import Callable, Hashable, Iterator
from decimal import Decimal
from typing import Any

from sheets.engine.expressions.budget import ITEM_BYTES
from sheets.engine.expressions.dates import DateValue, as_date_value, on_one_scale
from sheets.engine.expressions.scope import Scope
from sheets.engine.expressions.values import KINDS, Defect, numeral
from sheets.model import Node

Comparison = Callable[[Scope, Any, Any], bool]

ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_NUMBERS = (int, Decimal)
_WORTH_AN_INDEX = 16


def comparison(sign: str, left: Node, right: Node) -> Comparison:
    """The function that applies one operator to the values of two nodes."""
    if sign in ORDERINGS:
        return _ordering(ORDERINGS[sign], left, right)
    holds = _equality(left, right) if sign in ("==", "!=") else _membership(left, right)
    return holds if sign in ("==", "in") else lambda scope, first, second: not holds(scope, first, second)


def allows_null(node: Node) -> bool:
    """Whether the sheet itself names null here, so that null is an answer and not a missing input."""
    return node.op == "null" or (node.op == "list" and any(item.op == "null" for item in node.args))


def identity(scope: Scope, value: Any, *, instants: bool = False) -> Hashable:
    """A key that equal values share. Numbers go by their spelling, since their own hashes can be made to collide."""
    kind = type(value)
    scope.spend(4 + (len(value) >> 6 if kind is str else 0))
    if kind is str:
        found = as_date_value(value) if instants else None
        return value if found is None or found.instant is None else (found.zoned, b"%d" % found.instant)
    if kind is int or kind is Decimal:
        return numeral(value).encode()
    if kind is not list and kind is not dict:
        return (value,)
    scope.hold(ITEM_BYTES * (1 + len(value)))
    if kind is list:
        return "list", *[identity(scope, item, instants=instants) for item in value]
    return frozenset([(key, identity(scope, item, instants=instants)) for key, item in value.items()])


def identities(scope: Scope, node: Node, values: list[Any]) -> Iterator[Hashable]:
    """The key of each item. They must be of one kind, or 7 and "7" would pass for two."""
    scope.hold(ITEM_BYTES * len(values))
    kind = KINDS[type(values[0])] if values else ""
    for index, value in enumerate(values):
        if value is None or KINDS[type(value)] != kind:
            unlike = "" if value is None else f", and the first is {kind}"
            raise Defect(f"missing input: {scope.name(node)} (item {index + 1:,} is {KINDS[type(value)]}{unlike})")
        yield identity(scope, value, instants=True)


def _scaled(scope: Scope, start: DateValue, end: DateValue, *nodes: Node) -> tuple[int, int]:
    scope.work(15)
    if (pair := on_one_scale(start, end)) is None:
        raise Defect(f"missing input: only one of {' and '.join(map(scope.name, nodes))} has a time zone")
    return pair


def _ordering(holds: Callable[[Any, Any], bool], left: Node, right: Node) -> Comparison:
    def compare(scope: Scope, first: Any, second: Any) -> bool:
        if type(first) in _NUMBERS and type(second) in _NUMBERS:
            return holds(first, second)
        # Other text has no order: "9" would beat "10", and "unknown" every date.
        start, end = scope.date_value(first), scope.date_value(second)
        if start and end:
            return holds(*_scaled(scope, start, end, left, right))
        if (start or end) and "number" not in (left.op, right.op):
            raise scope.missing(*((right, second) if start else (left, first)), "an ISO date")
        raise scope.missing(*((right, second) if type(first) in _NUMBERS else (left, first)), "a number")

    return compare


def _equality(left: Node, right: Node) -> Comparison:
    if "null" in (left.op, right.op):
        return lambda scope, first, second: first is second

    def compare(scope: Scope, first: Any, second: Any) -> bool:
        if KINDS[type(first)] == KINDS[type(second)]:
            return _equal(scope, first, second, left, right)
        if left.op in ("path", "item", "doc"):
            raise scope.missing(left, first, KINDS[type(second)])
        raise scope.missing(right, second, KINDS[type(first)])

    return compare


def _equal(scope: Scope, first: Any, second: Any, node: Node, other: Node) -> bool:
    kind = type(first)
    if KINDS[kind] != KINDS[type(second)]:
        raise Defect(f"missing input: {scope.name(node)} (it sets {KINDS[kind]} against {KINDS[type(second)]})")
    if kind is list or kind is dict:
        scope.spend(4 * len(first))
        if len(first) != len(second) or (kind is dict and first.keys() != second.keys()):
            return False
        for key in sorted(first) if kind is dict else range(len(first)):
            if not _equal(scope, first[key], second[key], node, other):
                return False
        return True
    if kind is str and len(first) > 256:
        scope.spend(len(first) >> 8)
    if (
        kind is str
        and scope.scoring.strict_values
        and (start := as_date_value(first))
        and (end := as_date_value(second))
    ):
        return operator.eq(*_scaled(scope, start, end, node, other)) is True
    return bool(first == second)


def _index(scope: Scope, whole: list[Any]) -> tuple[set[str], set[Hashable]]:
    """The kinds and the keys of a list's items, kept for the next item that is looked for in it."""
    if id(whole) not in scope.known:
        scope.hold(ITEM_BYTES * len(whole))
        # The list itself is kept so that no other can take its address.
        scope.known[id(whole)] = {KINDS[type(item)] for item in whole}, {identity(scope, item) for item in whole}, whole
    kinds, keys, _ = scope.known[id(whole)]
    return kinds, keys


def _membership(left: Node, right: Node) -> Comparison:
    def compare(scope: Scope, item: Any, whole: Any) -> bool:
        if type(whole) is list:
            long = len(whole) > _WORTH_AN_INDEX and scope.scoring.whole_budget and right.op != "list"
            if long and type(item) not in (list, dict) and not as_date_value(item):
                kinds, keys = _index(scope, whole)
                if kinds == {KINDS[type(item)]}:
                    return identity(scope, item) in keys
            scope.spend(2 * len(whole))
            kind = KINDS[type(item)]
            alike = [other for other in whole if KINDS[type(other)] == kind]
            if right.op == "list" and whole and not alike:
                raise scope.missing(left, item, KINDS[type(whole[0])])
            if right.op != "list" and len(alike) < len(whole):
                raise Defect(f"missing input: {scope.name(right)} (not every item is {kind}, as {scope.name(left)} is)")
            return any(_equal(scope, item, other, left, right) for other in alike)
        if type(whole) is not str and type(whole) is not dict:
            raise scope.missing(right, whole, "a list or text")
        if type(item) is not str:
            raise scope.missing(left, item, "text")
        if type(whole) is dict:
            return whole.get(item) is not None
        if not item:
            raise Defect(f"missing input: {scope.name(left)} (it is empty, and so is part of any text)")
        scope.spend(len(whole) >> 6)
        return item in whole

    return compare
