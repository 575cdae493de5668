"""OSCAL assessment results."""

import re
import subprocess
from pathlib import Path

from tests.projections.exports.helpers import PASSES, export, outcome, reported, scan_sheet
from tests.shared import require
from tests.site import CLEAN, MEMO, THIN, ok, sheet_of

TRESTLE = Path(__file__).parents[3] / ".tools" / "trestle" / "bin" / "python"
AWKWARD_IDS = ["1st", "a b", "a_x0020_b", "a/b:c", " padded ", "漢字", "-", "😀", "a\u2028b"]


def results(user, **query):
    return export(user, "oscal", **query).json()["assessment-results"]["results"]


def test_compliance_trestle_accepts_ordinary_awkward_and_empty_exports(lite, tmp_path):
    require(TRESTLE.exists(), "compliance-trestle (in .tools/trestle)")
    lite.admin.register(
        sheet_of(*(reported(name, label=" two\nlines ", controls=[name, f"F:{name}"]) for name in AWKWARD_IDS))
    )
    approver = lite.user("approver", name=" *Bold*\n")
    ok(approver.decide(lite.admin.submit(MEMO, CLEAN)))
    ok(approver.decide(lite.admin.submit(MEMO, THIN), "reject", reason="a\0b\n\n# c "))
    flags = [outcome(name, "fail", name, detail=" \n") for name in AWKWARD_IDS]
    lite.admin.submit("s", target=" ", reference="\u00a0x\u2003", outcomes=flags)
    lite.admin.submit("s", outcomes=[outcome(name, "not_applicable") for name in AWKWARD_IDS])
    lite.admin.submit("s", blocked="a firewall")
    for name, query in {"all": {}, "empty": {"target": "none "}}.items():
        folder = tmp_path / "assessment-results" / name
        folder.mkdir(parents=True)
        (folder / "assessment-results.json").write_bytes(export(lite.admin, "oscal", **query).content)
    for command in (["init"], ["validate", "--all"]):
        done = subprocess.run([TRESTLE, "-m", "trestle", *command], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("VALID: ") == 2


def test_awkward_rule_ids_become_distinct_tokens(lite):
    lite.admin.register(sheet_of(*map(reported, [*AWKWARD_IDS, "GEO-1.a_b"])))
    lite.admin.submit("s", blocked="a firewall")
    tokens = [finding["target"]["target-id"] for finding in results(lite.admin)[0]["findings"]]
    assert (len(set(tokens)), tokens[-1]) == (len(AWKWARD_IDS) + 1, "GEO-1.a_b")
    assert all(re.fullmatch(r"[A-Za-z_][\w.-]*", token, re.ASCII) for token in tokens)


def test_only_a_rule_of_direct_passes_is_satisfied(lite):
    plain = map(reported, ["passed", "failed", "silent", "inferred", "erred", "partly", "skipped"])
    lite.admin.register(sheet_of(*plain, reported("live", subchecks=["offline", {"id": "online", "live": True}])))
    outcomes = [
        *(outcome("passed", "pass"), outcome("failed", "fail"), outcome("erred", "error")),
        *(outcome("inferred", "pass", evidence="inferred"), outcome("skipped", "not_applicable")),
        *(outcome("partly", "pass", "/a"), outcome("partly", "not_evaluated", "/b")),
        {"rule": "live", "subchecks": {"offline": "pass"}},
    ]
    assert lite.admin.submit("s", outcomes=outcomes)["results"]["live"] == "clear"
    targets = [finding["target"] for finding in results(lite.admin)[0]["findings"]]
    assert {target["target-id"]: (target["status"]["state"], target["status"]["reason"]) for target in targets} == {
        "passed": ("satisfied", "pass"),
        "failed": ("not-satisfied", "fail"),
        **dict.fromkeys(["silent", "inferred", "erred", "partly", "live"], ("not-satisfied", "other")),
    }


def test_a_finding_leads_to_its_observations_whose_text_is_not_markdown(lite):
    lite.admin.register(scan_sheet())
    lite.admin.submit("s", outcomes=[outcome("a", "fail", detail="![x](y) <b> _z_ a_b"), PASSES[1]])
    [result] = results(lite.admin)
    [observation] = result["observations"]
    assert result["findings"][0]["related-observations"] == [{"observation-uuid": observation["uuid"]}]
    assert observation["description"] == r"!\[x\](y) \<b\> \_z_ a_b"


def test_a_result_reviews_the_controls_of_the_rules_that_applied_and_no_others(lite):
    rules = reported("a", controls=["SOC2:CC8.1", "NIST:ac-2"]), reported("b", controls=["SOC2:CC7.1"])
    lite.admin.register(sheet_of(*rules))
    lite.admin.submit("s", outcomes=[PASSES[0], outcome("b", "not_applicable")])
    lite.admin.submit(MEMO, CLEAN)
    mapped, unmapped = (result["reviewed-controls"]["control-selections"] for result in results(lite.admin))
    assert [(found["props"][0]["value"], found["include-controls"]) for found in mapped] == [
        ("SOC2", [{"control-id": "CC8.1"}]),
        ("NIST", [{"control-id": "ac-2"}]),
    ]
    assert ["include-all" in found for found in mapped + unmapped] == [False, False, True]
    [finding] = results(lite.admin)[0]["findings"]
    assert [prop["value"] for prop in finding["props"] if prop["name"] == "control"] == ["SOC2:CC8.1", "NIST:ac-2"]
