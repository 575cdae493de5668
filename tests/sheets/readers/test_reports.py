import json
import random
from itertools import combinations

import pytest

from sheets import library, limits
from sheets.errors import Invalid, TooLarge, Unsupported, VerdictError
from sheets.readers.formats import recognise
from tests.sheets.readers.helpers import (
    drafted,
    outcomes,
    read_report,
    result,
    run,
    sarif,
    sheet_of,
    statuses,
    workbook,
)

EVERYTHING = sheet_of({"id": "all", "match": ["*"]}, tool="lint")
REPORTS = {
    "sarif": sarif(run(result("A", "a.py", ruleIndex=0), result("B", kind="pass"), rules=[{"id": "A"}])),
    "junit": library.files("release-gate")["failing.xml"],
    "xccdf": b'<TestResult xmlns="http://checklists.nist.gov/xccdf/1.1"><target>web</target>'
    b'<rule-result idref="r" severity="low"><result>fail</result></rule-result></TestResult>',
    "geo": library.files("site-readiness")["capped.json"],
    "csv": b'rule,subject,status,detail\nA,x,pass,\nB,y,fail,"late, twice"\n',
    "jsonl": b'{"rule": "A", "subject": "x", "status": "pass"}\n{"rule": "B", "status": "fail"}\n',
    "xlsx": workbook(results=[["rule", "subject", "status"], ["A", 1.5, "fail"]]),
}


def table(*rows):
    return "\n".join(["rule,subject,status,evidence,detail", *rows]).encode()


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b'{"deal": {"noi": 1}}',
        b'{"version": "2.1.0", "runs": [{"miles": 3}]}',
        b'{"rule": "late fee", "status": "waived", "amount": 5}',
        b'["rule", "status"]',
        b'[\n"id", "rule", "status", "x"\n]',
        b"rule: one\nstatus: fine\n",
        b"# Memo\n\n| rule | status |\n|---|---|\n| A | pass |\n",
        b"name,amount\nx,1\n",
        b"<html><body>testsuite</body></html>",
    ],
)
def test_an_ordinary_document_is_no_report(data):
    assert recognise(data) is None


@pytest.mark.parametrize(
    ("data", "found"),
    [
        (b'{"rule": "A", "status": "fail", "detail": "late"}\n', "table"),
        (b'{"rule": "A", "status": "pass", "version": "2.1.0"}\n' * 2, "table"),
        (REPORTS["geo"].replace(b"\n", b"")[:500], "geo-report"),
        ("rule\tstatus\n".encode("utf-16"), "table"),
    ],
    ids=["one row", "a version column", "one cut line", "UTF-16"],
)
def test_a_report_that_resembles_another_file_is_told_apart(data, found):
    assert recognise(data) == found


@pytest.mark.parametrize("name", ["sarif", "geo", "jsonl"])
@pytest.mark.parametrize("line", [b"// saved by hand\n", b"```json\n"])
def test_a_report_under_a_stray_line_is_not_taken_for_a_text_document(name, line):
    assert recognise(line + REPORTS[name]) == recognise(REPORTS[name])
    with pytest.raises(VerdictError):
        read_report(line + REPORTS[name], EVERYTHING)


def test_a_named_reader_is_used_whatever_the_file_looks_like():
    reading = read_report(REPORTS["junit"], EVERYTHING)
    assert read_report(REPORTS["junit"], EVERYTHING, reader="junit/1") == reading
    with pytest.raises(VerdictError, match="not valid JSON"):
        read_report(REPORTS["junit"], EVERYTHING, reader="sarif/1")
    with pytest.raises(Unsupported, match="newer release"):
        read_report(REPORTS["junit"], EVERYTHING, reader="junit/99")


def test_an_exact_id_wins_and_then_sheet_order():
    sheet = sheet_of(
        {"id": "ends", "match": ["*9"]}, {"id": "starts", "match": ["E[0-9]*"]}, "E1", {"id": "one", "match": ["E29"]}
    )
    found = statuses(table("E1,a,pass", "E19,a,fail", "E2,,fail", "E29,a,pass"), sheet)
    assert list(found) == [("E1", "a"), ("ends", "E19: a"), ("starts", "E2"), ("one", "E29: a")]


def test_a_match_rule_that_claims_nothing_never_passes():
    sheet = sheet_of({"id": "needed", "match": ["X*"]}, {"id": "spare", "match": ["Y*"], "optional": True}, tool="lint")
    assert statuses(sarif(run()), sheet) == {("spare", ""): "not_applicable"}
    assert statuses(sarif(run()), sheet, ["a.py"]) == {("spare", "a.py"): "not_applicable"}


