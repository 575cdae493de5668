"""Which places of a document a sheet's rules read, and as what.

XML does not say whether an element that occurs once is a list, and a table does not say whether 1001 is a number
or a code. The sheet does, by what it does with them.
"""

from collections.abc import Iterator
from datetime import date, timedelta
from decimal import Decimal
from typing import Any, Literal, NamedTuple
from weakref import WeakKeyDictionary

from sheets.decoding import decode_json
from sheets.engine.expressions import signatures
from sheets.engine.expressions.dates import as_date_value
from sheets.engine.expressions.syntax import ITEM
from sheets.errors import Invalid
from sheets.model import Node, Rule, Sheet
from sheets.watching import charge

Place = tuple[str, ...]
"""The keys that lead to a value. Lists on the way add nothing."""
Want = Literal["value", "list", "size", "text", "date", "part"]
"""Of a `size`, only an object is made a list. A `part` is passed through, and not read whole."""

ANY_KEY = "*"
_Variables = dict[str, Place | None]
_WANTS: dict[str, Want] = {
    signatures.LIST: "list",
    signatures.NUMBERS: "list",
    signatures.TEXT: "text",
    signatures.DATE: "date",
}
_SCHEMA_WANTS: dict[str, Want] = {"array": "list", "string": "text", "date": "date"}
_OF_AN_AMOUNT = frozenset("%$€£¥,")
_SERIALS = range(20_000, 80_000)
_SERIAL_EPOCH = date(1899, 12, 30)


class Use(NamedTuple):
    """A place that a rule reads."""

    place: Place
    want: Want

    def reaches(self, place: Place) -> bool:
        """Whether the rule reads at, within or around this place."""
        agree = all(mine in (key, ANY_KEY) for mine, key in zip(self.place, place, strict=False))
        return agree and (len(self.place) >= len(place) or self.want != "part")


_uses: WeakKeyDictionary[Sheet, list[Use]] = WeakKeyDictionary()


def uses_of(sheet: Sheet) -> list[Use]:
    """Every use, in a fixed order."""
    if sheet not in _uses:
        found = {use for rule in sheet.rules for use in _of_rule(rule)}
        _uses[sheet] = sorted(found)
    return _uses[sheet]


def fit(value: Any, uses: list[Use], *, is_xml: bool) -> None:
    """Change a document's values into what its rules take them for, where the format leaves that open."""
    lists = {use.place for use in uses if use.want in ("list", "size")}
    wants = ("list", "size", "text") if is_xml else ("date", "text")
    for place, want in sorted(uses, key=lambda use: (len(use.place), use.want)):
        if is_xml:
            _check_single(value, place, 0, lists)
        if place and want in wants:
            _fit(value, place, want, is_xml)


def from_serial(number: Any) -> Any:
    """The date that a spreadsheet shows as this number once its format is lost. Any other value stays."""
    return (_SERIAL_EPOCH + timedelta(number)).isoformat() if type(number) is int and number in _SERIALS else number


def _fit(value: Any, place: Place, want: Want, is_xml: bool) -> Any:
    if type(value) is list:
        charge(len(value))
        if place or want in ("text", "date"):
            value[:] = [_fit(item, place, want, is_xml) for item in value]
        return value
    if place:
        for key in (value if place[0] == ANY_KEY else value.keys() & place[:1]) if type(value) is dict else ():
            value[key] = _fit(value[key], place[1:], want, is_xml)
        return value
    if want == "date":
        return from_serial(value)
    if want == "text" and type(value) in (int, Decimal):
        return f"{Decimal(value):f}"
    if want == "text" and type(value) is bool and is_xml:
        return str(value).lower()
    return [value] if want == "list" or (want == "size" and type(value) is dict) else value


def _check_single(value: Any, place: Place, depth: int, lists: set[Place]) -> None:
    """A path through a repeated element leads nowhere, which `has` would take for absence."""
    if depth == len(place) or place[depth] == ANY_KEY:
        return
    if type(value) is list and place[:depth] not in lists:
        raise Invalid(f"occurs {len(value):,} times, but the sheet reads it as one", ".".join(place[:depth])[:200])
    items = value if type(value) is list else [value]
    charge(len(items))
    for item in items:
        if type(item) is dict and place[depth] in item:
            _check_single(item[place[depth]], place, depth + 1, lists)


