"""Small inputs that once got a clean result which they had not earned."""

import json

import pytest

from tests.site import CASES, verdict

FOLDER = CASES / "unearned"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.mark.parametrize("case", EXPECTED, ids=lambda case: case["file"])
def test_check_exits_as_the_work_deserves(case):
    result = verdict("check", FOLDER / case["sheet"], FOLDER / case["file"], *case["flags"])
    assert result.exit_code in case["exit"], case["why"]


@pytest.mark.parametrize("level", ["any", "flag", "high", "never"])
@pytest.mark.parametrize("file", ["interrupted.xml", "no-tests.xml"])
def test_only_never_lets_a_run_through_that_shows_nothing(level, file):
    result = verdict("check", FOLDER / "tests.sheet.json", FOLDER / file, "--fail-on", level)
    assert result.exit_code == (level != "never")


def test_the_terminal_names_the_rules_that_did_not_apply():
    result = verdict("check", FOLDER / "pair.sheet.json", FOLDER / "one-not-applicable.xml")
    assert "1 rule did not apply\n  r2\n" in result.output


def test_a_scanners_finding_is_a_defect_of_the_work():
    result = verdict("check", FOLDER / "drafted.sheet.json", FOLDER / "new-critical.sarif", "--json")
    [finding] = json.loads(result.stdout)["findings"]
    assert (finding["tier"], finding["bucket"]) == ("high", "work-defect")
