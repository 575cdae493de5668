"""Comparisons. Values of different kinds are a missing input, never just unequal, so `!=` cannot pass on them."""

import operator
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from sheets.engine.expressions.scope import Scope
from sheets.engine.expressions.values import KINDS, Defect, as_date
from sheets.model import Node

Comparison = Callable[[Scope, Any, Any], bool]

ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_NUMBERS = (int, Decimal)


def comparison(sign: str, left: Node, right: Node) -> Comparison:
    """The function that applies one operator to the values of two nodes."""
    if sign in ORDERINGS:
        return _ordering(ORDERINGS[sign], left, right)
    holds = _equality(left, right) if sign in ("==", "!=") else _membership(left, right)
    return holds if sign in ("==", "in") else lambda scope, first, second: not holds(scope, first, second)


def allows_null(node: Node) -> bool:
    """Whether the sheet itself names null here, so that null is an answer and not a missing input."""
    return node.op == "null" or (node.op == "list" and any(item.op == "null" for item in node.args))


def _ordering(holds: Callable[[Any, Any], bool], left: Node, right: Node) -> Comparison:
    def compare(scope: Scope, first: Any, second: Any) -> bool:
        if type(first) in _NUMBERS and type(second) in _NUMBERS:
            return holds(first, second)
        # Other text has no order: "9" would beat "10", and "unknown" every date.
        start, end = as_date(first), as_date(second)
        if start and end:
            if (start.tzinfo is None) != (end.tzinfo is None):
                raise Defect(f"missing input: only one of {scope.name(left)} and {scope.name(right)} has a time zone")
            return holds(start, end)
        if (start or end) and "number" not in (left.op, right.op):
            raise scope.missing(*((right, second) if start else (left, first)), "an ISO date")
        raise scope.missing(*((right, second) if type(first) in _NUMBERS else (left, first)), "a number")

    return compare


def _equality(left: Node, right: Node) -> Comparison:
    if "null" in (left.op, right.op):
        return lambda scope, first, second: first is second

    def compare(scope: Scope, first: Any, second: Any) -> bool:
        if KINDS[type(first)] == KINDS[type(second)]:
            return _equal(scope, first, second, left)
        if left.op in ("path", "item", "doc"):
            raise scope.missing(left, first, KINDS[type(second)])
        raise scope.missing(right, second, KINDS[type(first)])

    return compare


def _equal(scope: Scope, first: Any, second: Any, node: Node) -> bool:
    kind = type(first)
    if KINDS[kind] != KINDS[type(second)]:
        raise Defect(f"missing input: {scope.name(node)} (it sets {KINDS[kind]} against {KINDS[type(second)]})")
    if kind is list or kind is dict:
        scope.spend(4 * len(first))
        if len(first) != len(second) or (kind is dict and first.keys() != second.keys()):
            return False
        for key in sorted(first) if kind is dict else range(len(first)):
            if not _equal(scope, first[key], second[key], node):
                return False
        return True
    if kind is str and len(first) > 256:
        scope.spend(len(first) >> 8)
    return bool(first == second)


def _membership(left: Node, right: Node) -> Comparison:
    def compare(scope: Scope, item: Any, whole: Any) -> bool:
        if type(whole) is list:
            scope.spend(2 * len(whole))
            kind = KINDS[type(item)]
            alike = [other for other in whole if KINDS[type(other)] == kind]
            if right.op == "list" and whole and not alike:
                raise scope.missing(left, item, KINDS[type(whole[0])])
            if right.op != "list" and len(alike) < len(whole):
                raise Defect(f"missing input: {scope.name(right)} (not every item is {kind}, as {scope.name(left)} is)")
            return any(_equal(scope, item, other, left) for other in alike)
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
