"""The parts of a JSON Schema, and how they refer to each other."""

from collections.abc import Iterator
from functools import reduce
from typing import Any
from urllib.parse import unquote

from sheets.engine.expressions.values import clip
from sheets.errors import Invalid, quoted

Schema = dict[str, Any]
Place = tuple[str | int, ...]

IN_PLACE_DEPTH = 120
REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
IN_PLACE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas", "dependencies")
"""These apply other schemas to the same value."""
OF_ITEMS = ("items", "prefixItems", "additionalItems", "contains", "unevaluatedItems")
OF_FIELDS = ("properties", "patternProperties", "additionalProperties", "unevaluatedProperties", "propertyNames")
BY_NAME = ("properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions")
HOLDERS = frozenset({*IN_PLACE, *OF_ITEMS, *OF_FIELDS, *BY_NAME})


def subschemas(schema: Any, place: Place = ()) -> Iterator[tuple[Schema, Place]]:
    """A schema and all within it, parents first, each with the keys that lead to it."""
    if type(schema) is list:
        for index, item in enumerate(schema):
            yield from subschemas(item, (*place, index))
    elif type(schema) is dict:
        yield schema, place
        for key, value in schema.items():
            if key in BY_NAME:
                for name, child in value.items() if type(value) is dict else ():
                    yield from subschemas(child, (*place, key, name))
            elif key in HOLDERS:
                yield from subschemas(value, (*place, key))


def children(schema: Schema, *keywords: str) -> list[Schema]:
    """The schemas, other than true and false, that stand directly under these keywords."""
    found: list[Any] = []
    for key in keywords:
        value = schema.get(key)
        found += value if type(value) is list else value.values() if key in BY_NAME and value else [value]
    return [child for child in found if type(child) is dict]


def patterns_in(schema: Any) -> set[str]:
    """The regular expressions of a schema."""
    parts = [part for part, _ in subschemas(schema)]
    keys = {key for part in parts if type(part.get("patternProperties")) is dict for key in part["patternProperties"]}
    return keys | {part["pattern"] for part in parts if type(part.get("pattern")) is str}


class Structure:
    """A whole schema with its references resolved. One that loops without going into the value is refused."""

    def __init__(self, root: Schema) -> None:
        self.root = root
        self.parts = [schema for schema, _ in subschemas(root)]
        self._ids = set(map(id, self.parts))
        self._anchors = {name: schema for schema in self.parts for name in _anchors(schema)}
        self._targets = {id(part): [self._find(part[key]) for key in REFERENCES if key in part] for part in self.parts}
        if any(self._targets.values()) and any(str(part.get("$id", "#"))[:1] != "#" for part in self.parts[1:]):
            raise Invalid("a schema that uses $ref may have an $id only at its top; use $defs")
        self._heights: dict[int, int] = {}
        for part in self.parts:
            self._height(part, 0)

    def targets(self, schema: Schema) -> list[Any]:
        """What a schema's references point to."""
        return self._targets[id(schema)]

    def conjuncts(self, schema: Schema) -> list[Schema]:
        """The other schemas that a value must match whenever it matches this one."""
        return children(schema, "allOf") + [target for target in self.targets(schema) if type(target) is dict]

    def in_place(self, schema: Schema) -> list[Schema]:
        """The other schemas that may be applied to the same value."""
        return children(schema, *IN_PLACE) + [target for target in self.targets(schema) if type(target) is dict]

    def _find(self, reference: str) -> Any:
        base, _, fragment = reference.partition("#")
        if base and base != str(self.root.get("$id", self.root.get("id"))).removesuffix("#"):
            raise Invalid(f"{quoted(reference)} is outside this schema, and nothing is fetched")
        target: Any
        try:
            if fragment[:1] not in ("", "/"):
                return self._anchors[fragment]
            target = reduce(_follow, unquote(fragment).split("/")[1:], self.root)
        except (LookupError, TypeError, ValueError):
            target = None
        if type(target) is not bool and id(target) not in self._ids:
            raise Invalid(f"the reference {quoted(clip(reference, 200))} points to no schema")
        return target

    def _height(self, schema: Schema, depth: int) -> int:
        if depth + self._heights.get(id(schema), 0) > IN_PLACE_DEPTH:
            raise Invalid(f"its references loop, or nest deeper than the limit of {IN_PLACE_DEPTH} levels")
        if id(schema) not in self._heights:
            below = [self._height(child, depth + 1) for child in self.in_place(schema)]
            self._heights[id(schema)] = 1 + max(below, default=-1)
        return self._heights[id(schema)]


def _anchors(schema: Schema) -> list[str]:
    names = [schema[key] for key in ("$anchor", "$dynamicAnchor") if key in schema]
    return names + [schema[key][1:] for key in ("$id", "id") if str(schema.get(key))[0:1] == "#"]


def _follow(holder: Any, step: str) -> Any:
    return holder[int(step) if type(holder) is list and step.isascii() else step.replace("~1", "/").replace("~0", "~")]
