"""One name under its different spellings: `Net Income`, `net_income`, or `NI` in `Net Income (NI)`."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache

from sheets.engine.expressions.printing import join_path
from sheets.engine.expressions.syntax import KEYWORDS, NAME
from sheets.text import LETTERS, fold, strip

STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
# These take long to compile, and most commands never need them.
_WORD = f"[{LETTERS}0-9]+"
_NAME = f"{NAME.pattern}(?:(?<=s)['’]|['’]s)?"
_PHRASE = rf"(?<![{LETTERS}0-9.])({_NAME}(?: {_NAME}){{0,11}})(?![{LETTERS}0-9(])|{STRING}"
_RESULT = rf" *([{LETTERS}][{LETTERS}0-9 ()'’-]{{0,200}})=(?!=)"
_BRACKETED = re.compile(r"([^()]+)\(([^()]+)\) *")
_ABBREVIATION = re.compile("[A-Z][A-Za-z0-9&/]{0,9}[A-Z][A-Za-z0-9]{0,3}")


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """What is left of a name without its letter case, spaces and punctuation."""
    return "".join(re.findall(_WORD, fold(name))).replace("_", "")


def by_plain_name(names: Iterable[str]) -> dict[str, list[str]]:
    """The names that each plain name may mean."""
    found = defaultdict(list)
    for name in names:
        if len(name) <= 200:
            found[plain(name)].append(name)
    return dict(found)


def other_names(name: str) -> tuple[str, ...]:
    """Both halves of `Net Operating Income (NOI)`. Brackets that only qualify, as in `NOI (stressed)`, give none."""
    if found := _BRACKETED.fullmatch(name):
        halves = strip(found[1]), strip(found[2])
        for short, long in (halves, halves[::-1]):
            initials = "".join(word[0] for word in re.findall(_WORD, fold(long).replace("_", " ")))
            if _ABBREVIATION.fullmatch(short) and initials[1:] and _abbreviates(plain(short), initials):
                return halves
    return ()


def split_result(formula: str) -> tuple[str, str]:
    """The two sides of `name = formula`. The first is empty if there is no such name."""
    found = re.match(_RESULT, formula)
    return (strip(found[1]), formula[found.end() :]) if found else ("", formula)


def rewrite_phrases(formula: str, rewrite: Callable[[str], str | None]) -> str:
    """A formula with each run of words replaced or, failing that, each word of it."""

    def replace(found: re.Match[str]) -> str:
        if not found[1]:
            return found[0]
        words = found[1].split(" ")
        whole = rewrite(found[1]) if words[1:] else None
        return whole or " ".join(word if word in KEYWORDS else rewrite(word) or word for word in words)

    return re.sub(_PHRASE, replace, formula)


def respell(formula: str, inputs: Iterable[str]) -> str:
    """A submitter's formula with each name spelled as its one input is."""
    known = by_plain_name(inputs)

    def as_input(phrase: str) -> str | None:
        keys = known.get(plain(phrase), [])
        return join_path("", keys[0]) if len(keys) == 1 else None

    return rewrite_phrases(split_result(formula)[1], as_input)


def _abbreviates(short: str, initials: str) -> bool:
    remaining = iter(initials)
    return short[:2] == initials[:2] or all(letter in remaining for letter in short)
