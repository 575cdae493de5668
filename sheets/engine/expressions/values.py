"""The values that expressions work on, and exact arithmetic that ignores the thread's decimal context."""

import decimal
import json
import re
from collections.abc import Callable
from decimal import ROUND_HALF_EVEN, ROUND_HALF_UP, Context, Decimal
from typing import Any

Number = int | Decimal

LARGEST_EXPONENT = 100_000
KINDS = {
    int: "a number",
    Decimal: "a number",
    str: "text",
    bool: "true or false",
    list: "a list",
    dict: "an object",
    type(None): "null",
}
_NUMERAL = re.compile(r"-?(0|[1-9][0-9]{0,29})(\.[0-9]{1,30})?")


class Defect(Exception):
    """The document does not give a test what it needs, so the rule fails as a work defect."""


class Undecided(Exception):
    """Only a person can settle the test."""


def _context(digits: int, rounding: str) -> Context:
    traps: list[type[decimal.DecimalException]] = [
        decimal.DivisionByZero,
        decimal.InvalidOperation,
        decimal.Overflow,
        decimal.Underflow,
    ]
    return Context(digits, rounding, Emin=-9_999, Emax=9_999, capitals=1, clamp=0, flags=[], traps=traps)


WORKING = _context(50, ROUND_HALF_EVEN)
EXACT = _context(21_000, ROUND_HALF_UP)
settle = _context(40, ROUND_HALF_EVEN).plus
"""Round a computed value to the digits that are compared."""


def _divide(dividend: Number, divisor: Number) -> Decimal:
    if not divisor:
        raise ZeroDivisionError
    return WORKING.divide(dividend, divisor)


def _modulo(dividend: Number, divisor: Number) -> Decimal:
    if not divisor:
        raise ZeroDivisionError
    rest = WORKING.remainder(dividend, divisor)
    return WORKING.add(rest, divisor) if rest and (rest < 0) != (divisor < 0) else rest


def _power(base: Number, exponent: Number) -> Decimal:
    if not -LARGEST_EXPONENT <= exponent <= LARGEST_EXPONENT:
        raise Defect(f"an exponent is beyond the limit of ±{LARGEST_EXPONENT:,}")
    if not base and exponent < 0:
        raise ZeroDivisionError
    return WORKING.power(WORKING.plus(base), WORKING.plus(exponent))


OPERATORS: dict[str, Callable[[Number, Number], Decimal]] = {
    "+": WORKING.add,
    "-": WORKING.subtract,
    "*": WORKING.multiply,
    "/": _divide,
    "%": _modulo,
    "**": _power,
}


def rounded(number: Number, places: int) -> Decimal:
    """Round half away from zero."""
    return EXACT.quantize(number, Decimal((0, (1,), -places)))


def numeral(number: Number) -> str:
    """One spelling for each number, which is also how it reads as a key."""
    if type(number) is int and -(10**30) < number < 10**30:
        return str(number)
    plain = EXACT.normalize(number)
    return "0" if not plain else f"{plain:f}" if -30 < plain.adjusted() < 30 else EXACT.to_sci_string(plain)


def is_numeral(text: str) -> bool:
    """Whether a key spells a number plainly."""
    return _NUMERAL.fullmatch(text) is not None


def clip(text: str, length: int) -> str:
    """Text cut to a length, with a mark where it was cut."""
    return text if len(text) <= length else text[: length - 1] + "…"


def show_number(number: Number, places: int = 6) -> str:
    """A number for people. An ellipsis stands for further digits, which are cut and never rounded."""
    number = EXACT.normalize(number)
    if not number:
        return "0"
    if not -12 < number.adjusted() < 24:
        digits, _, exponent = f"{number:e}".partition("e")
        return f"{clip(digits, places + 4)}e{exponent}"
    whole, point, fraction = f"{number:,f}".partition(".")
    places += max(0, -number.adjusted() - 1)
    return whole + point + (fraction if len(fraction) <= places else fraction[:places] + "…")


def show(value: Any, places: int = 6) -> str:
    """Any value in a few words."""
    if type(value) is int or type(value) is Decimal:
        return show_number(value, places)
    if type(value) is list or type(value) is dict:
        noun = "item" if type(value) is list else "field"
        return f"{KINDS[type(value)]} of {len(value):,} {noun}{'' if len(value) == 1 else 's'}"
    return json.dumps(clip(value, 60) if type(value) is str else value, ensure_ascii=False)
