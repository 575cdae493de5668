"""Edge cases, each a sheet and a file: a JSON document, or else a tool's report."""

import json
from pathlib import Path
from typing import NamedTuple

UNEARNED = Path(__file__).parents[1] / "cases" / "unearned"
NEW_CAPITAL, NEW_SMALL = "\U00010d50", "\U00010d70"


class Case(NamedTuple):
    sheet: bytes
    file: bytes
    is_document: bool = True


def case(rules, document, **spec):
    rules = [{"id": f"r{index}", **rule} for index, rule in enumerate(rules)]
    sheet = {"slug": "s", "version": "1.0.0", "eval_spec": {"rules": rules, **spec}}
    return Case(json.dumps(sheet).encode(), document if type(document) is bytes else json.dumps(document).encode())


def exprs(*texts):
    return [{"expr": text} for text in texts]


def schemas(*shapes):
    return [{"schema": shape} for shape in shapes]


def entry(name, formula="x * 2", result=2, **more):
    return {"name": name, "result": result, "formula": formula, "inputs": {"x": 1}, **more}


def report(data, *rules, **top):
    spec = {"rules": [{"id": rule, "reported": True} for rule in rules]}
    sheet = {"slug": "s", "version": "1.0.0", "eval_spec": spec, **top}
    return Case(json.dumps(sheet).encode(), data.encode(), False)


EACH = [{"math": {"each": "calculations"}}]
TWO_FAULTS = [
    {"required": ["z"], "properties": {"a": {"maximum": 1}}},
    {"properties": {"a": {"maximum": 1}, "b": {"type": "number"}}},
    {"required": ["z"], "minProperties": 5},
    {"required": ["z"], "additionalProperties": False},
    {"properties": {"b": {"type": "number", "enum": [1]}}},
    {"type": "array", "const": 1},
]

UNSURE = {
    "a new emoji": case(exprs("filled(note)"), {"note": "🩷"}),
    "a new capital": case(exprs("lower(a) == b"), {"a": NEW_CAPITAL, "b": NEW_SMALL}),
    "a new letter in a formula": case(EACH, {"calculations": [entry("a", f"x + {NEW_SMALL}")]}),
    "a new letter in a sheet": case(exprs(f"{NEW_SMALL} > 0"), {NEW_SMALL: 1}),
    "a new letter in a name": case(EACH, {"calculations": [entry(NEW_CAPITAL), entry(NEW_SMALL)]}),
    "a new currency sign": case(EACH, {"calculations": [entry("a", "x * 100000", 104900, units="\u20c1")]}),
    "the end of a day": case(exprs("a < b"), {"a": "2026-01-01T24:00:00", "b": "2026-02-01T00:00:00"}),
    "two faults in a schema": case(schemas(*TWO_FAULTS), {"a": 2, "b": "x"}),
    "a bound past float precision": case(schemas({"maximum": 1.0}), b"1.00000000000000000001"),
    "a dot and a carriage return": case(schemas({"pattern": "^.*$"}), "a\rb"),
}
"""Under scoring version 1 these rested on their platform."""

SURE = {
    "blank text": case(
        exprs(*(f"filled(t[{index}])" for index in range(8))),
        {"t": [" \u200b", "\u3164", "\ue000", "\x1f", "é", "ok 🩷", [None], 0]},
    ),
    "case and spaces": case(
        exprs("lower(a) == 'οδος i̇ ß'", "text(doc) == a", "len(text(b)) == 0"), {"a": "ΟΔΟΣ İ ß", "b": "\x85\u3000"}
    ),
    "names": case(
        EACH, {"calculations": [entry("Straße"), entry("STRASSE"), entry("é", "größe"), entry("m", "mean([x])", 1)]}
    ),
    "dates": case(
        exprs("a == b", "a <= b", "day < local", "day < a", "local < a", "leap > day"),
        {
            "a": "2026-05-04T09:00:00Z",
            "b": "2026-05-04T11:00:00+02:00",
            "day": "2026-05-04",
            "local": "2026-05-04 09:00",
            "leap": "2026-02-29",
        },
    ),
    "arithmetic": case(
        exprs("1/3*3 == 1", "x >= 1.2", "round(2.5) == 3", "2 ** 0.5 == sqrt(2)", "-7 % 3 == 2", "x / 0 > 1"),
        b'{"x": 1.19999999999999999999999999999999999999999999}',
    ),
    "no items": case(exprs("all(x > 0 for x in xs)", "sum(xs) == 0", "max(xs) > 0"), {"xs": []}),
    "out of steps": case(exprs("all(" + "x == 0 and " * 300 + "true for x in xs)"), {"xs": [0] * 12_000}),
    "units": case(
        EACH, {"calculations": [entry(units, "x * 100000", 104900, units=units) for units in ("₹", "amount", "m²")]}
    ),
    "formats and patterns": case(
        schemas(
            *({"properties": {"t": {"format": name}}} for name in ("date", "email", "uri", "idn-hostname")),
            *({"properties": {"t": {"pattern": pattern}}} for pattern in (r"^\d$", r"^\w$", r"^\p{N}$", "^.$")),
            {"properties": {"n": {"multipleOf": 0.1}, "xs": {"uniqueItems": True}}},
        ),
        b'{"t": "\\u0663", "n": 0.3, "xs": [1, true, 1.0]}',
    ),
    "a table's words": report("Rule,Subject,STATUS\na,🩷,PASS\nb,\u3000x ,Failed\n", "a", "b"),
    "names in a test report": report(
        '<testsuite tests="2"><testcase classname="a" name="🩷&#9;İ"/>'
        '<testcase classname="b" name="\u2028"><failure>ß</failure></testcase></testsuite>',
        "a",
        "b",
    ),
}
for row in json.loads((UNEARNED / "expected.json").read_bytes()):
    files = ((UNEARNED / row[key]).read_bytes() for key in ("sheet", "file"))
    if not row["file"].endswith(".txt"):
        SURE[f"{row['sheet']} on {row['file']}"] = Case(*files, row["file"].endswith(".json"))

