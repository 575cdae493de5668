"""Words for what an expression found. Every value comes from the evaluator."""

from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from itertools import islice
from typing import Any

from sheets.engine.expressions.comparing import identities
from sheets.engine.expressions.evaluation import items_of, list_of, truth_of, value_of
from sheets.engine.expressions.printing import render
from sheets.engine.expressions.scope import Scope
from sheets.engine.expressions.signatures import FIRST_FUNCTIONS
from sheets.engine.expressions.syntax import free_variables
from sheets.engine.expressions.values import Defect, Undecided, clip, show
from sheets.model import Node

_NEEDS = {"==": "", "!=": "anything but ", "<=": "≤ ", ">=": "≥ ", "in": "one of ", "not in": "none of "}
_SHOWN_WITHIN = ("abs", "round", "sqrt", "log", "exp", "number", "year", "month")
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}


def why_false(node: Node, scope: Scope) -> str:
    """Name the part of a false condition that made it so."""
    try:
        return _why(node, scope)
    except (Defect, Undecided):
        return f"{scope.name(node)} is false"


def worked(node: Node, scope: Scope, result: Any) -> str:
    """An expression, then the same with the values put in, then its result."""

    def value(part: Node) -> str | None:
        closed = free_variables(part) <= at_hand
        of_list = part.op == "call" and part.text not in _SHOWN_WITHIN and len(part.args) < 2
        if part.op in ("path", "calc", "item") and closed:
            return _try_show(part, scope)
        return _try_show(part, scope) or render(part) if of_list else None

    def call_result(part: Node) -> str | None:
        known = part.op == "call" and part.text not in FIRST_FUNCTIONS and free_variables(part) <= at_hand
        return (known and _try_show(part, scope)) or value(part)

    at_hand = free_variables(node)
    steps = (
        [value, call_result] if any(p.op == "call" and p.text not in FIRST_FUNCTIONS for p in node.walk()) else [value]
    )
    stages = (*(clip(render(node, substitute), 400) for substitute in (None, *steps)), show(result))
    if type(result) is bool:
        return " → ".join(dict.fromkeys(stages))
    return " = ".join(dict.fromkeys(stages))


def _try_show(node: Node, scope: Scope) -> str | None:
    try:
        value = value_of(node)(scope)
    except (Defect, Undecided):
        return None
    return None if type(value) in (list, dict) else show(value)


def _why(node: Node, scope: Scope) -> str:
    args = node.args
    match node.op, node.text:
        case "and", _:
            return _why(next(term for term in args if not truth_of(term)(scope)), scope)
        case "or", _:
            return "no alternative holds: " + "; or ".join(_why(term, scope) for term in args[:3])
        case "if", _:
            return _why(args[1] if truth_of(args[0])(scope) else args[2], scope)
        case "compare", _ if len(args) == 2:
            return _why_unlike(node, scope)
        case "compare", _:
            signs = node.text.split(",")
            links = (Node("compare", sign, args[at : at + 2]) for at, sign in enumerate(signs))
            return _why_unlike(next((link for link in links if not value_of(link)(scope)), node), scope)
        case "call", "all" if args[0].op in ("for", "flatten"):
            return str(next(reason for reason in items_of(args[0], _reason_if_false)(scope) if reason))
        case "call", "has":
            return f"{scope.name(args[0])} is absent"
        case "call", "filled":
            return f"{scope.name(args[0])} is absent or blank"
        case "call", "unique":
            return _why_repeated(args[0], scope)
        case "call", "matches":
            return f"{_named(args[0], scope, 6)} does not match {render(args[1])}"
        case "call", "agrees":
            return _why_unlike(Node("compare", "==", args), scope)
        case "call", "has_section":
            return f"the section {show(value_of(args[1])(scope))} is absent or empty"
        case "not", _:
            return f"{scope.name(args[0])} is true; the rule needs it to be false"
    return f"{scope.name(node)} is false"


def _why_repeated(node: Node, scope: Scope) -> str:
    values = list_of(node)(scope)
    keys = list(identities(scope, node, values))
    counts = Counter(keys)
    repeats = {key: value for key, value in zip(keys, values, strict=True) if counts[key] > 1}
    named = ", ".join(f"{show(value)} appears {counts[key]:,} times" for key, value in islice(repeats.items(), 3))
    return named + (f", and {len(repeats) - 3:,} more are repeated" if len(repeats) > 3 else "")


def _reason_if_false(element: Node) -> Callable[[Scope], str | None]:
    holds = truth_of(element)
    return lambda scope: None if holds(scope) else _why(element, scope)


def _why_unlike(link: Node, scope: Scope) -> str:
    sign, (left, right) = link.text, link.args[:2]
    if "null" in (left.op, right.op) or (sign not in _MIRRORED and not _is_constant(right)):
        if sign in _MIRRORED:
            return f"{scope.name(link)} is false"
        found = "is not in" if sign == "in" else "is in"
        return f"{_named(left, scope, 6)} {found} {scope.name(right)}"
    if _is_constant(left) and sign in _MIRRORED:
        sign, left, right = _MIRRORED[sign], right, left
    actual, needed = value_of(left)(scope), value_of(right)(scope)
    # A miss in a late digit must be visible.
    shown = show(actual)
    places = 40 if shown.rstrip("…0") == show(needed).rstrip("…0") else 6
    needs = _NEEDS.get(sign, f"{sign} ") + _named(right, scope, places)
    return f"{scope.name(left)} is {shown if places == 6 else show(actual, places)}; the rule needs {needs}"


def _named(node: Node, scope: Scope, places: int) -> str:
    if node.op == "number" and node.text.isdigit():
        return show(int(node.text))
    name = scope.name(node)
    return name if _is_constant(node) else f"{name} ({show(value_of(node)(scope), places)})"


@lru_cache(maxsize=1024)
def _is_constant(node: Node) -> bool:
    return all(part.op in ("number", "string", "true", "false", "null", "list", "negate") for part in node.walk())
