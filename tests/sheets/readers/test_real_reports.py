import json
import subprocess
import sys
from collections import Counter

import pytest

from sheets.readers.formats import recognise
from sheets.readers.reports import open_report
from sheets.scoring_versions import NEWEST, scoring_version
from tests.shared import public_file
from tests.sheets.readers.helpers import drafted, read_report, sheet_of, statuses

SAMPLES = [
    *("axe-core.sarif", "spotbugs.sarif", "dockle.sarif", "tutorial-suppressions.sarif"),
    *("pytest.xml", "surefire-flaky.xml", "tst-disabled.xml"),
    *("openscap-ocp4.xml", "stig-manager.xml", "ios-sample-override.xml"),
]


STRICTER = {
    "openscap-ocp4.xml": {("not_applicable", "not_evaluated"): 193},
    "ios-sample-override.xml": {("pass", "fail"): 1},
}
"""The expected counts are those of scoring version 1, which trusted `notselected` and overrides."""


def expectations():
    return json.loads(public_file("reports/expected.json").read_bytes())


def test_every_public_sample_is_listed_here():
    assert set(expectations()) == set(SAMPLES)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_public_sample_reads_to_its_expected_counts(name):
    data, expected = public_file(f"reports/{name}").read_bytes(), expectations()[name]
    rules = {record.rule for record in open_report(data, scoring_version(NEWEST))[1].records}
    first, found = (statuses(data, sheet_of(*rules, under=version)) for version in (1, NEWEST))
    assert recognise(data) == expected["format"]
    assert len(rules) == expected["rules"]
    assert Counter(first.values()) == Counter(expected["pairs"])
    assert Counter((first[pair], status) for pair, status in found.items() - first.items()) == STRICTER.get(name, {})
    assert {item for item in found.items() if item[1] in ("pass", "fail")} <= statuses(data).items()
    gap = read_report(data, sheet_of(*rules)).files[0].gap
    assert "were missing" in gap.message if name == "spotbugs.sarif" else gap is None


def test_pytest_output_is_read(tmp_path):
    (tmp_path / "test_it.py").write_text(
        "import pytest\n"
        "@pytest.fixture\ndef broken(): raise OSError\n"
        "def test_passes(): pass\n"
        "def test_fails(): assert 1 == 2\n"
        "def test_crashes(broken): pass\n"
        "def test_skips(): pytest.skip('later')\n"
    )
    command = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", "--junitxml=out.xml"]
    subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    assert statuses((tmp_path / "out.xml").read_bytes()) == {
        ("test_it", "test_passes"): "pass",
        ("test_it", "test_fails"): "fail",
        ("test_it", "test_crashes"): "fail",
        ("test_it", "test_skips"): "not_evaluated",
    }


def test_a_sheet_drafted_from_ruff_follows_the_code_as_it_changes(tmp_path):
    def scan(source):
        (tmp_path / "my app.py").write_text(source)
        options = ["--isolated", "--no-cache", "--select=F", "--output-format=sarif"]
        command = [sys.executable, "-m", "ruff", "check", *options]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, check=False).stdout

    (tmp_path / "fine.py").write_text("x = 1\n")
    first, path = scan("import os\nimport re\n"), str(tmp_path.resolve() / "my app.py")
    sheet = drafted(first)
    [rule, _] = sheet.by_id
    assert statuses(first, sheet) == {(rule, path): "fail"}
    listed = statuses(first, sheet, ["./my app.py", "fine.py"])
    assert (listed[rule, "./my app.py"], listed[rule, "fine.py"]) == ("not_applicable", "pass")
    assert statuses(scan("x = 1\n"), sheet) == {(rule, ""): "pass"}
    later = statuses(scan("print(missing)\n"), sheet)
    assert [(pair[0], status) for pair, status in later.items()] == [("other-results", "fail"), (rule, "pass")]
