"""Reading a rule's JSON Schema."""

from collections.abc import Iterator
from typing import Any

from sheets.decoding import decode_json
from sheets.engine.canonical import canonical_json
from sheets.engine.shapes import VALUE, complaint_of, mismatch_finder
from sheets.errors import Invalid, quoted
from sheets.language.sections import Section, child_path, near_miss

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
        raise Invalid(f"not a usable JSON Schema: {complaint_of(error).replace(VALUE, 'the value')}", path) from None
    return text


def without_prose(text: str) -> str:
    """A stored schema less its titles and descriptions."""
    root = decode_json(text.encode())
    for schema, _ in _subschemas(root, ""):
        for key in _PROSE:
            schema.pop(key, None)
    return canonical_json(root).decode()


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
