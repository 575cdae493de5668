"""XML as objects. The root element is the document, and attributes and child elements are its fields."""

import re
from collections import defaultdict
from functools import lru_cache
from typing import Any

from sheets.decoding import VALUES, parse_number
from sheets.errors import TooLarge
from sheets.readers.markup import local_name, stream
from sheets.text import strip
from sheets.watching import charge

ROOT_KEY, TEXT_KEY = "_root", "_text"
_NUMERAL = re.compile(r"-?(?:0|[1-9][0-9]{0,39})(\.[0-9]{1,40})?([eE][-+][0-9]{1,2})?")
_TRUTHS = {"true": True, "false": False}
_NIL = "http://www.w3.org/2001/XMLSchema-instance nil"
_STEPS_OF_A_VALUE = 20


def read(data: bytes) -> dict[str, Any]:
    """The root element's fields."""
    builder = _Builder()
    stream(data, builder.start, builder.end, builder.text, names_a_dtd=True)
    _type_alike([builder.root])
    return builder.root


class _Builder:
    def __init__(self) -> None:
        self.root: dict[str, Any] = {}
        self._open: list[tuple[dict[str, str], dict[str, list[Any]], list[str]]] = []
        self._values = 0

    def start(self, _tag: str, attributes: dict[str, str], line: int) -> None:
        charge(_STEPS_OF_A_VALUE * (1 + len(attributes)))
        self._count(1 + len(attributes), f"line {line}")
        self._open.append((attributes, {}, []))

    def text(self, piece: str) -> None:
        self._open[-1][2].append(piece)

    def end(self, tag: str) -> None:
        attributes, children, pieces = self._open.pop()
        text, fields = strip("".join(pieces)), dict[str, Any]()
        for name, found in children.items():
            fields[name] = _one_or_many([value for value, _ in found])
        # An element with text is that text, so its attributes stand beside it.
        for name, found in children.items():
            for key in dict.fromkeys(key for _, beside in found for key in beside):
                self._count(len(found) - 1, name)
                _add(fields, f"{name}_{_key(key)}", _one_or_many([beside.get(key) for _, beside in found]))
        is_leaf = bool(self._open and not children and (text or not attributes or _NIL in attributes))
        if not is_leaf:
            for key, value in attributes.items():
                _add(fields, _key(key), value)
            if text:
                _add(fields, TEXT_KEY, text)
        if self._open:
            entry = (None if _NIL in attributes and not text else text, attributes) if is_leaf else (fields, {})
            self._open[-1][1].setdefault(_key(tag), []).append(entry)
        else:
            self.root = fields | {ROOT_KEY: local_name(tag)}

    def _count(self, values: int, where: str) -> None:
        self._values += values
        if self._values > VALUES:
            raise TooLarge(f"the XML holds more than the limit of {VALUES:,} values", where)


@lru_cache(maxsize=1024)
def _key(tag: str) -> str:
    return local_name(tag).replace("-", "_").replace(".", "_")


def _one_or_many(values: list[Any]) -> Any:
    return values if values[1:] else values[0]


def _add(fields: dict[str, Any], key: str, value: Any) -> None:
    while key in fields:
        key = f"@{key}"
    fields[key] = value


def _type_alike(objects: list[dict[str, Any]]) -> None:
    """Texts at one place become numbers, or true and false, only if they all do: version 1.2 may stand beside 1.2.3."""
    slots: defaultdict[str, list[tuple[Any, Any]]] = defaultdict(list)
    for fields in objects:
        for key, value in fields.items():
            slots[key] += [(value, index) for index in range(len(value))] if type(value) is list else [(fields, key)]
    for found in slots.values():
        charge(len(found))
        texts = [(holder, at) for holder, at in found if type(holder[at]) is str and holder[at]]
        if all(_NUMERAL.fullmatch(holder[at]) for holder, at in texts):
            for holder, at in texts:
                holder[at] = int(holder[at]) if holder[at].lstrip("-").isdigit() else parse_number(holder[at])
        elif all(holder[at] in _TRUTHS for holder, at in texts):
            for holder, at in texts:
                holder[at] = _TRUTHS[holder[at]]
        if inner := [holder[at] for holder, at in found if type(holder[at]) is dict]:
            _type_alike(inner)
