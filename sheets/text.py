"""Text functions whose answers are fixed, whichever Unicode tables this Python has.

Whatever can move an outcome uses these in place of `str.lower`, `strip`, `split`, `isprintable`, `\\w` and `\\d`.
"""

import re
import unicodedata
from collections.abc import Callable

SPACES = (
    " \t\n\v\f\r\x1c\x1d\x1e\x1f\x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u2028\u2029\u202f\u205f\u3000"
)
LETTERS = (
    r"A-Za-z_\xaa\xb2\xb3\xb5\xb9\xba\xc0-\xd6\xd8-\xf6\xf8-\u167f\u1681-\u1fff\u2070-\u209f\u2100-\u218f\u2c00-\u2dff"
    r"\u3005-\u3007\u3040-\ud7ff\uf900-\ufdff\ufe70-\ufefc\uff10-\uff19\uff21-\uff3a\uff41-\uff5a\uff66-\uffdc"
    r"\U00010000-\U0001efff\U00020000-\U0003ffff"
)
"""What a name may start with, as the inside of a pattern's brackets: the blocks that hold scripts, and `_`."""

# The stretches of Unicode 14 that have case. They hold no vacant code point, and Unicode never changes a case pair.
_CASED = re.compile(
    "["
    r"\u0000-\u0376\u037f\u0386-\u038a\u038c\u038e-\u03a1\u03a3-\u052e\u0531-\u0556\u0587\u10a0-\u10c5\u10c7\u10cd"
    r"\u13a0-\u13f5\u13f8-\u13fd\u1c80-\u1c88\u1c90-\u1cba\u1cbd-\u1cbf\u1e00-\u1f0f\u1f18-\u1f1d\u1f28-\u1f3f"
    r"\u1f48-\u1f4d\u1f50-\u1f56\u1f59\u1f5b\u1f5d\u1f5f-\u1f6f\u1f80-\u1fb4\u1fb6-\u1fc4\u1fc6-\u1fd3\u1fd6-\u1fdb"
    r"\u1fe2-\u1fec\u1ff2-\u1ff4\u1ff6-\u1ffc\u2126-\u2183\u24b6-\u24cf\u2c00-\u2cf2\ua640-\ua69a\ua722-\ua7c9\ua7d0"
    r"\ua7d6-\ua7d8\ua7f5\uab70-\uabbf\ufb00-\ufb06\ufb13-\ufb17\uff21-\uff3a\U00010400-\U00010427"
    r"\U000104b0-\U000104d3\U00010570-\U0001057a\U0001057c-\U0001058a\U0001058c-\U00010592\U00010594-\U00010595"
    r"\U00010c80-\U00010cb2\U000118a0-\U000118bf\U00016e40-\U00016e5f\U0001e900-\U0001e921"
    "]+"
)
_VISIBLE = re.compile(
    r"[^\x00-\x20\x7f-\xa0\xad\u034f\u0600-\u0605\u061c\u115f\u1160\u1680\u17b4\u17b5\u180b-\u180f\u2000-\u200f"
    r"\u2028-\u202f\u205f-\u206f\u2800\u3000\u3164\ud800-\uf8ff\ufdd0-\ufdef\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffb"
    r"\ufffe\uffff\U00013430-\U0001343f\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U00040000-\U0010ffff]"
)
_WORD = re.compile(f"[^{SPACES}]+")
_PIECE = 65_536
_PICTOGRAPHS = range(0x1F000, 0x1FB00)
_GAINED_A_CAPITAL = "\u019b\u0264"


def lower(text: str) -> str:
    """Lower case, as Unicode 14 has it."""
    return text.lower() if text.isascii() else _by_stretch(text, str.lower)


def fold(text: str) -> str:
    """Text without its case, for comparing names."""
    return text.lower() if text.isascii() else _by_stretch(text, str.casefold)


def strip(text: str) -> str:
    """Text without white space at either end."""
    return text.strip(SPACES)


def words(text: str) -> list[str]:
    """The parts between white space."""
    return _WORD.findall(text)


def is_visible(text: str) -> bool:
    """Whether any character leaves a mark: it is not a space, a control, a filler or private."""
    return "!" <= text < "\x7f" or _VISIBLE.search(text) is not None  # Most texts start with visible ASCII.


def is_recent(character: str) -> bool:
    """Whether two Pythons may disagree about a character. Each keeps the tables of Unicode 3.2, which lack it."""
    return unicodedata.ucd_3_2_0.category(character) == "Cn" or character in _GAINED_A_CAPITAL


def has_recent_letter(text: str) -> bool:
    """Whether two Pythons may disagree about which of these characters are letters, or about their case."""
    return not text.isascii() and any(
        is_recent(character) and (character.isalnum() or unicodedata.category(character) == "Cn")
        for character in set(text)
        if ord(character) not in _PICTOGRAPHS
    )


def _by_stretch(text: str, change: Callable[[str], str]) -> str:
    # In pieces, since a substitution holds every match at once.
    pieces = (text[at : at + _PIECE] for at in range(0, len(text), _PIECE))
    return "".join(_CASED.sub(lambda found: change(found[0]), piece) for piece in pieces)
