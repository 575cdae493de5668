"""A Flight Sheet written out as a native one, for its author to finish."""

import json
import re
from collections.abc import Iterator
from typing import Any

from sheets.decoding import encode_json
from sheets.errors import Invalid
from sheets.language.flight import translate
from sheets.language.parsing import parse_sheet

MARK = "# NEEDS A PERSON"
_HEAD = f"""\
# Converted from a Flight Sheet. It decides as the original does. To finish it:
# - each rule under "{MARK[2:]}" is a checklist; give it an `expr`, `math` or `schema` where you can;
# - a rule with `names: search` waits for a person if a name is not found; write exact paths and remove that line;
# - add `examples`, and raise `version` if the original is registered."""
_PLAIN = re.compile(r"(?!(?:true|false|null)$)[A-Za-z_][A-Za-z0-9_.-]{0,99}", re.IGNORECASE | re.ASCII)
_UNPRINTABLE = re.compile(r"[\x7f-\xa0\u2028\u2029\ufeff\ufffe\uffff]")


def convert(data: bytes) -> str:
    """YAML that compiles to the same rules."""
    parsed = parse_sheet(data)
    translation = translate(parsed.fields)
    if translation.fields is parsed.fields:
        raise Invalid("this is a native sheet already; it has none of a Flight Sheet's lists of checks")
    fields: dict[str, Any] = translation.fields | {"version": parsed.sheet.version}
    spec = fields.pop("eval_spec")
    lines = [_HEAD, *_block(fields, ""), "eval_spec:", *_block({k: v for k, v in spec.items() if k != "rules"}, "  ")]
    lines.append("  rules:")
    for rule in spec["rules"]:
        why = translation.notes.get(str(rule["id"]))
        lines += [*([f"    {MARK}: {why}"] if why else []), *_item(rule, "    "), ""]
    return "\n".join(lines)


def _block(fields: dict[str, Any], indent: str) -> Iterator[str]:
    for key, value in fields.items():
        lead = f"{indent}{_flow(key)}:"
        if type(value) is dict and value:
            yield lead
            yield from _block(value, f"{indent}  ")
        elif type(value) is list and any(type(item) is dict for item in value):
            yield lead
            yield from (line for item in value for line in _item(item, f"{indent}  "))
        else:
            yield f"{lead} {_flow(value)}"


def _item(value: Any, indent: str) -> list[str]:
    if type(value) is not dict or not value:
        return [f"{indent}- {_flow(value)}"]
    first, *others = _block(value, f"{indent}  ")
    return [f"{indent}- {first.lstrip(' ')}", *others]


def _flow(value: Any) -> str:
    if type(value) is list:
        return f"[{', '.join(map(_flow, value))}]"
    if type(value) is dict:
        return f"{{{', '.join(f'{_flow(key)}: {_flow(item)}' for key, item in value.items())}}}"
    if type(value) is not str:
        return encode_json(value).decode()
    if _PLAIN.fullmatch(value):
        return value
    if '"' in value and "'" not in value and value.isprintable():
        return f"'{value}'"
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False))
