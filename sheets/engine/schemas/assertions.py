"""The keywords that look at a value alone, without applying another schema to it."""

import operator
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import cache
from typing import Any, NamedTuple

from sheets.decoding import encode_json
from sheets.engine.expressions.budget import ITEM_BYTES, RUN_STEPS
from sheets.engine.expressions.comparing import identity
from sheets.engine.expressions.patterns import Pattern
from sheets.engine.expressions.scope import Rulebook, Scope
from sheets.engine.expressions.values import EXACT, clip
from sheets.engine.schemas.structure import OF_FIELDS, OF_ITEMS, Schema
from sheets.scoring_versions import CURRENT

TYPES: dict[str, tuple[type, ...]] = {
    "object": (dict,),
    "array": (list,),
    "string": (str,),
    "number": (int, Decimal),
    "integer": (int,),
    "boolean": (bool,),
    "null": (type(None),),
}
TYPE_OF_KEYWORD = {
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"), "number"),
    **dict.fromkeys(("minLength", "maxLength", "pattern", "format"), "string"),
    **dict.fromkeys(("minItems", "maxItems", "uniqueItems", "minContains", "maxContains", *OF_ITEMS), "array"),
    **dict.fromkeys(("minProperties", "maxProperties", "required", "dependentRequired", *OF_FIELDS), "object"),
    **dict.fromkeys(("dependencies", "dependentSchemas"), "object"),
}
"""The keywords that say nothing about values of any other type."""
FORMATS = (
    *("date", "time", "date-time", "duration", "email", "idn-email", "hostname", "idn-hostname", "ipv4", "ipv6", "uri"),
    *(
        "uri-reference",
        "iri",
        "iri-reference",
        "uuid",
        "uri-template",
        "json-pointer",
        "relative-json-pointer",
        "regex",
    ),
)
_BOUNDS = {
    "minimum": (operator.ge, "is less than the minimum of"),
    "maximum": (operator.le, "is greater than the maximum of"),
    "exclusiveMinimum": (operator.gt, "is less than or equal to the minimum of"),
    "exclusiveMaximum": (operator.lt, "is greater than or equal to the maximum of"),
}
_SIZES = {"Length": "character", "Items": "item", "Properties": "field"}
_STEPS_OF_A_CHARACTER = {"regex": 100, "idn-hostname": 5, "idn-email": 5}


class Fault(NamedTuple):
    """Where a value breaks a schema, and how. `missing` marks a value that is absent or of another type."""

    value: Any
    complaint: str
    missing: bool = False
    path: tuple[str | int, ...] = ()

    def under(self, key: str | int) -> "Fault":
        """The same fault, seen from the value that holds this one."""
        return Fault(self.value, self.complaint, self.missing, (key, *self.path))


Check = Callable[[Scope, Any], Fault | None]
Typed = tuple[str | None, Check]
"""A check, and the only type of value that it is for, if there is one."""


def listed(value: Any) -> list[Any]:
    """A value that may be given as one or as a list."""
    return value if type(value) is list else [value]


def type_check(names: list[str]) -> Check:
    """The value is of one of these types. 1.0 is an integer."""
    allowed = frozenset(kind for name in names for kind in TYPES[name])
    complaint, whole = "is not of type " + " or ".join(f'"{name}"' for name in names), "integer" in names

    def check(scope: Scope, value: Any) -> Fault | None:
        if type(value) in allowed or (whole and type(value) is Decimal and value == EXACT.to_integral_value(value)):
            return None
        return Fault(value, complaint, True)

    return check


def required_check(keys: list[str], nullable: frozenset[str] | None) -> Check:
    """An object has these keys. Null will do only for those that are `nullable`, or for any if that is None."""
    null_will_do = frozenset(keys) if nullable is None else nullable

    def check(scope: Scope, value: dict[str, Any]) -> Fault | None:
        scope.spend(len(keys))
        for key in keys:
            if value.get(key) is None and (key not in value or key not in null_will_do):
                return Fault(None, "is not allowed here" if key in value else "", True, (key,))
        return None

    return check


def assertions(schema: Schema, pattern_of: Callable[[str], Pattern]) -> Iterator[Typed]:
    """The checks of a schema's own keywords, other than `type` and `required`."""
    if "const" in schema:
        yield None, _one_of([schema["const"]], f"is not {_shown(schema['const'])}")
    if "enum" in schema:
        yield None, _one_of(schema["enum"], f"is not one of {_shown(schema['enum'])}")
    for key in _BOUNDS:
        if type(schema.get(key)) in (int, Decimal):
            # In draft 4, an exclusive bound is a flag beside the plain one.
            exclusive = f"exclusive{key.capitalize()}"
            holds, complaint = _BOUNDS[exclusive if schema.get(exclusive) is True else key]
            yield "number", _bound(holds, schema[key], f"{complaint} {schema[key]}")
    if "multipleOf" in schema:
        yield "number", _multiple(schema["multipleOf"])
    for unit, noun in _SIZES.items():
        if f"min{unit}" in schema or f"max{unit}" in schema:
            yield TYPE_OF_KEYWORD[f"min{unit}"], _size(schema.get(f"min{unit}", 0), schema.get(f"max{unit}"), noun)
    if "pattern" in schema:
        yield "string", _pattern(pattern_of(schema["pattern"]), f"does not match {_shown(schema['pattern'])}")
    if schema.get("format") in FORMATS:
        yield "string", _format(schema["format"])
    if schema.get("uniqueItems"):
        yield "array", _unique


def _shown(value: Any) -> str:
    return clip(encode_json(value).decode(), 200)


def _one_of(choices: list[Any], complaint: str) -> Check:
    free = Scope(Rulebook(CURRENT, {}, {}), None, RUN_STEPS)
    keys = {identity(free, choice) for choice in choices}
    return lambda scope, value: None if identity(scope, value) in keys else Fault(value, complaint)


def _bound(holds: Callable[[Any, Any], Any], limit: Any, complaint: str) -> Check:
    return lambda scope, value: None if holds(value, limit) else Fault(value, complaint)


def _multiple(step: Any) -> Check:
    def check(scope: Scope, value: Any) -> Fault | None:
        scope.spend(10)
        return Fault(value, f"is not a multiple of {step}") if EXACT.remainder(value, step) else None

    return check


def _size(least: Any, most: Any, noun: str) -> Check:
    def check(scope: Scope, value: Any) -> Fault | None:
        if least <= len(value) and (most is None or len(value) <= most):
            return None
        side, limit = ("fewer", least) if len(value) < least else ("more", most)
        return Fault(value, f"has {side} than {limit} {noun}{'' if limit == 1 else 's'}")

    return check


def _pattern(pattern: Pattern, complaint: str) -> Check:
    return lambda scope, value: None if scope.search(pattern, value) else Fault(value, complaint)


@cache
def _format(name: str) -> Check:
    import jsonschema_rs

    is_valid = jsonschema_rs.Draft202012Validator({"format": name}, validate_formats=True).is_valid
    steps = _STEPS_OF_A_CHARACTER.get(name, 0)

    def check(scope: Scope, value: str) -> Fault | None:
        scope.spend(5 + (len(value) >> 2) + steps * len(value))
        return None if is_valid(value) else Fault(value, f'is not a "{name}"')

    return check


def _unique(scope: Scope, items: list[Any]) -> Fault | None:
    scope.hold(ITEM_BYTES * len(items))
    firsts: dict[Any, int] = {}
    for index, item in enumerate(items):
        if (first := firsts.setdefault(identity(scope, item), index)) != index:
            return Fault(item, f"repeats item {first}", False, (index,))
    return None
