"""Schema tests: a JSON Schema over the document, with exact numbers, no fetching and linear-time patterns."""

from collections.abc import Callable, Iterator
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache, reduce
from typing import Any

from sheets.decoding import decode_json
from sheets.engine.canonical import canonical_json
from sheets.engine.expressions.printing import join_path
from sheets.engine.expressions.values import KINDS, Defect, clip, show
from sheets.errors import Invalid, quoted
from sheets.language.sections import Section, child_path, near_miss

Mismatch = Callable[[Any], str | None]

_SCHEMA_MAPS = ("properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions")
_SCHEMAS = (
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "items", "prefixItems", "additionalItems", "contains"),
    *("additionalProperties", "unevaluatedItems", "unevaluatedProperties", "propertyNames"),
)
_ASSERTIONS = (
    *_SCHEMA_MAPS,
    *_SCHEMAS,
    *("type", "enum", "const", "required", "dependentRequired", "pattern", "format", "multipleOf", "uniqueItems"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength", "minItems", "maxItems"),
    *("minProperties", "maxProperties", "minContains", "maxContains", "$ref", "$dynamicRef", "$schema"),
)
_PROSE = ("title", "description", "$comment", "examples")
_SHORTHAND = {"min": "minimum", "max": "maximum", "regex": "pattern"}
_VALUE = "\ue000"


def read_schema(value: Any, path: str) -> str:
    """The stored text of a rule's schema, once it is known to work."""
    if not Section(value, path, None).fields:
        raise Invalid("is empty, so it would pass any document", path)
    for schema, at in _subschemas(value, path):
        for key in schema:
            if key in _ASSERTIONS or key in _PROSE or key.startswith("x-"):
                continue
            if near := _SHORTHAND.get(key) or near_miss(key, _ASSERTIONS):
                cause = f"unknown JSON Schema keyword {quoted(key)}; did you mean {quoted(near)}?"
                raise Invalid(cause, child_path(at, key))
    text = canonical_json(value).decode()
    try:
        mismatch_finder(text)
    except ValueError as error:
        for key in getattr(error, "instance_path", ()):
            path = f"{path}[{key}]" if type(key) is int else child_path(path, key)
        raise Invalid(f"not a usable JSON Schema: {_complaint(error).replace(_VALUE, 'the value')}", path) from None
    return text


def without_prose(text: str) -> str:
    """A stored schema less its titles and descriptions."""
    root = decode_json(text.encode())
    for schema, _ in _subschemas(root, ""):
        for key in _PROSE:
            schema.pop(key, None)
    return canonical_json(root).decode()


@lru_cache(maxsize=256)
def mismatch_finder(text: str) -> Mismatch:
    """A function that says where a document breaks the schema, or raises `Defect` if it lacks a value."""
    import jsonschema_rs

    schema = decode_json(text.encode())
    keywords: dict[str, Any] = {"multipleOf": _MultipleOf}
    validator = jsonschema_rs.validator_for(
        schema,
        offline=True,
        validate_formats=True,
        pattern_options=jsonschema_rs.RegexOptions(),
        keywords=keywords if "multipleOf" in text else None,
        mask=_VALUE,
    )
    # To JSON Schema, text and numbers have every required key.
    needs_object = bool(schema.get("required")) and "type" not in schema

    def mismatch(document: Any) -> str | None:
        if needs_object and type(document) is not dict:
            raise Defect(f"missing input: the document (it is {KINDS[type(document)]}, not an object)")
        try:
            validator.validate(document)
        except jsonschema_rs.ValidationError as error:
            return _describe(error)
        return None

    return mismatch


class _MultipleOf:
    """Stands in for the library's keyword, which takes 1.00000000000000000001 for a multiple of 1."""

    def __init__(self, parent_schema: Any, value: Any, schema_path: Any) -> None:
        self.step = Decimal(str(value))

    def validate(self, instance: Any) -> None:
        if type(instance) in (int, float, Decimal) and Fraction(str(instance)) % Fraction(self.step):
            raise ValueError(f"{_VALUE} is not a multiple of {self.step}")


def _describe(error: Any) -> str:
    path = reduce(join_path, error.instance_path, "")
    if error.kind.name == "required":
        raise Defect(f"missing input: {join_path(path, error.kind.property)}")
    path = clip(path, 200) or "the document"
    value = Decimal(repr(error.instance)) if type(error.instance) is float else error.instance
    complaint = _complaint(error).replace(_VALUE, show(value, 40))
    if error.kind.name == "type":
        raise Defect(f"missing input: {path} ({complaint})")
    return f"{path}: {complaint}"


def _complaint(error: ValueError) -> str:
    return clip(str(getattr(error, "message", error)).partition("\n")[0], 300)


def _subschemas(schema: Any, path: str) -> Iterator[tuple[dict[str, Any], str]]:
    if type(schema) is list:
        for index, item in enumerate(schema):
            yield from _subschemas(item, f"{path}[{index}]")
    elif type(schema) is dict:
        yield schema, path
        for key, value in schema.items():
            if key in _SCHEMAS:
                yield from _subschemas(value, f"{path}.{key}")
            elif key in _SCHEMA_MAPS and type(value) is dict:
                for name, child in value.items():
                    yield from _subschemas(child, child_path(f"{path}.{key}", name))
