"""Schema tests: a JSON Schema over the document, with exact numbers, no fetching and linear-time patterns."""

from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache, reduce
from typing import Any

from sheets.decoding import decode_json
from sheets.engine.expressions.printing import join_path
from sheets.engine.expressions.values import KINDS, Defect, clip, show

Mismatch = Callable[[Any], str | None]

VALUE = "\ue000"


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
        mask=VALUE,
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
