"""Whether a document has a section, and something in it."""

import re
from typing import Any

from sheets.engine.expressions.scope import Scope
from sheets.engine.expressions.spelling import plain
from sheets.model import Node
from sheets.text import fold, strip

_HEADING = re.compile(" {0,3}(#{1,6}) ")
_MARKS = re.compile(r"[\x00-/:-@\[-`{-\x7f]+")


def has_section(scope: Scope, node: Node, whole: Any, name: str) -> bool:
    """In an object, a filled field of that name in any spelling. In a text, the name, unless it heads nothing."""
    scope.spend(len(name))
    if type(whole) is dict:
        scope.spend(10 * len(whole))
        keys = (key for key in whole if key == name or (len(key) <= 200 and plain(key) == plain(name[:200]) != ""))
        return any(scope.is_filled(whole[key]) for key in keys)
    if type(whole) is not str:
        raise scope.missing(node.args[0], whole, "an object or text")
    scope.spend((len(whole) >> 2) + 20 * whole.count("\n"))
    wanted, lines = _words(name), [line for line in whole.split("\n") if strip(line)]
    found = [at for at, line in enumerate(lines) if wanted in _words(line)]
    headings = [at for at in found if _level(lines[at]) or _words(lines[at]) == wanted]
    return any(_heads_something(lines, at) for at in headings) if headings else bool(found)


def _words(text: str) -> str:
    return strip(_MARKS.sub(" ", fold(text))) or text


def _level(line: str) -> int:
    return len(found[1]) if (found := _HEADING.match(line)) else 0


def _heads_something(lines: list[str], at: int) -> bool:
    """Some text must follow before the next heading of the same rank."""
    rank = _level(lines[at]) or 6
    following = (level for level in map(_level, lines[at + 1 : at + 8]) if level <= rank)
    return next(following, rank) == 0
