"""A JSON Schema as closures.

Read plainly, as the standard says, `maximum` passes any text and `required` passes null. Read strictly, a keyword
for one type asks for that type unless the schema names a type, and null is missing unless the key's schema names null.
The strict reading only ever fails more: under `not`, where a stricter part would pass more, the plain one is used.
"""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any, NamedTuple

from sheets.engine.expressions.budget import ITEM_BYTES, Spent
from sheets.engine.expressions.patterns import Pattern
from sheets.engine.expressions.printing import join_path
from sheets.engine.expressions.scope import Scope
from sheets.engine.expressions.values import Defect, clip, show
from sheets.engine.schemas import applicators
from sheets.engine.schemas.assertions import (
    TYPE_OF_KEYWORD,
    TYPES,
    Check,
    Fault,
    Typed,
    assertions,
    listed,
    required_check,
    type_check,
)
from sheets.engine.schemas.structure import Schema, Structure, children
from sheets.engine.schemas.unevaluated import Unevaluated

DEPTH = 320
"""How many schemas may be open at once: three for each level of the deepest document."""
_WORTH_REMEMBERING = 200
_PIECEMEAL = frozenset(
    {"type", "required", "properties", "additionalProperties", "items", "minItems", "$defs", "definitions"}
    | {"$schema", "$id", "$comment", "title", "description", "default", "examples"}
)
"""With these keywords alone, each field or item is right or wrong by itself."""


class Reading(NamedTuple):
    """Whether a schema is read strictly and, if so, what the schemas around it have said of the same value."""

    strict: bool
    typed: bool = False
    nullable: frozenset[str] = frozenset()


_PLAIN = Reading(False)


