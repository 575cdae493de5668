"""XML documents."""

from decimal import Decimal
from pathlib import Path

import pytest

from sheets.engine.program import decide
from sheets.errors import VerdictError
from tests.sheets.making import sheet
from tests.sheets.readers.documents.reading import read

FILES = Path(__file__).parents[3] / "cases" / "documents"
UBL = (FILES / "ubl-invoice.xml").read_text(encoding="utf-8")
INVOICE_RULES = [
    {"expr": "_root == 'Invoice' and ID == '1007' and days(IssueDate, DueDate) <= 30"},
    {"expr": "sum(line.LineExtensionAmount for line in InvoiceLine) == LegalMonetaryTotal.LineExtensionAmount"},
    {"expr": "LegalMonetaryTotal.PayableAmount_currencyID == DocumentCurrencyCode"},
    {"expr": "len(InvoiceLine) == LineCountNumeric and InvoiceLine[0].InvoicedQuantity == 8"},
    {"schema": {"properties": {"Note": {"type": "array", "items": {"type": "string"}}}}},
    {"each": "InvoiceLine", "expr": "item.LineExtensionAmount == item.InvoicedQuantity * item.Price.PriceAmount"},
]


def statuses(data, *rules):
    return [outcome.status for outcome in decide(sheet(*rules), read(data, "a.xml", *rules))]


def test_an_invoice_reads_alike_with_one_line_or_many_under_any_prefixes():
    start, end = UBL.rindex("<cac:InvoiceLine>"), UBL.index("</Invoice>")
    one_line = (UBL[:start] + UBL[end:]).replace(">110.00<", ">10.00<").replace("Numeric>2<", "Numeric>1<")
    assert statuses(UBL, *INVOICE_RULES) == ["pass"] * 7
    assert (
        statuses(
            one_line.replace("cbc", "ns2").encode("utf-16").replace(b'8\x00"\x00?', b'1\x006\x00"\x00?'), *INVOICE_RULES
        )
        == ["pass"] * 6
    )
    assert statuses(UBL.replace(">1.250<", ">1.300<"), *INVOICE_RULES)[-2:] == ["fail", "pass"]


def test_a_repeated_element_is_refused_where_the_sheet_reads_only_one():
    rule = {"expr": "not has(Tax.Exempt)"}
    assert statuses("<r><Tax><Exempt/></Tax></r>", rule) == ["fail"]
    with pytest.raises(VerdictError, match="Tax: occurs 2 times, but the sheet reads it as one"):
        statuses("<r><Tax><Exempt/></Tax><Tax/></r>", rule)


def test_real_coverage_reports_are_read_although_they_name_a_dtd():
    lines = "min(c.covered / (c.covered + c.missed) for c in counter if c.type == 'LINE')"
    assert b"<!DOCTYPE" in (jacoco := (FILES / "jacoco.xml").read_bytes())
    assert (
        statuses(jacoco, {"expr": f"{lines} == 0.75"}, {"each": "package", "expr": "item.name == 'shop'"})
        == ["pass"] * 2
    )
    each_file = {"each": "[c for p in packages.package for c in p.classes.class]", "expr": "item.line_rate >= 0.9"}
    assert statuses((FILES / "coverage.xml").read_bytes(), {"expr": "line_rate > 0.8"}, each_file) == [
        "pass",
        "fail",
        "pass",
    ]


@pytest.mark.parametrize(
    ("inner", "expected"),
    [
        ("<v>1.2</v><v>1.2.3</v><n>1.50</n><z>007</z>", {"v": ["1.2", "1.2.3"], "n": Decimal("1.5"), "z": "007"}),
        ('<a u="m">1</a><a>2</a><b/><c on="true"/>', {"a": [1, 2], "a_u": ["m", None], "b": "", "c": {"on": True}}),
        ('<p id="x">one <id>y</id><![CDATA[<two>]]></p>', {"p": {"id": "y", "@id": "x", "_text": "one <two>"}}),
        ('<a xmlns="urn:a">x</a><a xmlns="urn:b">y</a>', {"a": ["x", "y"]}),
    ],
)
def test_nothing_in_an_element_is_lost(inner, expected):
    assert read(f"<r>{inner}</r>", "a.xml") == expected | {"_root": "r"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "DTD or entities"),
        ('<!DOCTYPE a [<!ATTLIST a ok CDATA "true">]><a/>', "DTD or entities"),
        ('<!DOCTYPE a SYSTEM "a.dtd"><a n="1&zeros;"/>', "DTD or entities"),
        ("<a>\n<b></a>", "not valid XML at line 2"),
        ("<a>" * 200, "nesting"),
    ],
)
def test_faulty_xml_and_entities_are_refused(text, message):
    with pytest.raises(VerdictError, match=f"'a.xml'.*{message}"):
        read(text, "a.xml")
