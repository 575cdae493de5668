import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from sheets import library
from sheets.decoding import decode_json
from sheets.errors import Invalid
from sheets.language.lint import lint
from sheets.language.parsing import parse_sheet
from sheets.outcomes import OPEN
from sheets.readers.documents.files import choose_reader, is_report, read_documents
from sheets.submission import resolve
from tests.sheets.readers.helpers import read_report
from tests.site import verdict

CASES = Path(__file__).parents[1] / "cases"
FLAGS = {
    ("borrowing-base", "clean.xlsx"): {},
    ("borrowing-base", "overstated.xlsx"): {"not_aged": "high"},
    ("compliance-checklist", "clean.json"): {},
    ("compliance-checklist", "overdue.json"): {"leavers_removed": "mid", "exceptions_ticketed": "low"},
    ("invoice", "clean.json"): {},
    ("invoice", "overbilled.json"): {"total": "high"},
    ("invoice", "small-slip.json"): {"tax": "low"},
    ("loan-memo", "clean.json"): {},
    ("loan-memo", "thin.json"): {"dscr_gate": "high"},
    ("release-gate", "clean.xml"): {},
    ("release-gate", "failing.xml"): {"unit": "high"},
    ("site-readiness", "clean.json"): {},
    ("site-readiness", "gaps.json"): {"GEO-015": "mid", "GEO-012": "mid"},
    ("site-readiness", "capped.json"): {"GEO-009": "high", "GEO-015": "mid", "GEO-012": "mid"},
}


def sheet_of(name):
    return parse_sheet(library.files(name)["sheet.yaml"]).sheet


def outcomes_of(name, sample):
    sheet, data = sheet_of(name), library.files(name)[sample]
    if is_report(data):
        return resolve(sheet, None, reading=read_report(data, sheet))
    return resolve(sheet, read_documents(sheet, {"": choose_reader(data, sample, sheet.scoring)}))


def test_every_sample_is_decided_here_and_each_folder_is_named_for_its_slug():
    samples = {(name, file) for name in library.names() for file in library.files(name) if file != "sheet.yaml"}
    assert {sample for sample in samples if sample[0] != "software-release"} == {*FLAGS}
    assert [sheet_of(name).slug for name in library.names()] == library.names()


@pytest.mark.parametrize(("name", "sample"), FLAGS)
def test_a_sample_raises_exactly_its_flags(name, sample):
    flags = {outcome.rule: outcome.tier for outcome in outcomes_of(name, sample) if outcome.status == "fail"}
    assert flags == FLAGS[name, sample]


@pytest.mark.parametrize(("name", "sample"), [case for case, flags in FLAGS.items() if not flags])
def test_a_clean_sample_leaves_only_checklists_undecided(name, sample):
    outcomes = outcomes_of(name, sample)
    assert not any(outcome.status in OPEN for outcome in outcomes)
    assert {each.rule for each in outcomes} == {rule.id for rule in sheet_of(name).rules if rule.kind != "checklist"}


@pytest.mark.parametrize(
    ("name", "sample", "words"),
    [("invoice", "overbilled.json", "off by $4,900 (4.9%)"), ("loan-memo", "thin.json", "1.022")],
)
def test_a_flag_shows_the_spot(name, sample, words):
    [detail] = [outcome.detail for outcome in outcomes_of(name, sample) if outcome.status == "fail"]
    assert words in detail


@pytest.mark.parametrize(
    ("name", "case"), [("loan-memo", "dscr/sheet.json"), ("site-readiness", "readiness/site-sheet.json")]
)
def test_a_library_sheet_has_the_rules_of_its_worked_case(name, case):
    # The library writes the gate as people do; the case's 1.2 is the same number.
    source = (CASES / case).read_bytes().replace(b'"right": 1.2\n', b'"right": 1.20\n')
    assert list(map(untyped, sheet_of(name).rules)) == list(map(untyped, parse_sheet(source).sheet.rules))


def untyped(rule):
    """A rule less what the library adds to the cases: types in its schema, and whether its value is money."""
    return replace(rule, schema=None, math=rule.math and replace(rule.math, monetary=None))


@pytest.mark.parametrize("name", library.names())
def test_a_library_sheet_lints_clean_and_its_examples_make_each_rule_fail(name):
    found = lint(library.files(name)["sheet.yaml"])
    assert (found.problems, found.advice, found.never_failed) == ([], [], [])


def test_a_submitters_units_cannot_lower_the_tier_of_an_overbill():
    invoice = library.files("invoice")["overbilled.json"].replace(b'"units": "USD"', b'"units": "widgets"')
    assert [found.tier for found in resolve(sheet_of("invoice"), decode_json(invoice)) if found.tier] == ["high"]


@pytest.mark.parametrize(("coverage", "flags"), [("coverage.xml", []), ("low-coverage.xml", ["coverage"])])
def test_the_release_sheet_decides_what_real_tools_wrote(coverage, flags, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    verdict("sheet", "library", "software-release")
    monkeypatch.chdir("software-release")
    documents = f"--document=coverage={coverage}", "--document=bom=bom.json"
    report = json.loads(verdict("check", "sheet.yaml", "tests.xml", "scan.sarif", *documents, "--json").stdout)
    assert ([finding["rule"] for finding in report["findings"]], report["undecided"]) == (flags, [])


def test_the_compliance_checklist_needs_two_approvers():
    assert sheet_of("compliance-checklist").approval.quorum == 2


def test_only_a_listed_name_has_files():
    with pytest.raises(Invalid, match="no sheet"):
        library.files("../readers")
