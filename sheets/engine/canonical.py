"""One spelling for each JSON value."""

from decimal import Decimal
from typing import Any

from sheets.decoding import encode_json
from sheets.engine.expressions.values import EXACT


def canonical_json(value: Any) -> bytes:
    """JSON with sorted keys and no spare zeros, so that equal values give equal bytes."""
    return encode_json(_canonical(value))


def _canonical(value: Any) -> Any:
    if type(value) is dict:
        return {key: _canonical(value[key]) for key in sorted(value)}
    if type(value) is list:
        return list(map(_canonical, value))
    if type(value) is int or type(value) is Decimal:
        number = EXACT.normalize(value)
        return int(number) if number.adjusted() < 30 and number == int(number) else number
    return value
