"""The checks of an existing Flight Sheet that a machine can decide, as JSON Schema."""

import re
from collections.abc import Collection
from decimal import Decimal
from typing import Any

from sheets.scoring_versions import ScoringVersion
from sheets.text import LETTERS, is_recent, strip

Schema = dict[str, Any]

TESTS = frozenset(
    {"expected_value", "expected_values", "allowed_values", "type", "minimum", "maximum", "required_keys"}
)

_NOT_NULL = ["object", "array", "string", "number", "boolean"]
_TYPES = (*_NOT_NULL, "integer", "null")
_KEY = {True: f"[{LETTERS}][{LETTERS}0-9-]*", False: r"[^\W\d][\w-]*"}
_PATH = {fixed: rf"(?:{key}(?:\[\*?\])?\.){{0,20}}{key}(?:\[\*?\])?" for fixed, key in _KEY.items()}
# Under `not`, `if` and `oneOf`, a stricter part can make the whole more lenient, so those are left as written.
_ONE_OR_MANY = ("items", "prefixItems", "additionalProperties", "allOf", "anyOf", "then", "else")
_BY_NAME = ("properties", "patternProperties", "$defs", "definitions")


class OutputSchema:
    """A `required_output_schema` in which null does not count as giving a required key."""

    def __init__(self, schema: Schema) -> None:
        self._source = schema
        self.nullable: set[str] = set()
        self.schema: Schema = self._tightened(schema)
        # `required` alone says nothing about a document that is not an object.
        if "required" in schema or "properties" in schema:
            self.schema.setdefault("type", "object")

    def _tightened(self, schema: Any) -> Any:
        if isinstance(schema, list):
            return [self._tightened(part) for part in schema]
        if not isinstance(schema, dict):
            return schema
        result = schema | {key: self._tightened(schema[key]) for key in _ONE_OR_MANY if key in schema}
        for key in _BY_NAME:
            if isinstance(schema.get(key), dict):
                result[key] = {name: self._tightened(part) for name, part in schema[key].items()}
        required, properties, others = schema.get("required"), schema.get("properties", {}), result.get("allOf", [])
        if is_names(required) and isinstance(properties, dict) and isinstance(others, list):
            nullable = {key for key in schema["required"] if self._names_null(properties.get(key))}
            self.nullable |= nullable
            untyped = [key for key in schema["required"] if not _is_typed(properties.get(key))]
            if strict := _not_null(untyped, nullable):
                result["allOf"] = [*others, {"properties": strict}]
        return result

    def _names_null(self, schema: Any, *, follow: bool = True) -> bool:
        if not isinstance(schema, dict):
            return False
        if follow and (target := re.fullmatch(r"#/(\$defs|definitions)/(.+)", str(schema.get("$ref")))):
            definitions = self._source.get(target[1])
            return isinstance(definitions, dict) and self._names_null(definitions.get(target[2]), follow=False)
        choices = _as_list(schema.get("anyOf", [])) + _as_list(schema.get("oneOf", []))
        return (
            "null" in _as_list(schema.get("type"))
            or None in _as_list(schema.get("enum", []))
            or schema.get("const", False) is None
            or any(self._names_null(choice, follow=follow) for choice in choices)
        )


def field_schema(entry: dict[str, Any], nullable: Collection[str], scoring: ScoringVersion) -> Schema | None:
    """All the tests of a `match_field` check, or None unless every one of them is understood."""
    path = entry.get("match_field")
    tests = {key: value for key, value in entry.items() if key in TESTS}
    if not isinstance(path, str) or not tests or not all(_is_readable(key, value) for key, value in tests.items()):
        return None
    counted = re.fullmatch(r"len\((.*)\)", strip(path))
    path = strip(counted[1] if counted else path).removeprefix("$.")
    some: Schema = {"minItems": 1} if scoring.strict_schemas else {}
    leaf = _length_schema(tests) if counted else _value_schema(tests, nullable, some, scoring)
    if leaf is None or not re.fullmatch(_PATH[scoring.fixed_text], path):
        return None
    if path.endswith("]") and not counted:
        leaf = {"type": "array", "items": leaf} | some
    keys = [step.partition("[")[0] for step in path.split(".")]
    steps: Schema = {}
    for depth, key in reversed(list(enumerate(keys))[1:]):
        this = {"$ref": f"#/$defs/step{depth}"}
        steps[f"step{depth}"] = {"type": ["object", "array"], "items": this} | some | _holding(key, leaf)
        leaf = this
    return {"type": "object"} | _holding(keys[0], leaf) | ({"$defs": steps} if steps else {})


