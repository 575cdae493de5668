"""Small sheets and documents for the engine's tests."""

import json

from sheets.decoding import decode_json
from sheets.engine.program import decide
from sheets.language.parsing import parse_sheet

TODAY = "2026-05-04"


def source(*rules, penalty=None, tables=None, **top):
    spec = {"rules": [{"id": f"r{index}", **rule} for index, rule in enumerate(rules)]}
    spec |= {"penalty": penalty} if penalty else {}
    spec |= {"tables": tables} if tables else {}
    return json.dumps({"slug": "s", "version": "1.0.0", "eval_spec": spec, **top}).encode()


def sheet(*rules, **top):
    return parse_sheet(source(*rules, **top)).sheet


def document(value):
    """Bytes are JSON as typed, for digits that a float would lose."""
    return decode_json(value if type(value) is bytes else json.dumps(value).encode())


def outcome(rule, value, **top):
    [only] = decide(sheet(rule, **top), document(value), TODAY)
    return only
