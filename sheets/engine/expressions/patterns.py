"""Regular expressions, matched in linear time by the pinned schema library, and what matching costs."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from sheets.errors import Invalid, quoted

LARGEST = 10_000
"""The most states that a pattern may have once its repeats are written out."""
_STATES_OF_A_PROPERTY = 40
_PIECE = re.compile(r"\{([0-9]{1,9})(?:,([0-9]{0,9}))?\}|\\[pP]\{[^}]*\}|\\.|\[\^?\]?(?:\\.|[^\]\\])*\]?|.", re.DOTALL)


class Pattern(NamedTuple):
    """A compiled pattern. At worst each of its `states` is live at each character."""

    finds: Callable[[str], bool]
    states: int

    def steps(self, text: str) -> int:
        """What a search of this text costs."""
        return 5 + (len(text) * self.states >> 6)


@lru_cache(maxsize=128)
def compile_pattern(source: str) -> Pattern:
    """A pattern, or an `Invalid` that says why it is none."""
    import jsonschema_rs

    states = count_states(source)
    if states > LARGEST:
        raise Invalid(f"with its repeats written out, the pattern {quoted(source)} is past the limit of {LARGEST:,}")
    options = jsonschema_rs.RegexOptions(dfa_size_limit=128 * 1024)
    try:
        return Pattern(jsonschema_rs.validator_for({"pattern": source}, pattern_options=options).is_valid, states)
    except ValueError:
        raise Invalid(f"{quoted(source)} is not a pattern, or it has look-around or a back-reference") from None


def count_states(source: str) -> int:
    """About how many states a pattern has."""
    groups, last = [1], 0
    for piece in _PIECE.finditer(source[: 20 * LARGEST]):
        if piece[0] == "(":
            groups.append(0)
            continue
        if piece[1]:
            added = last * max(int(piece[1]) - 1, int(piece[2] or 0) - 1, 0)
            last += added
        elif piece[0] == ")" and len(groups) > 1:
            added = last = groups.pop()
        else:
            added = last = 1 + _STATES_OF_A_PROPERTY * (piece[0].count("\\p") + piece[0].count("\\P"))
        groups[-1] += added
        if groups[-1] > LARGEST:
            break
    return max(sum(groups), len(source) // 20)