def sections_schema(sections: list[str], nullable: Collection[str], scoring: ScoringVersion) -> Schema:
    """Each section is a field of the document or, where the document is text, occurs in it in any letter case."""
    patterns = ["".join(_either_case(letter, scoring) for letter in section) for section in sections]
    return {
        "type": ["object", "string"],
        "allOf": [{"pattern": pattern} for pattern in patterns],
        "required": list(dict.fromkeys(sections)),
        "properties": _given(sections, nullable, scoring),
    }


def is_names(value: Any) -> bool:
    """Whether this is a list of one or more strings."""
    return isinstance(value, list) and bool(value) and all(isinstance(name, str) for name in value)


def is_number(value: Any) -> bool:
    """Whether this is a decoded number. A boolean is not one."""
    return type(value) in (int, Decimal)


def _is_readable(test: str, value: Any) -> bool:
    if test in ("minimum", "maximum"):
        return is_number(value)
    if test == "type":
        return bool(value) and all(name in _TYPES for name in _as_list(value))
    if test == "required_keys":
        return is_names(value)
    return test == "expected_value" or (isinstance(value, list) and bool(value))


def _value_schema(
    tests: dict[str, Any], nullable: Collection[str], some: Schema, scoring: ScoringVersion
) -> Schema | None:
    parts: list[Schema] = [{"type": tests["type"]}] if "type" in tests else []
    if "expected_value" in tests:
        parts.append({"const": tests["expected_value"]})
    if "expected_values" in tests:
        parts.append({"enum": tests["expected_values"]})
    if "allowed_values" in tests:
        allowed = {"enum": tests["allowed_values"]}
        each = {"items": allowed} | ({} if "array" in _as_list(tests.get("type")) else some)
        parts.append({"if": {"type": "array", "not": allowed}, "then": each, "else": allowed})
    if bounds := {key: tests[key] for key in ("minimum", "maximum") if key in tests}:
        if not {"number", "integer"} & set(_as_list(tests.get("type", "number"))):
            return None
        number = {"type": "number"} | bounds
        parts.append(number | {"type": ["number", "array"], "items": number} | some)
    if "required_keys" in tests:
        keys = list(dict.fromkeys(tests["required_keys"]))
        holder: Schema = {"required": keys, "properties": _given(keys, nullable, scoring)}
        parts.append(holder | {"type": ["object", "array"], "items": holder | {"type": "object"}} | some)
    return parts[0] if len(parts) == 1 else {"allOf": parts}


def _length_schema(tests: dict[str, Any]) -> Schema | None:
    if "required_keys" in tests or tests.get("type", "integer") not in ("integer", "number"):
        return None
    choices = [
        [(count, count) for count in tests[key]] for key in ("expected_values", "allowed_values") if key in tests
    ]
    if "expected_value" in tests:
        choices.append([(tests["expected_value"], tests["expected_value"])])
    if any(type(count) is not int or count < 0 for spans in choices for count, _ in spans):
        return None
    if any(type(tests[key]) is not int or tests[key] < 0 for key in ("minimum", "maximum") if key in tests):
        return None
    choices.append([(tests.get("minimum"), tests.get("maximum"))])
    parts = [_sized(*spans[0]) if len(spans) == 1 else {"anyOf": [_sized(*s) for s in spans]} for spans in choices]
    return {"type": ["array", "string", "object"], "allOf": parts}


def _sized(least: int | None, most: int | None) -> Schema:
    bounds = {"min": least, "max": most}
    units = ("Items", "Length", "Properties")
    return {side + unit: count for side, count in bounds.items() if count is not None for unit in units}


def _holding(key: str, schema: Schema) -> Schema:
    return {"required": [key], "properties": {key: schema}}


def _not_null(keys: list[str], nullable: Collection[str]) -> Schema:
    return {key: {"type": _NOT_NULL} for key in keys if key not in nullable}


def _given(keys: list[str], nullable: Collection[str], scoring: ScoringVersion) -> Schema:
    """Schemas for required keys. Where null is missing unless it is named, the nullable ones must name it."""
    named = {key: {"type": [*_NOT_NULL, "null"]} for key in keys if key in nullable and scoring.strict_schemas}
    return _not_null(keys, nullable) | named


def _is_typed(schema: Any) -> bool:
    return isinstance(schema, dict) and "type" in schema


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _either_case(letter: str, scoring: ScoringVersion) -> str:
    others = [case for case in (letter.upper(), letter.lower()) if len(case) == 1]
    # Unicode never changes a case pair, so one that it has had since version 3.2 is the same in every Python.
    cases = sorted(
        {letter, *(case for case in others if not (scoring.fixed_text and any(map(is_recent, case + letter))))}
    )
    if len(cases) > 1:
        return f"[{''.join(cases)}]"
    return f"\\{letter}" if letter in r"\^$.|?*+()[]{}" else letter