LATER = {
    "dates and amounts": case(
        exprs("days(a, today()) == 93", "add_months(a, 1) == '2026-02-28'", "number(b) == 1234.5", "number(c) > 0"),
        {"a": "2026-01-31", "b": "1\u202f234,50", "c": "1,234"},
    ),
    "series": case(exprs("log(exp(x)) == x", "log(8, 2) == 3", "median([x, 1]) == mean([x, 1])"), {"x": 0.1}),
    "items": case(
        [{"each": "rows", "subject": "item.id", "expr": "item.n <= lookup(t, item.id)"}],
        {"rows": [{"id": "🩷", "n": 1}, {"id": "🩷", "n": 2}, {"id": "\u3164", "n": 1}]},
        tables={"t": {"🩷": 1}},
    ),
}
"""These are for scoring version 2 and later."""


def flight(document, **spec):
    sheet = {"slug": "s", "version": "1.0.0", "eval_spec": spec}
    return Case(json.dumps(sheet).encode(), json.dumps(document).encode())


LATER["names in a Flight Sheet"] = flight(
    {"Größe": 3, NEW_CAPITAL: 1, "calculations": [entry("Net Rent (NR)", "X * 2", units="%")]},
    required_output_schema={"required": ["calculations"]},
    deterministic_checks=[{"assertion": text} for text in ("GRÖSSE == 3", f"{NEW_SMALL} == 1", "nr == 2 * x")],
    math_checks=[{"formula": "net_rent = größe / 1.5", "tolerance": 0}],
)

DOCUMENTS = {
    "headings.csv": f"Straße Nr.;İl;{NEW_CAPITAL};²;🩷\n\u3000a\x85;\u0663;TRUE;1\u202f234,50;12,5 %\n".encode(),
    "dates.csv": b'a,b,c,d\n31.03.2026,"Mar 1, 2026",3/31/26 1:05 PM,2026-01-01 24:00\n',
    "quotes.csv": b'Title\r\n\r\na,b\r"x ""y""\nz", "1"\n\x00,2\nTotal,3\n* note it\n',
    "in doubt.csv": b"a;b\nx;1.234\n",
    "names.xml": '<a:r xmlns:a="u" x-y="1.50"><é n="\u0663">&#x3000;1 </é><é>2e+3</é><b/>t<![CDATA[&]]></a:r>'.encode(),
    "long text.xml": b"<r><t>" + b"a&amp;\r\n" * 3000 + b"</t></r>",
    "latin.xml": b'<?xml version="1.0" encoding="windows-1252"?><!DOCTYPE r SYSTEM "r.dtd"><r t="\x80\n1"/>',
    "values.yaml": b"a: [on, 010, 1.10, 2026-01-01]\n",
    "texts.yaml": 'a: x\ty\nb: >-\n  one\n\n   two\nc: "\\U0001FA77\u2028z"\nd: {u: http://h:1/?q}'.encode(),
    "merged.yaml": b"d: &d {a: 1, b: 2}\r\ne: {<<: *d, b: [?x, y:z]}\r\n",
    "formulas.xlsx": (UNEARNED / "formulas.xlsx").read_bytes(),
    "two tabs.xlsx": (UNEARNED / "second-tab.xlsx").read_bytes(),
    "certificate.xlsx": (Path(__file__).parents[1] / "cases" / "documents" / "certificate.xlsx").read_bytes(),
}
"""Files whose reading scoring version 2 fixes."""
