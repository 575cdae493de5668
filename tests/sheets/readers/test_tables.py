from datetime import date
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import pytest

from sheets.errors import TooLarge, VerdictError
from sheets.readers import workbook as workbook_module
from tests.sheets.readers.helpers import outcomes, sheet_of, statuses, workbook

HEADER = ["rule", "subject", "status"]
SHEET = sheet_of("A", "B")


def repacked(data, part, change):
    file = BytesIO()
    with ZipFile(BytesIO(data)) as source, ZipFile(file, "w", ZIP_DEFLATED) as target:
        for name in source.namelist():
            target.writestr(name, change(source.read(name)) if name == part else source.read(name))
    return file.getvalue()


@pytest.mark.parametrize(
    "data",
    [
        "rule,subject,status\nA,é,pass\nB,,fail\n".encode(),
        "\ufeffRule;Subject;STATUS\r\nA;é;Passed\r\n;;\r\nB;;FAIL\r\n".encode(),
        "Audit, first quarter\n\nStatus\tRule ID\tOwner\tSubject\nok\tA\tops\té\nfailed\tB\n".encode(),
        'sep=|\n"rule"| "subject"| "status"\r A | é | pass\rrule|subject|status\rB||fail'.encode(),
        '{"Rule": "A", "subject": "é", "status": "PASS"}\r\n\n{"rule": "B", "status": "fail"}'.encode(),
        workbook(
            notes=[["Read me"]], results=[["Audit"], [], ["", *HEADER], ["", "A", "é", "pass"], ["", "B", "", "fail"]]
        ),
        workbook(one=[HEADER, ["A", "é", "pass"]], two=[HEADER, ["B", None, "fail"]]),
    ],
    ids=["plain", "semicolons", "titled", "untidy", "json lines", "xlsx", "two worksheets"],
)
def test_a_table_reads_the_same_however_it_was_saved(data):
    assert statuses(data, SHEET) == {("A", "é"): "pass", ("B", ""): "fail"}


@pytest.mark.parametrize(
    ("word", "status"),
    [("N/A", "not_applicable"), ("Not applicable", "not_applicable"), ("skipped", "not_evaluated"), ("ERROR", "error")],
)
def test_usual_spellings_of_a_status_are_read(word, status):
    assert statuses(f"rule,status\nA,{word}".encode()) == {("A", ""): status}


def test_evidence_and_detail_are_carried_over():
    found = outcomes(b'rule,status,evidence,detail\nA,fail,Inferred,"late, twice"\nB,pass,,fine')
    assert (found["A", ""].evidence, found["A", ""].detail, found["B", ""].detail) == ("inferred", "late, twice", None)


def test_numbers_and_dates_in_a_workbook_read_as_they_show():
    data = workbook(results=[HEADER, [101, date(2026, 3, 9), "pass"], [1.1, True, "fail"]])
    assert statuses(data) == {("101", "2026-03-09"): "pass", ("1.1", "TRUE"): "fail"}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"rule,status\nA,pass\n\nB,yes", "line 4: 'yes' is not a status"),
        (b"rule,status\nA,#N/A", "line 2: '#N/A' is not a status"),
        (b"rule,status\nA,", "line 2: '' is not a status"),
        (b"rule,status\n,fail", "line 2: has no rule"),
        (b"rule,status,evidence\nA,pass,photo", "line 2: evidence is"),
        (b"rule,status,Status\nA,pass,fail", "line 1: names the column status twice"),
        (b"rule,status,subject\nA,pass,one,two", "line 2: has more cells"),
        (b'rule,status,detail\nA,pass,"open\nB,fail,', "line 2: cannot be read"),
        (b"B,fail\nrule,status\nA,pass", "line 1: is a result above the header"),
        (b"rule,status,subject\nA,pass,caf\xe9", "line 2: is not UTF-8"),
        (b'{"rule": "A", "status": "pass"}\n{"rule": "B", "sta', "line 2: not valid JSON"),
        (b'{"rule": "A", "status": "pass"}\n{"rule": "B", "status": "fail", "status": "pass"}', "line 2: the key"),
        (b'{"rule": "A", "subject": "", "status": "pass", "subchecks": {"x": "fail"}}', "line 1: a table cannot"),
        (workbook(Q1=[[], HEADER, ["A", "x", "maybe"]]), "worksheet 'Q1', row 3: 'maybe'"),
        (workbook(Q1=[["name"]]), "no worksheet"),
        (workbook(Q1=[HEADER])[:-40], "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_doubtful_table_is_refused_with_its_row(data, cause):
    with pytest.raises(VerdictError, match=cause):
        statuses(data, SHEET)


def test_a_workbook_that_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(workbook_module, "_UNPACKED_BYTES", 2**20)
    data = repacked(workbook(a=[HEADER]), "xl/worksheets/sheet1.xml", lambda xml: xml + b" " * 2**20)
    with pytest.raises(TooLarge, match="unpacks"):
        statuses(data, SHEET)


def test_a_cell_in_the_far_corner_builds_no_grid():
    def stretch(xml):
        return xml.replace(b'r="D2"', b'r="XFD1048576"').replace(b'<row r="2"', b'<row r="1048576"')

    data = repacked(workbook(a=[HEADER, ["A", "x", "pass", "note"]]), "xl/worksheets/sheet1.xml", stretch)
    assert statuses(data, SHEET) == {("A", "x"): "pass"}
