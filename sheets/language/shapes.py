"""Reading a rule's JSON Schema. One with a part that would check nothing is refused."""

from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import reduce
from typing import Any

from sheets.decoding import decode_json
from sheets.engine.canonical import canonical_json
from sheets.engine.schemas.assertions import FORMATS, TYPE_OF_KEYWORD, TYPES, listed
from sheets.engine.schemas.library import VALUE, complaint_of, library_schema
from sheets.engine.schemas.structure import BY_NAME, HOLDERS, REFERENCES, Place, Schema, Structure, subschemas
from sheets.errors import Invalid, TooLarge, did_you_mean, quoted
from sheets.language.sections import Section, child_path, near_miss
from sheets.scoring_versions import ScoringVersion
from sheets.watching import charge

PARTS = 20_000
UNUSABLE = "not a usable JSON Schema"

_KNOWN = (*sorted(HOLDERS | TYPE_OF_KEYWORD.keys()), "type", "enum", "const", "$ref", "$dynamicRef", "$schema")
_PROSE = ("title", "description", "$comment", "examples")
_NOTES = (*_PROSE, "example", "default", "deprecated", "readOnly", "writeOnly", "$recursiveAnchor")
_NAMES = ("$schema", "$id", "id", "$anchor", "$dynamicAnchor")
_DEFINITIONS = ("$defs", "definitions")
_PASSED_ON = (HOLDERS - {"not", "oneOf", "contains", "if"}) | set(REFERENCES)
"""These fail a value only where a schema under them does."""
_IDLE = (
    *((f"min{unit}", 0) for unit in ("Length", "Items", "Properties")),
    *(("required", []), ("dependentRequired", {}), ("uniqueItems", False), ("pattern", "")),
)
_SHORTHAND = {"min": "minimum", "max": "maximum", "regex": "pattern"}
_NEEDS = {"then": ("if",), "else": ("if",), "if": ("then", "else")} | dict.fromkeys(
    ("minContains", "maxContains"), ("contains",)
)


def _is_number(value: Any) -> bool:
    return type(value) in (int, Decimal)


def _is_schema(value: Any) -> bool:
    return type(value) in (dict, bool)


def _is_schemas(value: Any) -> bool:
    return type(value) is list and bool(value) and all(map(_is_schema, value))


def _is_keys(value: Any) -> bool:
    return type(value) is list and all(type(key) is str for key in value)