def test_a_listed_subject_that_a_match_rule_fails_is_neither_passed_nor_left_open():
    assert statuses(sarif(run(result("A", "a.py"))), EVERYTHING, ["a.py", "b.py"]) == {
        ("all", "A: a.py"): "fail",
        ("all", "a.py"): "not_applicable",
        ("all", "b.py"): "pass",
    }


def test_records_that_no_reported_rule_claims_are_refused_by_name():
    sheet = sheet_of(eval_spec={"rules": [{"id": "A", "reported": True}, {"id": "visit", "checklist": True}]})
    with pytest.raises(Invalid, match="claims 'visit', 'Z'"):
        read_report(table("A,,pass", "visit,,pass", "Z,,pass"), sheet)


@pytest.mark.parametrize(
    ("worse", "better"), list(combinations(["fail", "error", "not_evaluated", "pass", "not_applicable"], 2))
)
def test_the_worse_of_two_records_stands_in_either_order(worse, better):
    rows, sheet = [f"A,,{worse}", f"A,,{better}"], sheet_of("A")
    assert statuses(table(*rows), sheet) == statuses(table(*reversed(rows)), sheet) == {("A", ""): worse}


def test_merging_keeps_a_direct_failure_and_the_doubt_in_a_pass():
    found = outcomes(table("A,,fail,inferred", "A,,fail,direct", "B,,pass,direct", "B,,pass,inferred"))
    assert (found["A", ""].evidence, found["B", ""].evidence) == ("direct", "inferred")


def test_a_run_scoped_rule_gets_one_outcome_that_names_the_subjects():
    [found] = outcomes(table("A,x,pass", "A,y,fail,,late"), sheet_of({"id": "A", "scope": "run"})).values()
    assert (found.subject, found.status, found.detail) == ("", "fail", "y: late")


def test_details_are_bounded():
    detail = outcomes(table(*(f"A,,fail,,{number} {'x' * 5000}" for number in range(50))))["A", ""].detail
    assert len(detail) < 3100
    assert detail.endswith("and 40 more")


def test_too_many_outcomes_are_refused_whether_stated_or_implied(monkeypatch):
    monkeypatch.setattr(limits, "OUTCOMES", 3)
    assert len(statuses(table(*["A,,fail"] * 9), EVERYTHING)) == 1
    with pytest.raises(TooLarge):
        read_report(table(*(f"A,{number},pass" for number in range(4))), EVERYTHING)
    with pytest.raises(TooLarge):
        read_report(sarif(run()), sheet_of("A", "B", tool="lint"), ["a", "b"])


def test_many_patterns_are_not_each_tried_on_every_id():
    sheet = sheet_of(*({"id": f"r{number}", "match": [f"pkg{number}.*"]} for number in range(2500)))
    assert len(statuses(table(*(f"pkg{number}.T,,pass" for number in range(2500))), sheet)) == 2500


def test_the_draft_keeps_any_id_as_text():
    ids = ["1.10", "no", "null", "*x", "a: b # c", '"q\\', "other-results", "é\u2028😀\ufffe", "{slug}"]
    data = "\n".join(json.dumps({"rule": rule, "status": "pass"}) for rule in ids).encode()
    assert [rule.id for rule in drafted(data).rules] == [*ids, "other-results-"]


@pytest.mark.parametrize("name", ["sarif", "junit", "xccdf", "geo", "xlsx"])
def test_a_report_that_is_cut_short_is_still_recognised_and_is_refused(name):
    data = REPORTS[name].rstrip()
    for length in range(60, len(data), len(data) // 40):
        assert recognise(data[:length]) == recognise(data)
        with pytest.raises(VerdictError):
            read_report(data[:length], EVERYTHING)


@pytest.mark.parametrize("name", REPORTS)
def test_a_mutated_report_is_read_or_refused_and_never_crashes(name):
    chance, refused = random.Random(name), 0
    pieces = [
        b"",
        b"\0",
        b"\xff",
        b'"',
        b"<",
        b"-1",
        b"null",
        b"[]",
        b"{}",
        b"\n",
        b",",
        b"&#0;",
        b"\\ud800",
        b"9" * 30,
    ]
    for _ in range(400):
        data = bytearray(REPORTS[name])
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(data))
            data[at : at + chance.choice([0, 1, 1, 6])] = chance.choice([*pieces, *[chance.randbytes(1)] * 8])
        try:
            outcomes(bytes(data), EVERYTHING)
        except VerdictError:
            refused += 1
    assert 0 < refused < 400