def _of_rule(rule: Rule) -> Iterator[Use]:
    item = _place(rule.each, {}) if rule.each else ()
    for tree in rule.trees:
        yield from _of_tree(tree, "list" if tree is rule.each else "value", {ITEM.text: item})
    if rule.math and not rule.math.claim:
        yield Use(("calculations",), "list")
    if rule.schema and item is not None:
        charge(len(rule.schema))
        schema = decode_json(rule.schema.encode())
        yield from _of_schema(schema, item, schema, set())


def _place(node: Node, variables: _Variables) -> Place | None:
    if node.op == "path" and (start := _place(node.args[0], variables)) is not None:
        return (*start, *(key.text if key.op == "string" else ANY_KEY for key in node.args[1:] if not _is_index(key)))
    if node.op == "flatten":
        return _place(node.args[0], variables)
    if node.op == "for":
        return _place(node.args[0], variables | {node.text: _place(node.args[1], variables)})
    return () if node.op == "doc" else variables.get(node.text) if node.op == "item" else None


def _is_index(key: Node) -> bool:
    return key.op in ("number", "negate", "arithmetic")


def _of_tree(node: Node, want: Want, variables: _Variables) -> Iterator[Use]:
    charge(20)
    if node.op == "for":
        element, source, condition = node.args
        inner = variables | {node.text: _place(source, variables)}
        yield from _of_tree(source, "list", variables)
        yield from _of_tree(element, "value", inner)
        yield from _of_tree(condition, "value", inner)
        return
    if node.op in ("path", "doc", "item") and (place := _place(node, variables)) is not None:
        yield Use(place, want)
    for index, arg in enumerate(node.args):
        listed = _place(Node("path", "", node.args[:index]), variables) if node.op == "path" and index else None
        if listed is not None and _is_index(arg):
            yield Use(listed, "list")
        yield from _of_tree(arg, _wanted_of(node, index), variables)


def _wanted_of(node: Node, index: int) -> Want:
    """What an operation takes one of its operands for."""
    if node.op == "path":
        return "value" if index else "part"
    if node.op == "compare":
        literals = (part for arg in node.args for part in (arg.args if arg.op == "list" else (arg,)))
        texts = [part.text for part in literals if part.op == "string" and _OF_AN_AMOUNT.isdisjoint(part.text)]
        return "date" if any(map(as_date_value, texts)) else "text" if texts else "value"
    if node.op != "call":
        return "value"
    if node.text in ("min", "max") and len(node.args) == 1:
        return "list"
    return "size" if node.text == "len" else _WANTS.get(signatures.FUNCTIONS[node.text].kind_of(index), "value")


def _of_schema(schema: Any, place: Place, root: Any, followed: set[str]) -> Iterator[Use]:
    charge(20)
    if type(schema) is list:
        for part in schema:
            yield from _of_schema(part, place, root, followed)
    if type(schema) is not dict:
        return
    kind = "array" if schema.keys() & {"items", "minItems", "contains"} else str(schema.get("type"))
    kind = "date" if kind == "string" and schema.get("format") == "date" else kind
    yield Use(place, _SCHEMA_WANTS.get(kind, "part"))
    yield from (Use((*place, key), "part") for key in schema.get("required", ()))
    for key, part in schema.get("properties", {}).items():
        yield from _of_schema(part, (*place, key), root, followed)
    for keyword in ("items", "contains", "allOf", "anyOf", "oneOf", "if", "then", "else", "not"):
        yield from _of_schema(schema.get(keyword), place, root, followed)
    # Each definition is followed once, since references can multiply without end.
    if (reference := schema.get("$ref", "")).count("/") == 2 and reference not in followed:
        followed.add(reference)
        _, group, name = reference.split("/")
        if type(root.get(group)) is dict:
            yield from _of_schema(root[group].get(name), place, root, followed)
