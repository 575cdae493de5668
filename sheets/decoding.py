"""The one decoder for untrusted JSON.

Whole numbers become `int` and all others `Decimal`, never `float`. A repeated key, NaN, a lone surrogate, deep
nesting and an oversized number are refused, since two readers could take each of them differently.
"""

import json
import re
from codecs import BOM_UTF8
from collections import Counter
from decimal import Decimal, InvalidOperation
from functools import lru_cache
from typing import Any, TypeVar

import msgspec

from sheets import limits
from sheets.errors import Invalid, TooLarge, Unreadable, quoted
from sheets.watching import charge

T = TypeVar("T")

VALUES = 4_000_000
"""How many values one text may hold. Decoded, each takes up to 200 bytes."""

_NUMBER_LIMIT = (
    f"a number may have {limits.NUMBER_DIGITS} digits and an exponent within ±{limits.NUMBER_EXPONENT}, no more"
)
_NESTING_LIMIT = f"nesting is deeper than the limit of {limits.NESTING} levels"
_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_ALL_BUT_MARKS = bytes(byte for byte in range(256) if byte not in b"{[:")
_ALL_BUT_SEPARATORS = bytes(byte for byte in range(256) if byte not in b'{[,"')
_PIECE = 1 << 20
_LONE_SURROGATE = re.compile(rb"\\ud[89ab]..(?!\\ud[c-f])", re.IGNORECASE)
_ESCAPED_COLON = re.compile(rb"\\u003[aA]")


def parse_number(text: str) -> Decimal:
    """The exact value of a numeral, if it is within the limits."""
    try:
        number = Decimal(text)
    except InvalidOperation:
        raise Invalid(_NUMBER_LIMIT) from None
    too_long = len(text) > limits.NUMBER_DIGITS and len(number.as_tuple().digits) > limits.NUMBER_DIGITS
    if too_long or abs(number.adjusted()) > limits.NUMBER_EXPONENT:
        raise Invalid(_NUMBER_LIMIT)
    return number


_decode = msgspec.json.Decoder(float_hook=parse_number).decode
_decode_sharing = msgspec.json.Decoder(float_hook=lru_cache(maxsize=1 << 16)(parse_number)).decode
encode_json = msgspec.json.Encoder(decimal_format="number").encode
"""Encode what `decode_json` returned, keeping every digit."""


def decode_json(data: bytes, *, bounded: bool = True) -> Any:
    """Decode one JSON value strictly. A leading byte-order mark is ignored.

    Only what was stored before there was a limit on values may be decoded without it.
    """
    data = data.removeprefix(BOM_UTF8)
    charge(len(data) >> 4)
    crowded = len(data) > VALUES and _count_values(data) > VALUES
    if crowded and bounded:
        raise TooLarge(f"the JSON holds more than the limit of {VALUES:,} values")
    decode = _decode_sharing if crowded else _decode
    try:
        value = decode(data)
    except RecursionError:
        raise Invalid(_NESTING_LIMIT) from None
    except msgspec.ValidationError:
        raise Invalid(_NUMBER_LIMIT) from None
    except msgspec.DecodeError as error:
        raise Unreadable(_describe_malformed(data, str(error))) from None
    except UnicodeDecodeError:
        raise Unreadable("the JSON is not UTF-8 text") from None
    marks = data.translate(None, _ALL_BUT_MARKS)
    colons = marks.count(b":")
    if len(marks) - colons > limits.NESTING:
        _check_nesting(value)
    # A dropped duplicate takes its colon with it, so equal counts prove that there was none, unless an escape
    # spelled a colon. The slow parser runs only to settle a doubt and to name the key.
    in_doubt = colons != encode_json(value).count(b":") or (b"\\" in data and _ESCAPED_COLON.search(data))
    if not in_doubt and not _has_long_numeral(data):
        return value
    del value  # Both parsers' results at once would double the memory.
    json.loads(data, object_pairs_hook=_refuse_repeats, parse_int=_check_number, parse_float=len)
    return decode(data)


def decode_as(data: bytes, shape: type[T]) -> T:
    """Decode JSON strictly into a struct."""
    decode_json(data)
    return reshape(data, shape)


def reshape(data: bytes, shape: type[T]) -> T:
    """Read JSON that `decode_json` has accepted into a struct. `msgspec.Raw` fields keep the bytes as sent."""
    try:
        return msgspec.json.decode(data.removeprefix(BOM_UTF8), type=shape)
    except msgspec.ValidationError as error:
        raise as_invalid(error) from None


def skim(data: bytes, shape: type[T]) -> T:
    """Read JSON into a struct, leaving `decode_json` to the caller unless it fails."""
    try:
        return msgspec.json.decode(data, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return decode_as(data, shape)


def as_invalid(error: msgspec.ValidationError) -> Invalid:
    """Restate msgspec's complaint with the field in front."""
    cause, _, path = str(error).partition(" - at `")
    field = path.removesuffix("`").removeprefix("$").removeprefix(".")
    if named := re.fullmatch(r"Object (missing required|contains unknown) field `(.*)`", cause, re.DOTALL):
        cause = "is required" if named[1] == "missing required" else "is not a known field"
        field = f"{field}.{named[2][:80]}".removeprefix(".")
    return Invalid(cause[0].lower() + cause[1:300], field or None)


def _describe_malformed(data: bytes, complaint: str) -> str:
    at = re.search(r" \(byte (\d+)\)", complaint)
    offset = int(at[1]) if at else len(data)
    line = data.count(b"\n", 0, offset) + 1
    if re.match(rb"-?(NaN|Infinity)", data[offset : offset + 9]):
        return f"not valid JSON at line {line}: NaN and Infinity are not JSON numbers"
    if b"\0" in data[:4]:
        return "the JSON is not UTF-8 text; save it as UTF-8"
    if _LONE_SURROGATE.search(data):
        return f"not valid JSON at line {line}: a \\u escape is a lone surrogate, half of a character"
    cause = complaint[: at.start() if at else None].removeprefix("JSON is malformed: ")
    return f"not valid JSON at line {line}: {cause[0].lower()}{cause[1:]}"


def _count_values(data: bytes) -> int:
    """At most how many values there are: one for each comma and opening bracket that is outside a string."""
    marks = data.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _ALL_BUT_SEPARATORS).replace(b'""', b"")
    count = inside = 0
    for start in range(0, len(marks), _PIECE):
        parts = marks[start : start + _PIECE].split(b'"')
        count += sum(map(len, parts[inside::2]))
        inside = (inside + len(parts) - 1) % 2
    return count


def _check_number(text: str) -> None:
    parse_number(text)


def _has_long_numeral(data: bytes) -> bool:
    """Whether too many digits stand in a row. Every fortieth byte is enough to rule that out for most JSON."""
    if b"0" * (limits.NUMBER_DIGITS // 40) not in data[::40].translate(_DIGITS_AS_ZEROS):
        return False
    return b"0" * (limits.NUMBER_DIGITS + 1) in data.translate(_DIGITS_AS_ZEROS)


def _check_nesting(value: Any) -> None:
    level = [value]
    for _ in range(limits.NESTING):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent if type(parent) is list else ())
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return
    raise Invalid(_NESTING_LIMIT)


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> None:
    if len(dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise Unreadable(f"the key {quoted(key)} is repeated in one JSON object")