def _by_name(holds: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda value: type(value) is dict and all(map(holds, value.values()))


_Form = tuple[Callable[[Any], bool], str]
_FORMS: dict[str, _Form] = {
    **dict.fromkeys(HOLDERS, (_is_schema, "a schema")),
    **dict.fromkeys(BY_NAME, (_by_name(_is_schema), 'an object of schemas, such as {"total": {"type": "number"}}')),
    **dict.fromkeys(("allOf", "anyOf", "oneOf", "prefixItems"), (_is_schemas, "a list of schemas")),
    **dict.fromkeys(
        (side + unit for side in ("min", "max") for unit in ("Length", "Items", "Properties", "Contains")),
        (lambda value: _is_number(value) and 0 <= value == int(value), "a whole number from 0 up"),
    ),
    **dict.fromkeys(("minimum", "maximum"), (_is_number, "a number")),
    **dict.fromkeys(
        ("exclusiveMinimum", "exclusiveMaximum"), (lambda value: _is_number(value) or type(value) is bool, "a number")
    ),
    **dict.fromkeys(
        (*REFERENCES, *_NAMES, "title", "description", "pattern", "format"), (lambda value: type(value) is str, "text")
    ),
    "items": (lambda value: _is_schema(value) or _is_schemas(value), "a schema"),
    "multipleOf": (lambda value: _is_number(value) and value > 0, "a number above 0"),
    "uniqueItems": (lambda value: type(value) is bool, "true or false"),
    "enum": (lambda value: type(value) is list, "a list"),
    "required": (_is_keys, "a list of keys"),
    "dependentRequired": (_by_name(_is_keys), "an object of lists of keys"),
    "dependencies": (_by_name(lambda value: _is_keys(value) or _is_schema(value)), "an object of schemas or keys"),
    "type": (
        lambda value: _is_keys(listed(value)) and bool(value) and set(listed(value)) <= TYPES.keys(),
        f"one of {', '.join(TYPES)}",
    ),
}


def read_schema(value: Any, path: str, scoring: ScoringVersion) -> str:
    """The stored text of a rule's schema, once it is known to work."""
    if not Section(value, path, None).fields:
        raise Invalid("is empty, so it would pass any document", path)
    for count, (schema, place) in enumerate(subschemas(value)):
        charge(100)
        if count >= PARTS and scoring.whole_budget:
            raise TooLarge(f"the schema holds more than the limit of {PARTS:,} schemas", path)
        for key in schema:
            if cause := _fault(schema, key) if scoring.strict_schemas else _slip(key):
                raise Invalid(cause, _path(path, (*place, key)))
    text = canonical_json(value).decode()
    if scoring.strict_schemas:
        _check_whole(value, path)
        return text
    try:
        library_schema(text)
    except ValueError as error:
        at = _path(path, tuple(getattr(error, "instance_path", ())))
        raise Invalid(f"{UNUSABLE}: {complaint_of(error).replace(VALUE, 'the value')}", at) from None
    return text


def without_prose(text: str) -> str:
    """A stored schema less its titles and descriptions."""
    root = decode_json(text.encode())
    for schema, _ in subschemas(root):
        for key in _PROSE:
            schema.pop(key, None)
    return canonical_json(root).decode()


def _path(start: str, place: Place) -> str:
    return reduce(lambda path, key: child_path(path, key) if isinstance(key, str) else f"{path}[{key}]", place, start)


def _slip(key: str) -> str | None:
    if key in _KNOWN or key in _PROSE or key.startswith("x-"):
        return None
    near = _SHORTHAND.get(key) or near_miss(key, _KNOWN)
    return near and f"unknown JSON Schema keyword {quoted(key)}; did you mean {quoted(near)}?"


def _fault(schema: Schema, key: str) -> str | None:
    """Why a keyword would not do what it seems to."""
    value = schema[key]
    if key not in _FORMS and key not in _NOTES and key != "const" and not key.startswith("x-"):
        return _slip(key) or (
            f"unknown JSON Schema keyword {quoted(key)}, which would check nothing; describe a field under "
            "`properties` and list it under `required`, or start the key of a note with `x-`"
        )
    for name in filter(schema.__contains__, ("type", key)):
        if name in _FORMS and not _FORMS[name][0](schema[name]):
            return f"{UNUSABLE}: the value is not {_FORMS[name][1]}" if name == key else None
    if key == "format" and value not in FORMATS:
        return f"unknown format {quoted(value)}, which would check nothing{did_you_mean(value, FORMATS)}"
    types = {"number" if name == "integer" else name for name in listed(schema.get("type", list(TYPES)))}
    if key in TYPE_OF_KEYWORD and TYPE_OF_KEYWORD[key] not in types:
        return f"is for the type {TYPE_OF_KEYWORD[key]}, so it would check nothing here"
    needs = (
        (key.removeprefix("exclusive").lower(),) if key.startswith("exclusive") and value is True else _NEEDS.get(key)
    )
    if needs and schema.keys().isdisjoint(needs):
        return f"would check nothing without `{needs[0]}`"
    if key in ("additionalItems", "prefixItems") and (type(schema.get("items")) is list) != (key == "additionalItems"):
        return "would check nothing; list the first items under `prefixItems`, and describe the rest under `items`"
    return None


def _check_whole(root: Schema, path: str) -> None:
    try:
        structure = Structure(root)
    except Invalid as error:
        raise Invalid(f"{UNUSABLE}: {error.cause}", path) from None
    defines = not root.keys().isdisjoint(_DEFINITIONS)
    # Definitions beside nothing but `type` are a schema whose `$ref` was forgotten.
    if all(defines and part is root and key == "type" for part, key in _assertions(structure)):
        hint = "; refer to a definition with `$ref`" if defines else ""
        raise Invalid(f"says nothing of the document, so it would pass any{hint}", path)


def _assertions(structure: Structure) -> Iterator[tuple[Schema, str]]:
    """The keywords that can fail a document, in the parts that are ever applied to one."""
    waiting, seen = [structure.root], set[int]()
    while waiting:
        part = waiting.pop()
        if id(part) in seen:
            continue
        seen.add(id(part))
        for key, value in part.items():
            if key in _DEFINITIONS or (key == "anyOf" and ({} in value or True in value)):
                continue
            if key in _PASSED_ON:
                inner = structure.targets(part) if key in REFERENCES else value.values() if key in BY_NAME else [value]
                below = [child for one in inner for child in listed(one)]
                waiting += [child for child in below if type(child) is dict]
                if any(child is False or type(child) is str for child in below):
                    yield part, key
            elif key in _KNOWN and key not in ("$schema", "if") and (key, value) not in _IDLE:
                yield part, key