class Validator:
    """One schema, compiled."""

    def __init__(self, root: Schema, pattern_of: Callable[[str], Pattern], *, strict: bool) -> None:
        self._structure = structure = Structure(root)
        self._root, self._reading, self._pattern_of = root, Reading(strict), pattern_of
        self._checks: dict[tuple[int, Reading], Check] = {}
        self._waiting: list[tuple[Any, Reading]] = []
        self._facts: dict[tuple[str, int], bool] = {}
        self._unevaluated = Unevaluated(structure, pattern_of, lambda schema: self._checks[id(schema), _PLAIN])
        self.check = self._compile(root, self._reading)
        if any("unevaluatedItems" in part or "unevaluatedProperties" in part for part in structure.parts):
            self._waiting += [(part, _PLAIN) for part in (*structure.parts, True, False)]
        while self._waiting:
            self._compile(*self._waiting.pop())

    def mismatch(self, scope: Scope, value: Any, root: str = "") -> str | None:
        """Where a value breaks the schema. One that is absent or of another type raises `Defect`."""
        scope.depth = 0
        if (fault := self.check(scope, value)) is None:
            return None
        path = clip(reduce(join_path, fault.path, root), 200) or "the document"
        complaint = f"{show(fault.value, 40)} {fault.complaint}"
        if fault.missing:
            raise Defect(f"missing input: {path}" + (f" ({complaint})" if fault.complaint else ""))
        return f"{path}: {complaint}"

    def faults(self, scope: Scope, value: Any) -> list[tuple[tuple[str, ...], Any]]:
        """Every part of a value that breaks the schema, with the keys that lead to it. A list's item is one part."""
        return list(self._faults(scope, self._root, value, ()))

    def _faults(
        self, scope: Scope, schema: Any, value: Any, keys: tuple[str, ...]
    ) -> Iterator[tuple[tuple[str, ...], Any]]:
        def fails(part: Any, found: Any) -> bool:
            scope.depth = 0
            return self._checks[id(part), self._reading](scope, found) is not None

        if not fails(schema, value):
            return
        parts: list[tuple[tuple[str, ...], Any]] = []
        rules = schema if type(schema) is dict and schema.keys() <= _PIECEMEAL else {}
        if type(value) is dict:
            named, required = rules.get("properties", {}), rules.get("required", ())
            scope.spend(len(value) + len(required))
            absent = {key for key in required if key not in value}
            absent |= {key for key in required if value.get(key) is None and not self._names("null", named.get(key))}
            parts = [((*keys, key), None) for key in absent]
            for key, field in value.items():
                inner = named.get(key, rules.get("additionalProperties"))
                if inner is not None and key not in absent:
                    parts += self._faults(scope, inner, field, (*keys, key))
        elif type(value) is list and type(rules.get("items")) is dict and len(value) >= rules.get("minItems", 0):
            parts = [(keys, item) for item in value if fails(rules["items"], item)]
        yield from parts or [(keys, value)]

    def _compile(self, schema: Any, reading: Reading) -> Check:
        if (id(schema), reading) not in self._checks:
            found = _constant(schema) if type(schema) is bool else _all(list(self._keywords(schema, reading)))
            self._checks[id(schema), reading] = found
        return self._checks[id(schema), reading]

    def _keywords(self, schema: Schema, reading: Reading) -> Iterator[Typed]:
        around, within = reading, Reading(reading.strict)
        if reading.strict:
            named = [part.get("properties", {}) for part in (schema, *self._structure.conjuncts(schema))]
            nullable = {key for fields in named for key in fields if self._names("null", fields[key])}
            typed = reading.typed or self._names("type", schema)
            around = Reading(True, typed, reading.nullable | nullable if nullable else reading.nullable)
        implied = dict.fromkeys(TYPE_OF_KEYWORD[key] for key in schema if key in TYPE_OF_KEYWORD)
        if "type" in schema or (implied and reading.strict and not around.typed):
            yield None, type_check(listed(schema.get("type", list(implied))))

        def required(keys: list[str]) -> Check:
            return required_check(keys, around.nullable if reading.strict else None)

        def both(child: Any) -> tuple[Check, Check]:
            return self._compile(child, _PLAIN), self._compile(child, around)

        def inner(child: Any) -> Check:
            return self._compile(child, within)

        if schema.get("required"):
            yield "object", required(schema["required"])
        yield from assertions(schema, self._pattern_of)
        yield from applicators.of_fields(schema, inner, self._pattern_of)
        yield from applicators.of_items(schema, inner, lambda child: self._compile(child, _PLAIN))
        for target in self._structure.targets(schema):
            yield None, self._reference(target, Reading(around.strict, around.typed))
        yield from applicators.in_place(schema, lambda child: self._compile(child, around), both, required)
        yield from self._unevaluated.checks(schema, inner)

    def _reference(self, target: Any, reading: Reading) -> Check:
        """What a target makes of a value is remembered, or nested alternatives would take exponential time."""
        self._waiting.append((target, reading))
        checks, slot = self._checks, (id(target), reading)

        def check(scope: Scope, value: Any) -> Fault | None:
            follow, steps = checks[slot], scope.steps
            key = follow, id(value)
            fault: Fault | None = scope.known[key] if key in scope.known else follow(scope, value)
            if steps - scope.steps > _WORTH_REMEMBERING:
                scope.hold(2 * ITEM_BYTES)
                scope.known[key] = fault
            return fault

        return check

    def _names(self, what: str, schema: Any) -> bool:
        """Whether a schema says which types a value may have ("type"), or that it may be null ("null")."""
        if type(schema) is not dict:
            return False
        if (what, id(schema)) not in self._facts:
            others = [self._names(what, part) for part in self._structure.conjuncts(schema)]
            choices = [[self._names(what, part) for part in children(schema, key)] for key in ("anyOf", "oneOf")]
            if what == "type":
                own = not schema.keys().isdisjoint(("type", "enum", "const"))
                found = own or any(others) or any(named and all(named) for named in choices)
            else:
                own = "null" in listed(schema.get("type")) or None in (*schema.get("enum", ()), schema.get("const", 0))
                found = own or any(others) or any(map(any, choices))
            self._facts[what, id(schema)] = found
        return self._facts[what, id(schema)]


def _constant(holds: bool) -> Check:
    def check(scope: Scope, value: Any) -> Fault | None:
        scope.spend(1)
        return None if holds else Fault(value, "is not allowed here")

    return check


def _all(keywords: list[Typed]) -> Check:
    by_type = {
        kind: [check for only, check in keywords if only is None or kind in TYPES[only]]
        for kinds in TYPES.values()
        for kind in kinds
    }
    steps = 2 + len(keywords)

    def check(scope: Scope, value: Any) -> Fault | None:
        scope.spend(steps)
        scope.depth += 1
        if scope.depth > DEPTH:
            raise Spent(f"the schema goes deeper into this document than the limit of {DEPTH} levels")
        fault = None
        for keyword in by_type[type(value)]:
            if fault := keyword(scope, value):
                break
        scope.depth -= 1
        return fault

    return check
