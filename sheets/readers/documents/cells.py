"""What the text of a cell stands for: a number, a date, true or false, or only itself."""

import re
from datetime import datetime
from decimal import Decimal
from typing import Any, NamedTuple
from unicodedata import ucd_3_2_0

from sheets.decoding import parse_number
from sheets.engine.expressions.amounts import readings
from sheets.engine.expressions.dates import as_date_value
from sheets.engine.expressions.values import EXACT
from sheets.errors import Invalid
from sheets.text import SPACES, lower

POINT, COMMA, DAY_FIRST, MONTH_FIRST = ".", ",", "day first", "month first"
_PLAIN = re.compile(r"-?(?:0|[1-9][0-9]{0,29})(\.[0-9]{1,30})?")
_CODE = re.compile(r"0[0-9]+|[0-9]+[eE][0-9]+|\+[0-9 ]{8,}")
_DIGIT = re.compile("[0-9]")
_CURRENCY = re.compile("[$€£¥]")
_TRUTHS = {"true": True, "false": False}
_NAMES = "january february march april may june july august september october november december"
_MONTHS = {word: n for n, name in enumerate(_NAMES.split(), 1) for word in (name, name[:3])} | {"sept": 9}
_TIME = (
    r"(?:,? (?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2}))?(?:[ \u202f]?(?P<half>[AaPp])[Mm])?)?"
)
_DATES = [
    re.compile(pattern + _TIME)
    for pattern in (
        r"(?P<year>[0-9]{4})(?P<mark>[-/.])(?P<month>[0-9]{1,2})(?P=mark)(?P<day>[0-9]{1,2})",
        r"(?P<day>[0-9]{1,2})\.(?P<month>[0-9]{1,2})\.(?P<year>[0-9]{4}|(?<=[0-9]{2}\.[0-9]{2}\.)[0-9]{2})",
        r"(?P<day>[0-9]{1,2})(?P<either>[-/])(?P<month>[0-9]{1,2})(?P=either)(?P<year>[0-9]{4}|[0-9]{2})",
        r"(?P<day>[0-9]{1,2})(?:st|nd|rd|th)?[- ](?P<month>[A-Za-z]{3,9})\.?,?[- ](?P<year>[0-9]{4}|[0-9]{2})",
        r"(?P<month>[A-Za-z]{3,9})\.? (?P<day>[0-9]{1,2})(?:st|nd|rd|th)?,? (?P<year>[0-9]{4})",
    )
]
_SHORT_YEARS = 50
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}


class Cell(NamedTuple):
    """`meanings` has the value under each convention that fits. With none, `value` holds whatever the convention."""

    kind: str
    value: Any
    meanings: dict[str, Any] | None = None
    currency: str = ""


def read_cell(raw: Any) -> Cell:
    """A workbook's own numbers and truths need no reading."""
    if type(raw) is not str:
        return Cell("truth" if type(raw) is bool else "number", raw)
    if not raw.isascii() and (narrow := raw.translate(_FULL_WIDTH)) != raw:
        cell = read_cell(narrow)
        return cell._replace(value=raw) if cell.kind in ("text", "code") else cell
    if plain := _PLAIN.fullmatch(raw):
        if not plain[1]:
            return Cell("number", int(raw))
        if len(plain[1]) != 4:
            return Cell("number", None, {POINT: Decimal(raw)})
    if not _DIGIT.search(raw):
        truth = _TRUTHS.get(lower(raw[:6]))
        return Cell("text", raw) if truth is None else Cell("truth", truth)
    if as_date_value(raw):
        return Cell("date", _plain_moment(raw))
    return _number(raw) or _date(raw) or Cell("code", raw)


def as_typed(text: str) -> str:
    """Text without the differences that nobody sees: no-break spaces, and accents that are stored apart."""
    return text if text.isascii() else ucd_3_2_0.normalize("NFC", text).replace("\xa0", " ")


def _plain_moment(text: str) -> str:
    return f"{text[:10]}T{text[11:]}".removesuffix("T00:00:00").removesuffix("T00:00").removesuffix("T")


def _number(raw: str) -> Cell | None:
    if _CODE.fullmatch(raw):
        return None
    text = raw.removesuffix("%").rstrip(SPACES)
    text = f"-{text[:-1]}" if text.endswith("-") else re.sub(r"^([$€£¥]) *\(", r"(\1", text)
    try:
        found = {point: parse_number(numeral) for point, numeral in readings(text).items()}
    except Invalid:
        return None
    if not found:
        return None
    scale = -2 if raw.endswith("%") else 0
    meanings = {point: _whole_or_not(EXACT.scaleb(number, scale)) for point, number in found.items()}
    return _settled(Cell("number", None, meanings, sign[0] if (sign := _CURRENCY.search(raw)) else ""))


def _whole_or_not(number: Decimal) -> int | Decimal:
    return int(number) if number.as_tuple().exponent == 0 else number


def _date(raw: str) -> Cell | None:
    found = next(filter(None, (pattern.fullmatch(raw) for pattern in _DATES)), None)
    if not found:
        return None
    year, day = int(found["year"]), int(found["day"])
    month = int(found["month"]) if found["month"].isdigit() else _MONTHS.get(found["month"].lower(), 0)
    hour, minute, second = (int(found[part] or 0) for part in ("hour", "minute", "second"))
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"] in "Pp")
    either, short = "either" in found.groupdict(), len(found["year"]) == 2
    orders = {DAY_FIRST: (month, day), MONTH_FIRST: (day, month)} if either else {"": (month, day)}
    meanings = {}
    for order, (its_month, its_day) in orders.items():
        try:
            moment = datetime(year + 2000 * short, its_month, its_day, hour, minute, second)  # noqa: DTZ001
        except ValueError:
            continue
        meanings[order] = _plain_moment(moment.isoformat())
    if not meanings:
        return None
    if short and year >= _SHORT_YEARS:
        return Cell("date", None, {})
    return _settled(Cell("date", None, meanings)) if either else Cell("date", meanings[""])


def _settled(cell: Cell) -> Cell:
    """A cell that reads alike under both conventions is evidence for neither."""
    first, *others = (cell.meanings or {}).values()
    return cell._replace(value=first, meanings=None) if others == [first] else cell
