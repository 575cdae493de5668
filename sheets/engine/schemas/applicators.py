"""The keywords that apply other schemas: to an object's fields, to a list's items, or to the same value."""

from collections.abc import Callable, Iterator
from typing import Any

from sheets.engine.expressions.patterns import Pattern
from sheets.engine.expressions.scope import Scope
from sheets.engine.schemas.assertions import Check, Fault, Typed
from sheets.engine.schemas.structure import Schema

Compile = Callable[[Any], Check]
Both = tuple[Check, Check]
"""A schema read plainly, and as its surroundings are read."""


def of_fields(schema: Schema, inner: Compile, pattern_of: Callable[[str], Pattern]) -> Iterator[Typed]:
    """The checks on an object's fields."""
    named = {key: inner(child) for key, child in schema.get("properties", {}).items()}
    patterned = [(pattern_of(key), inner(child)) for key, child in schema.get("patternProperties", {}).items()]
    other, of_name = (
        inner(schema[key]) if key in schema else None for key in ("additionalProperties", "propertyNames")
    )

    others = (other,) if other else ()

    def check_named(scope: Scope, value: dict[str, Any]) -> Fault | None:
        scope.spend(len(named))
        for key, check in named.items():
            if key in value and (fault := check(scope, value[key])):
                return fault.under(key)
        return None

    def check_each(scope: Scope, value: dict[str, Any]) -> Fault | None:
        scope.spend(len(value))
        for key, field in value.items():
            if of_name and (fault := of_name(scope, key)):
                return Fault(key, f"is not an allowed key: it {fault.complaint}")
            checks = [check for pattern, check in patterned if scope.search(pattern, key)] if patterned else None
            for check in checks or (() if key in named else others):
                if fault := check(scope, field):
                    return fault.under(key)
        return None

    if named:
        yield "object", check_named
    if patterned or other or of_name:
        yield "object", check_each


def positions(schema: Schema) -> tuple[list[Any], Any]:
    """The schemas of a list's first items, and that of the rest if there is one, in any draft's spelling."""
    if type(schema.get("items")) is list:
        return schema["items"], schema.get("additionalItems")
    return schema.get("prefixItems", []), schema.get("items")


def of_items(schema: Schema, inner: Compile, plain: Compile) -> Iterator[Typed]:
    """The checks on a list's items."""
    leading, later = positions(schema)
    firsts, rest = list(map(inner, leading)), None if later is None else inner(later)

    def check_items(scope: Scope, items: list[Any]) -> Fault | None:
        for index, item in enumerate(items):
            if (check := firsts[index] if index < len(firsts) else rest) is None:
                break
            if fault := check(scope, item):
                return fault.under(index)
        return None

    if firsts or rest:
        yield "array", check_items
    if "contains" in schema:
        yield "array", _contains(inner(schema["contains"]), schema.get("minContains", 1), None)
        if "maxContains" in schema:
            yield "array", _contains(plain(schema["contains"]), 0, schema["maxContains"])


def in_place(
    schema: Schema, same: Compile, both: Callable[[Any], Both], required: Callable[[list[str]], Check]
) -> Iterator[Typed]:
    """The checks that apply other schemas to the same value."""
    for keyword in ("dependentRequired", "dependentSchemas", "dependencies"):
        for key, needs in schema.get(keyword, {}).items():
            yield "object", _dependent(key, required(needs) if type(needs) is list else same(needs))
    for child in schema.get("allOf", ()):
        yield None, same(child)
    if "anyOf" in schema:
        yield None, _any_of(list(map(same, schema["anyOf"])))
    if "oneOf" in schema:
        yield None, _one_of(list(map(both, schema["oneOf"])))
    if "not" in schema:
        yield None, _not(both(schema["not"])[0])
    if "if" in schema:
        yield None, _if(both(schema["if"]), same(schema.get("then", True)), same(schema.get("else", True)))


def _contains(wanted: Check, least: Any, most: Any) -> Check:
    def check(scope: Scope, items: list[Any]) -> Fault | None:
        found = 0
        for item in items:
            found += wanted(scope, item) is None
            if most is None and found >= least:
                break
        if found < least or (most is not None and found > most):
            return Fault(
                items, f"has {found:,} that match `contains`, which is too {'few' if found < least else 'many'}"
            )
        return None

    return check


def _dependent(key: str, needs: Check) -> Check:
    return lambda scope, value: needs(scope, value) if key in value else None


def _any_of(choices: list[Check]) -> Check:
    def check(scope: Scope, value: Any) -> Fault | None:
        for choice in choices:
            if choice(scope, value) is None:
                return None
        return Fault(value, "matches none of the schemas under `anyOf`")

    return check


def _one_of(choices: list[Both]) -> Check:
    def check(scope: Scope, value: Any) -> Fault | None:
        matching = []
        for plain, strict in choices:
            if plain(scope, value) is None:
                matching.append((plain, strict))
        if len(matching) != 1:
            return Fault(value, f"matches {len(matching) or 'none'} of the schemas under `oneOf`")
        [(plain, strict)] = matching
        return None if strict is plain else strict(scope, value)

    return check


def _not(excluded: Check) -> Check:
    return lambda scope, value: None if excluded(scope, value) else Fault(value, "matches the schema under `not`")


def _if(condition: Both, then: Check, otherwise: Check) -> Check:
    """A value that meets the condition only because it is null or of another type must meet both branches."""
    plain, strict = condition

    def check(scope: Scope, value: Any) -> Fault | None:
        if plain(scope, value):
            return otherwise(scope, value)
        return then(scope, value) or (otherwise(scope, value) if strict is not plain and strict(scope, value) else None)

    return check
