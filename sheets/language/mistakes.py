"""Every mistake in a draft, where the compiler stops at the first.

Each mistake is set aside and the draft is compiled again, so the words are the compiler's own.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from sheets.decoding import encode_json
from sheets.errors import Invalid, VerdictError
from sheets.language import schema
from sheets.language.examples import run_examples
from sheets.language.parsing import parse_sheet, read_fields

_ATTEMPTS = 60
_BYTES_COMPILED = 2 * 2**20
"""Over all the attempts, so a large sheet is told fewer mistakes at a time."""
_BYTES_LOCATED = 200_000
_OF_ANY_RULE = ("id", "label", "description", "tier", "weight", "category", "controls")
_STAND_INS = {"slug": "draft", "version": "0.0.0"}

_Path = tuple[str | int, ...]


class Mistake(NamedTuple):
    """A refusal, and the line of the source that it is about."""

    refusal: VerdictError
    line: int | None = None

    def __str__(self) -> str:
        return f"line {self.line}: {self.refusal}" if self.line else str(self.refusal)


def find_mistakes(source: bytes) -> list[Mistake]:
    """What would keep a sheet from registering, from the top down."""
    try:
        fields = read_fields(source)
    except VerdictError as refusal:
        return [Mistake(refusal)]
    refusals = list(_refusals(source, fields))
    tree = _tree(source) if refusals else None
    return sorted((Mistake(one, _line(tree, _path(one))) for one in refusals), key=lambda found: found.line or 0)


def _refusals(source: bytes, fields: dict[str, Any]) -> Iterator[VerdictError]:
    removed: list[_Path] = []
    for _ in range(max(1, min(_ATTEMPTS, _BYTES_COMPILED // len(source)))):
        try:
            examples = run_examples(parse_sheet(source))
        except VerdictError as refusal:
            path = _path(refusal)
            follows = any(_may_follow(path, earlier) for earlier in removed)
            if not follows:
                removed.append(path)
                yield refusal
            # An alias in YAML is one object in two places, and only one of them is to change.
            fields = read_fields(encode_json(fields), bounded=False)
            if not _set_aside(fields, path, whole_rule=follows):
                return
            source = encode_json(fields)
        else:
            # An example of a sheet that was changed would fail for what was taken out.
            yield from (Invalid(one.miss, one.field) for one in examples if one.miss and not removed)
            return


def _may_follow(path: _Path, removed: _Path) -> bool:
    """Whether a refusal may be no more than a complaint that the removed part is missing."""
    shorter = min(len(path), len(removed))
    return path[:shorter] == removed[:shorter] or path[:1] == ("examples",)


def _set_aside(fields: dict[str, Any], path: _Path, *, whole_rule: bool) -> bool:
    """Take out the part at fault, if the rest can be compiled without it. Every rule keeps its place, and its path."""
    with suppress(LookupError, TypeError):
        match path:
            case (str(key),) if key in _STAND_INS:
                fields[key] = _STAND_INS[key]
            case ("eval_spec", "rules", int(place), *inside):
                rules = fields["eval_spec"]["rules"]
                rules[place] = _lesser_rule(rules[place], None if whole_rule or not inside else inside[0], place)
            case ("approval" | "eval_spec" as section, str(key), *_) if key not in ("rules", "tables"):
                del fields[section][key]
            case (str(key), *_) if key != "eval_spec":
                del fields[key]
            case _:
                return False
        return True
    return False


def _lesser_rule(rule: Any, key: str | int | None, place: int) -> dict[str, Any]:
    """A rule without one key, or else without its test, or else without anything of its own."""
    rule = rule if type(rule) is dict else {}
    if key in rule and key not in schema.TESTS:
        return {name: value for name, value in rule.items() if name != key}
    untested = {name: rule[name] for name in _OF_ANY_RULE if name in rule} | {"checklist": True}
    return untested if untested != rule else {"id": f"stand-in {place}", "checklist": True}


def _path(refusal: VerdictError) -> _Path:
    steps = re.findall(r"\[([0-9]{1,9})\]|([^.\[]+)", refusal.field or "")
    return tuple(int(index) if index else key for index, key in steps)


def _tree(source: bytes) -> Any:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    with suppress(YAMLError):
        return YAML(typ="safe", pure=True).compose(source) if len(source) <= _BYTES_LOCATED else None
    return None


def _line(node: Any, path: _Path) -> int | None:
    """The line of the deepest part of the path that the source has."""
    line = None
    for step in path if node else ():
        if node.id == "mapping":
            found = [(key, value) for key, value in node.value if key.value == step]
        else:
            found = [(item, item) for index, item in enumerate(node.value) if node.id == "sequence" and index == step]
        if not found:
            break
        start, node = found[0]
        line = start.start_mark.line + 1
    return line
