"""Schema tests as scoring version 1 made them: by the schema library, whose work has no bound."""

import re
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from functools import cached_property, lru_cache, reduce
from typing import Any

from sheets.decoding import decode_json, encode_json
from sheets.engine.expressions.budget import RUN_STEPS, Spent
from sheets.engine.expressions.patterns import compile_pattern
from sheets.engine.expressions.platform import rested_on
from sheets.engine.expressions.printing import join_path
from sheets.engine.expressions.scope import Rulebook, Scope
from sheets.engine.expressions.values import KINDS, Defect, clip, show
from sheets.engine.schemas.structure import OF_FIELDS, OF_ITEMS, Schema, Structure, children, patterns_in
from sheets.engine.schemas.validator import Validator
from sheets.errors import Invalid, Unsupported
from sheets.scoring_versions import CURRENT

LIBRARY = "the release of the schema library that recorded it"
VALUE = "\ue000"
"""Stands for the value in the library's messages."""

_MOST_VISITS = 5_000
_LONGEST_UNIQUE_LIST = 500
_MISSING = ("required", "type")
_ANY_CHARACTER = re.compile(r"(?<!\\)\.")
_LINE_ENDS = (b"\\r", "\u2028".encode(), "\u2029".encode())


class LibrarySchema:
    """Where the library could take too long, our own validator stands in for it."""

    def __init__(self, text: str) -> None:
        import jsonschema_rs

        self._text, self._root = text, decode_json(text.encode())
        keywords: dict[str, Any] = {"multipleOf": _MultipleOf}
        self._library = jsonschema_rs.validator_for(
            self._root,
            offline=True,
            validate_formats=True,
            pattern_options=jsonschema_rs.RegexOptions(),
            keywords=keywords if "multipleOf" in text else None,
            mask=VALUE,
        )

    def mismatch(self, document: Any) -> str | None:
        """Where a document breaks the schema. One that lacks a value raises `Defect`."""
        import jsonschema_rs

        # To JSON Schema, text and numbers have every required key.
        if self._root.get("required") and "type" not in self._root and type(document) is not dict:
            raise Defect(f"missing input: the document (it is {KINDS[type(document)]}, not an object)")
        if self._own and self._is_costly(document):
            try:
                return self._own.mismatch(_unbounded(), document)
            except Spent as error:
                raise Unsupported(f"scoring version 1 did not bound the cost of a schema, and {error}") from None
        try:
            self._library.validate(document)
        except jsonschema_rs.ValidationError as error:
            return _describe(error)
        return None

    def is_in_doubt(self, document: Any, *, only_the_kind: bool) -> bool:
        """Whether another release might not agree that the document matches, or on `only_the_kind` of its fault."""
        if self._own and self._is_costly(document):
            return True
        has_dot = any(_ANY_CHARACTER.search(pattern) for pattern in patterns_in(self._root))
        if has_dot and any(map(encode_json(document).__contains__, _LINE_ENDS)):
            return True
        if only_the_kind and len({error.kind.name in _MISSING for error in self._library.iter_errors(document)}) > 1:
            return True
        with suppress(Spent):
            if self._own:
                return (self._own.check(_unbounded(), document) is None) != self._library.is_valid(document)
        return False

    @cached_property
    def _own(self) -> Validator | None:
        try:
            return Validator(self._root, compile_pattern, strict=False)
        except (Invalid, LookupError, TypeError, AttributeError):
            # The library takes more than we do: other documents' parts, and anything under a keyword that it ignores.
            return None

    def _is_costly(self, document: Any) -> bool:
        if not any(word in self._text for word in ("Ref", "$ref", "uniqueItems", "unevaluated")):
            return False
        height, longest, level = 0, 0, [document]
        while level := [value for value in level if type(value) in (list, dict)]:
            longest = max(longest, *(len(value) * (type(value) is list) for value in level))
            height, level = height + 1, [c for v in level for c in (v.values() if type(v) is dict else v)]
        if "uniqueItems" in self._text and longest > _LONGEST_UNIQUE_LIST:
            return True
        return _visits(Structure(self._root), height) > _MOST_VISITS


library_schema = lru_cache(maxsize=256)(LibrarySchema)


def mismatch_by_library(text: str, scope: Scope, document: Any, root: str) -> str | None:
    """Apply a stored schema, which another release of the library may have accepted where this one does not."""
    try:
        schema = library_schema(text)
    except ValueError:
        raise rested_on({LIBRARY}) from None
    return schema.mismatch(document)


def _unbounded() -> Scope:
    """Steps that version 1 did not count, so that they leave the run's own alone."""
    return Scope(Rulebook(CURRENT, {}, {}), None, RUN_STEPS)


def _visits(structure: Structure, height: int) -> int:
    """At most how many schemas a validator that remembers nothing applies along one path into a document."""
    here: dict[int, int] = {}

    def count(schema: Schema) -> int:
        if id(schema) not in here:
            named = [below.get(id(child), 0) for child in children(schema, "properties")]
            fields, items = (
                sum(below.get(id(child), 0) for child in children(schema, *keys)) for keys in (OF_FIELDS[1:], OF_ITEMS)
            )
            visits = 1 + max(items, fields + max(named, default=0)) + sum(map(count, structure.in_place(schema)))
            here[id(schema)] = min(visits * (1 + any("unevaluated" in key for key in schema)), _MOST_VISITS + 1)
        return here[id(schema)]

    for _ in range(height + 1):
        below, here = here, {}
        for part in structure.parts:
            count(part)
    return here[id(structure.root)]


class _MultipleOf:
    """Stands in for the library's keyword, which takes 1.00000000000000000001 for a multiple of 1."""

    def __init__(self, parent_schema: Any, value: Any, schema_path: Any) -> None:
        self.step = Decimal(str(value))

    def validate(self, instance: Any) -> None:
        if type(instance) in (int, float, Decimal) and Fraction(str(instance)) % Fraction(self.step):
            raise ValueError(f"{VALUE} is not a multiple of {self.step}")


def _describe(error: Any) -> str:
    path = reduce(join_path, error.instance_path, "")
    if error.kind.name == "required":
        raise Defect(f"missing input: {join_path(path, error.kind.property)}")
    path = clip(path, 200) or "the document"
    value = Decimal(repr(error.instance)) if type(error.instance) is float else error.instance
    complaint = complaint_of(error).replace(VALUE, show(value, 40))
    if error.kind.name == "type":
        raise Defect(f"missing input: {path} ({complaint})")
    return f"{path}: {complaint}"


def complaint_of(error: ValueError) -> str:
    """The first line of the library's message."""
    return clip(str(getattr(error, "message", error)).partition("\n")[0], 300)
