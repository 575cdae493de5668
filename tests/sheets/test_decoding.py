from decimal import Decimal

import pytest

from sheets.decoding import decode_json
from sheets.errors import Invalid, Unreadable


@pytest.mark.parametrize(
    ("data", "error", "saying"),
    [
        (b'{"a":1,"a":1}', Unreadable, "'a' is repeated"),
        (b'[{"b":{"a":{"x":1},"\\u0061":2}}]', Unreadable, "'a' is repeated"),
        (b'{"a":1,"a":"\\u003a"}', Unreadable, "'a' is repeated"),
        (b'{\n"a":NaN}', Unreadable, "line 2: NaN"),
        (b"[-Infinity]", Unreadable, "line 1"),
        (b'"\\ud800"', Unreadable, "lone surrogate"),
        (b'"\\udc00x"', Unreadable, "JSON"),
        (b'"\xff"', Unreadable, "UTF-8"),
        (b'{"a":\n[1,', Unreadable, "line 2"),
        (b"", Unreadable, "JSON"),
        (b"[" * 101 + b"]" * 101, Invalid, "100 levels"),
        (b"[" * 20_000 + b"]" * 20_000, Invalid, "100 levels"),
        (b"1" * 401, Invalid, "400 digits"),
        (b"1" * 10_000, Invalid, "400 digits"),
        (b"0." + b"1" * 401, Invalid, "400 digits"),
        (b"1e401", Invalid, "400"),
        (b"1e-401", Invalid, "400"),
        (b"1e" + b"9" * 30, Invalid, "400"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_json_that_readers_could_take_differently_is_refused(data, error, saying):
    with pytest.raises(error, match=saying):
        decode_json(data)


@pytest.mark.parametrize(
    ("data", "value"),
    [
        (b"1.19999999999999999999", Decimal("1.19999999999999999999")),
        (b"9" * 400, int("9" * 400)),
        (b'"' + b"9" * 500 + b'"', "9" * 500),
        (b'\xef\xbb\xbf{"a:":"\\u003A\\u0000"}', {"a:": ":\0"}),
        (b"[" + b",".join([b"[]"] * 200) + b"]", [[]] * 200),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_values_at_the_limits_are_kept_exactly(data, value):
    assert decode_json(data) == value


def test_nesting_of_exactly_the_limit_is_allowed():
    assert decode_json(b"[[]," + b"[" * 99 + b"]" * 100)[0] == []
