"""Files that would score too well if part of them were passed over."""

import io
import json

import pytest
import xlsxwriter

from sheets.errors import VerdictError
from sheets.language.parsing import parse_sheet
from tests.sheets.readers.helpers import read_report
from tests.site import sheet_of

SHEET = parse_sheet(
    json.dumps(sheet_of({"id": "r", "reported": True, "match": ["*"], "optional": True})).encode()
).sheet


def read(data):
    return [(outcome.subject, outcome.status) for outcome in read_report(data, SHEET).outcomes]


def book(*tabs, merged=None):
    with xlsxwriter.Workbook(data := io.BytesIO()) as workbook:
        for rows in tabs:
            tab = workbook.add_worksheet()
            for number, row in enumerate(rows):
                tab.write_row(number, 0, row)
            if merged:
                tab.merge_range(*merged)
    return data.getvalue()


def test_a_worksheet_of_results_under_another_header_is_refused_and_a_legend_is_not():
    first = [("Rule", "Subject", "Status"), ("r", "a", "pass")]
    assert read(book(first, [("Rule", "Meaning"), ("r", "Ports are closed")])) == [("a", "pass")]
    with pytest.raises(VerdictError, match=r"Sheet2.*status"):
        read(book(first, [("Rule", "Subject", "Result"), ("r", "b", "FAIL")]))


def test_a_merged_cell_counts_for_each_of_its_rows():
    rows = [("rule", "subject", "status"), ("x", None, "pass"), ("y", None, "fail")]
    assert read(book(rows, merged=("B2:B3", "host"))) == [("x: host", "pass"), ("y: host", "fail")]


@pytest.mark.parametrize(
    ("table", "saying"),
    [
        (b"rule,status,evidance\nr,pass,inferred\n", "did you mean evidence"),
        (b"rule,subject,status,evidence\nr,a,pass,direct\nr,b,pass", "line 3.*cut off"),
        (b"rule,status,evidence\nr,pass", "line 2.*cut off"),
    ],
)
def test_evidence_that_may_have_been_lost_is_not_taken_as_direct(table, saying):
    with pytest.raises(VerdictError, match=saying):
        read(table)


@pytest.mark.parametrize("status", ["not_run", "Not Run", "not-run"])
def test_a_test_that_was_not_run_is_no_pass(status):
    assert read(f'<testsuite><testcase classname="r" name="t" status="{status}"/></testsuite>'.encode()) == [
        ("t", "not_evaluated")
    ]


@pytest.mark.parametrize(("finished", "outcomes"), [(True, [("", "not_applicable")]), (False, [])])
def test_a_crashed_scan_leaves_an_optional_rule_undecided(finished, outcomes):
    run = {"tool": {"driver": {"name": "t"}}, "invocations": [{"executionSuccessful": finished}], "results": []}
    assert read(json.dumps({"version": "2.1.0", "runs": [run]}).encode()) == outcomes
