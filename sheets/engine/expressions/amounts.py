"""Amounts as people write them, such as "$1,234.50", "1.234,50" or "(45.10)"."""

import re

from sheets.text import SPACES, strip

LONGEST = 500
_AMOUNT = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+−]?)[$€£¥]?[{SPACES}]?(?P<inner>[-−]?)(?P<digits>[0-9.,][0-9.,'’ \xa0\u202f]*?)"
    rf"(?P<power>[eE][-+]?[0-9]+)?(?:[{SPACES}]?[$€£¥])?(?(open)\))"
)
_SPELLINGS = {
    point: re.compile(rf"(?P<whole>[0-9]*|[1-9][0-9]{{0,2}}(?:{groups}))(?:[{point}](?P<part>[0-9]+))?")
    for point, groups in (
        (".", r"(?:,[0-9]{3})+|(?:['’ \xa0\u202f][0-9]{3})+|(?<![0-9]{3})(?:,[0-9]{2})+,[0-9]{3}"),
        (",", r"(?:\.[0-9]{3})+|(?:['’ \xa0\u202f][0-9]{3})+"),
    )
}
_NOT_DIGITS = re.compile("[^0-9]")


def readings(text: str) -> dict[str, str]:
    """The plain numeral under each decimal mark that fits: "1,234" is 1234 to some people and 1.234 to others."""
    found = _AMOUNT.fullmatch(strip(text)) if len(text) <= LONGEST else None
    if not found or len(signs := (found["open"] or "") + found["sign"] + found["inner"]) > 1:
        return {}
    sign, power = "-" * (signs not in "+"), found["power"] or ""
    return {
        point: f"{sign}{_NOT_DIGITS.sub('', spelled['whole']) or '0'}.{spelled['part'] or ''}{power}"
        for point, spelling in _SPELLINGS.items()
        if (spelled := spelling.fullmatch(found["digits"]))
    }
