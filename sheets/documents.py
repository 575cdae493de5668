"""YAML as JSON values.

YAML gives only what JSON could: `on`, `010` and dates stay text, and numbers keep every digit.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from sheets import limits
from sheets.decoding import parse_number
from sheets.errors import Invalid, TooLarge, Unreadable, quoted
from sheets.watching import charge

ALIASED_SIZE = 2_000_000
YAML_BYTES = 8 * 1024 * 1024
YAML_VALUES = 500_000
_STEPS_OF_A_VALUE = 500

_JSON_START = re.compile(rb"(\xef\xbb\xbf)?\s*[{\[]")
_NUMBER = re.compile(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|nan)", re.IGNORECASE)
_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_PLAIN_TAGS = (None, "!", "tag:yaml.org,2002:str", "tag:yaml.org,2002:seq", "tag:yaml.org,2002:map")


def looks_like_json(data: bytes) -> bool:
    """Whether the bytes open a JSON object or array."""
    return _JSON_START.match(data) is not None


def check_not_empty(data: bytes) -> None:
    """Raise if a file holds nothing but space."""
    if not data.removeprefix(BOM_UTF8).strip():
        raise Unreadable("the file is empty")


def read_yaml(data: bytes, *, bounded: bool = True) -> Any:
    """Decode a sheet or a file of settings to the values that `decode_json` gives, within the same limits."""
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        return build_yaml(data, YAML(typ="safe", pure=True).parse, _STEPS_OF_A_VALUE, bounded=bounded)
    except YAMLError as error:
        raise not_yaml(error, data) from None
    except (AssertionError, OverflowError, ValueError):
        # ruamel.yaml lets these escape for a %YAML version or an escape sequence that is out of range.
        raise Unreadable("not valid YAML: a directive or an escape sequence is out of range") from None


def build_yaml(data: bytes, parse: Callable[[bytes], Iterator[Any]], steps: int, *, bounded: bool = True) -> Any:
    """The one document among a parser's events. Each value counts as so many steps."""
    if bounded and len(data) > YAML_BYTES:
        raise TooLarge(f"the YAML is past the limit of {YAML_BYTES >> 20} MB; give it as JSON")
    return _Builder(parse(data), YAML_VALUES if bounded else len(data) + 1, steps).document()


def not_yaml(error: Any, data: bytes) -> Unreadable:
    """A parser's complaint, with its line if it has one."""
    if not hasattr(error, "problem_mark"):
        return Unreadable("not valid YAML: it is not UTF-8 text, or it holds a control character")
    mark, lines = error.problem_mark or error.context_mark, data.splitlines()
    line = min(mark.line + 1, len(lines))
    found = lines[line - 1].decode(errors="replace")[mark.column : mark.column + 1]
    cause = str(error.problem or error.context).replace("found character that", f"found character {found!r} that")
    return Unreadable(f"not valid YAML at line {line}: {cause[:200]}")


class _Built(NamedTuple):
    value: Any
    size: int
    height: int


class _Builder:
    """Builds values from parser events, so that no tag constructs anything and aliases can be counted."""

    def __init__(self, events: Iterator[Any], most: int, steps: int) -> None:
        self.events = events
        self.steps = steps
        self.left = most
        self.anchors: dict[str, _Built] = {}
        self.aliased = 0
        self.line = 1

    def document(self) -> Any:
        found = []
        for event in self.events:
            if _kind(event) == "DocumentStart":
                value = self.build(next(self.events), 0).value
                found += [] if value is None else [value]
                if len(found) > 1:
                    raise Unreadable(f"a second YAML document starts at line {event.start_mark.line + 1}; give one")
        return found[0] if found else None

    def refusal(self, cause: str) -> Unreadable:
        return Unreadable(f"not valid YAML at line {self.line}: {cause}")

    def build(self, event: Any, depth: int) -> _Built:
        kind, self.line = _kind(event), event.start_mark.line + 1
        charge(self.steps)
        self.left -= 1
        if self.left < 0:
            raise TooLarge(f"the YAML holds more than the limit of {YAML_VALUES:,} values; give it as JSON")
        if kind == "Alias":
            return self.alias(event.anchor, depth)
        if event.tag not in _PLAIN_TAGS:
            raise self.refusal(f"the tag {quoted(str(event.tag))} is not supported")
        if kind == "Scalar":
            built = _Built(self.scalar(event), len(event.value) + 1, 0)
        else:
            self.check_depth(depth + 1)
            built = self.sequence(depth + 1) if kind == "SequenceStart" else self.mapping(depth + 1)
        if event.anchor:
            self.anchors[event.anchor] = built
        return built

    def check_depth(self, depth: int) -> None:
        if depth > limits.NESTING:
            raise Invalid(f"nesting at line {self.line} is deeper than the limit of {limits.NESTING} levels")

    def alias(self, anchor: str, depth: int) -> _Built:
        if anchor not in self.anchors:
            raise self.refusal(f"the alias {quoted(anchor)} has no finished anchor before it")
        built = self.anchors[anchor]
        self.check_depth(depth + built.height)
        self.aliased += built.size
        if self.aliased > ALIASED_SIZE:
            raise Invalid(f"aliases at line {self.line} repeat more than the limit of {ALIASED_SIZE:,} characters")
        return built

    def text(self, event: Any) -> str:
        if event.value.isascii():
            return str(event.value)
        try:
            return str(event.value.encode("utf-16", "surrogatepass").decode("utf-16"))
        except UnicodeDecodeError:
            raise self.refusal("a string holds a lone surrogate") from None

    def scalar(self, event: Any) -> Any:
        text = event.value
        if event.style or event.tag:
            return self.text(event)
        if _NOT_FINITE.fullmatch(text):
            raise self.refusal("NaN and infinity are not numbers here")
        if not _NUMBER.fullmatch(text):
            return _WORDS.get(text, text)
        try:
            number = parse_number(text)
        except Invalid as error:
            raise Invalid(f"at line {self.line}, {error.cause}") from None
        return int(number) if text.lstrip("+-").isdigit() else number

    def until(self, end: str) -> Iterator[Any]:
        while _kind(event := next(self.events)) != end:
            yield event

    def sequence(self, depth: int) -> _Built:
        items = [self.build(event, depth) for event in self.until("SequenceEnd")]
        return _container([item.value for item in items], items)

    def mapping(self, depth: int) -> _Built:
        fields: dict[str, Any] = {}
        parts, merges = [], False
        for event in self.until("MappingEnd"):
            self.line = event.start_mark.line + 1
            if _kind(event) != "Scalar":
                raise self.refusal("a key must be plain text")
            key = self.text(event)
            if key in fields:
                raise self.refusal(f"the key {quoted(key)} is repeated")
            merges |= key == "<<" and not event.style
            parts += [_Built(key, len(key), 0), self.build(next(self.events), depth)]
            fields[key] = parts[-1].value
        if merges:
            merged = fields.pop("<<")
            for source in merged if type(merged) is list else [merged]:
                if type(source) is not dict:
                    raise self.refusal("only mappings can be merged with <<")
                fields.update({key: value for key, value in source.items() if key not in fields})
        return _container(fields, parts)


def _container(value: Any, parts: list[_Built]) -> _Built:
    return _Built(value, 1 + sum(part.size for part in parts), 1 + max((part.height for part in parts), default=0))


def _kind(event: Any) -> str:
    return type(event).__name__.removesuffix("Event")
