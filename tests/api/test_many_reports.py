"""Runs of several tools' reports, sent together or by later jobs, and reports that are not whole."""

import csv
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from ledger.commands.drafts import File
from tests.api.reporting import RELEASE, add, found, junit, scan, submit
from tests.projections.evidence.forging import period_bundle, run_bundle
from tests.projections.exports.helpers import pdf_text, sheets_of
from tests.site import Site, ok, refused, sheet_of, verdict

CRASHED = scan(invocations=[{"executionSuccessful": False, "exitCodeDescription": "out of memory"}])


@pytest.fixture
def site(lite):
    lite.admin.register(RELEASE)
    lite.job, lite.approver = lite.user("submitter", kind="service"), lite.user("approver")
    return lite


def flags(report):
    return {(f["rule"], f["subject"]): (f["tier"], f["occurrences"]) for f in report["findings"]}


def verifies(site, run):
    for result in (run_bundle(site, run).verify(site), site.verify()):
        assert result.exit_code == 0, result.output


def test_a_tool_that_has_not_reported_leaves_its_rules_undecided_until_a_later_job_adds_it(site):
    run = submit(site.job, junit())
    assert [item["rule"] for item in run["undecided"]] == ["B608", "other"]
    assert ok(site.approver.decide(run, reason="early"))["verdict"] == "pending"
    owner = site.user("approver")
    later = site.user("submitter", kind="service", owner=owner.id)
    whole = ok(add(later, run, scan()), 201)
    assert (whole["score"], whole["review"], whole["undecided"]) == (100, "awaiting", [])
    assert whole["basis"] != run["basis"]
    refused(owner.decide(whole), 403, "whoever submitted")
    assert ok(site.approver.decide(whole))["verdict"] == "honey"
    assert [file["part"] for file in later.report(run)["files"]] == ["file", "file.2"]
    assert later.get(f"/v1/runs/{run['id']}/files/file.2").content == scan()
    assert "added 1 report" in site.admin.verdict("replay", run["id"]).output
    verifies(site, run)


def test_a_later_report_erases_no_flag_no_skip_and_no_occurrence(site):
    run = submit(site.job, junit("a", "<failure/>"), junit("b", "<skipped/>"), scan(found("x"), found("x", rule="N")))
    again = scan(found("x"), found("y"), found("y", rule="N", level="error"))
    after = ok(add(site.job, run, junit("a"), junit("b"), again))
    after = ok(add(site.job, run, scan(), again))
    assert flags(after) == {
        ("tests", "c: a"): ("high", 1),
        ("other", "N: app/db.py"): ("high", 2),
        ("B608", "app/db.py"): ("mid", 2),
    }
    assert ([item["subject"] for item in after["undecided"]], after["corrections"]) == (["c: b"], [])
    verifies(site, run)


def test_stating_a_flag_again_lowers_neither_its_tier_nor_its_occurrences(site):
    run = submit(site.job, scan(found("x", rule="N", level="error"), found("y", rule="N")))
    after = ok(site.job.record(run, "other", "fail", "reworded", subject="N: app/db.py", detail="minor"))
    assert flags(after) == flags(run) == {("other", "N: app/db.py"): ("high", 2)}
    verifies(site, run)


def test_a_report_never_goes_to_another_targets_run_of_the_reference(site):
    shop, bank = (site.job.submit("release", reference="r", target=target) for target in ("shop", "bank"))
    refused(add(site.job, "release", scan(), reference="r"), 422, "runs of 2 targets")
    refused(add(site.job, "release", scan(), reference="r", target="mill"), 404, "and target 'mill'")
    refused(add(site.job, bank["id"], scan(), target="shop"), 422, "is not the run's")
    assert ok(add(site.job, "release", scan(), reference="r", target="shop"))["id"] == shop["id"]


def test_parallel_jobs_name_the_run_by_sheet_and_reference(site):
    refused(add(site.job, "release", junit(), reference="sha256:1"), 404, "submit one first")
    site.job.submit("release", reference="sha256:1")
    run = site.job.submit("release", reference="sha256:1")
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda n: add(site.job, "release", junit(n), reference="sha256:1"), range(6)))
    assert {ok(answer)["id"] for answer in answers} == {run["id"]}
    assert site.job.report(run)["counts"]["pass"] == 6
    with site.job.typed(key=site.key()) as client:
        sent = [client.add_reports(run["id"], [File("s", scan())], idempotency_key="k") for _ in range(2)]
    assert sent[0].position == sent[1].position
    verifies(site, run)


def test_a_sender_finds_the_run_in_its_own_list_from_then_on(folder, monkeypatch):
    with Site(folder) as site:
        site.admin.register(RELEASE)
        first, second, other = (site.user("submitter") for _ in range(3))
        run = submit(site.admin, junit())

        def listed(user, **query):
            return [row["id"] for row in ok(user.get("/v1/runs", params=query))["items"]]

        ok(add(first, run, scan()))
        assert [listed(user) for user in (first, second)] == [[run["id"]], []]
        monkeypatch.setattr("projections.index.rows._JOINER_CHARS", 20)
        ok(add(second, run, scan()))
        assert [listed(user) for user in (first, second, other)] == [[run["id"]], [run["id"]], []]
        assert listed(first, at=run["position"]) == []
        verifies(site, run)


def test_runs_that_take_no_more_reports(site):
    old = submit(site.job, junit(), target="main")
    submit(site.job, junit(), target="main", supersedes=old["id"])
    refused(add(site.job, old, scan()), 409, "superseded")
    refused(add(site.job, site.job.submit("release", blocked="no network"), scan()), 409, "blocked")
    run = submit(site.job, junit())
    refused(add(site.approver, run, scan()), 403, "submitter")
    refused(add(site.job, run), 422, "file")
    refused(add(site.job, run, scan(), b"notes"), 400, "report-2")
    ok(site.admin.post(f"/v1/runs/{run['id']}/erasure", json={"reason": "asked"}))
    refused(add(site.job, run, scan()), 409, "erased")


def test_adding_a_report_opens_no_document_and_no_other_sheet_to_a_stranger(site):
    refused(add(site.user("submitter"), site.job.submit("release", {"secret": 1}), scan()), 404)
    run = submit(site.job, junit(), reference="r")
    outsider = site.user("submitter:credit-*")
    refused(add(outsider, run, scan()), 404)
    refused(add(outsider, "release", scan(), reference="r"), 404)


def test_a_rule_that_is_switched_off_stays_so(site):
    rules = {"id": "t", "reported": True, "match": "*"}, {"id": "B608", "reported": True, "tool": "scan", "when": "web"}
    site.admin.register(sheet_of(*rules))
    run = site.job.submit("s", {"web": False})
    assert ok(add(site.job, run, scan()))["results"]["B608"] == "not_applicable"
    refused(add(site.job, run, scan(found("x"))), 422, "when")
    verifies(site, run)


def test_scanned_files_are_not_asked_of_another_tools_rules(site):
    run = submit(site.job, scan(), subjects=["a.py"])
    assert ok(add(site.job, run, junit()))["undecided"] == []
    assert submit(site.job, scan(), junit(), subjects=["a.py"])["undecided"] == []
    verifies(site, run)


def test_an_incomplete_run_is_never_honey_and_says_why_everywhere(site):
    run = submit(site.job, junit(), scan())
    run = ok(add(site.job, run, CRASHED))
    run = ok(add(site.job, run, scan()))
    assert run["incomplete"] == "report-1: the tool reported an error of its own (scan: out of memory)"
    refused(site.approver.decide(run), 422, "reason")
    approved = ok(site.approver.decide(run, reason="looks fine"))
    assert (approved["verdict"], approved["review"]) == ("pending", "approved")
    [row] = ok(site.admin.get("/v1/runs", params={"verdict": "pending"}))["items"]
    assert row["incomplete"] == "tool_error"
    exported = {
        name: site.admin.get("/v1/exports/runs", params={"format": name}).text for name in ("csv", "jsonl", "oscal")
    }
    assert next(csv.DictReader(exported.pop("csv").splitlines()))["incomplete"] == "tool_error"
    shown = [site.admin.verdict(command, run["id"]).output for command in ("show", "replay")]
    for text in (*exported.values(), *shown, period_bundle(site)["reports.jsonl"].decode()):
        assert "out of memory" in text
    verifies(site, run)
    ok(site.admin.post(f"/v1/runs/{run['id']}/erasure", json={"reason": "asked"}))
    assert site.admin.report(run)["incomplete"] == "the tool reported an error of its own"


def test_exports_for_people_give_the_gap_the_occurrences_and_the_rules_that_did_not_apply(site):
    run = submit(site.job, junit(tests=2), scan(found("x"), found("y")))
    book = sheets_of(site.admin.get("/v1/exports/runs", params={"format": "xlsx"}).content)
    [runs], [findings] = book["runs"], book["findings"]
    assert (runs["incomplete"], runs["not_applicable"], findings["occurrences"]) == (run["incomplete"], "other", 2)
    text = pdf_text(site.admin, run)
    assert all(words in text for words in ("counts more than it lists", "Did not apply other", "2 occurrences"))


def test_a_backtest_reads_every_report_again(site):
    run = submit(site.job, junit())
    ok(add(site.job, run, scan(found("x"))))
    ok(site.approver.decide(submit(site.job, junit(), scan(), tool_exit=3), reason="fine"))
    stricter = json.dumps(RELEASE).replace('"mid"', '"high"')
    result = ok(site.admin.post("/v1/backtests", content=stricter))
    assert (result["tested"], [(c["id"], c["after"]) for c in result["changed"]]) == (2, [(run["id"], "propolis")])


@pytest.fixture
def reports(tmp_path):
    folder = tmp_path / "surefire-reports"
    (folder / "module").mkdir(parents=True)
    for name in ("a", "module/b"):
        (folder / f"{name}.xml").write_bytes(junit(name))
    (folder / "a.txt").write_text("Tests run: 1")
    (folder / "failsafe-summary.xml").write_text("<failsafe-summary/>")
    (tmp_path / "scan.sarif").write_bytes(scan(found("x"), rules=[{"id": "B608", "name": "sql"}]))
    return folder


def test_a_folder_and_a_file_make_one_draft_and_one_run(site, reports, tmp_path):
    sheet, sarif = tmp_path / "sheet.yaml", tmp_path / "scan.sarif"
    sheet.write_text(verdict("sheet", "init", reports, sarif, "--slug", "drafted").stdout)
    checked = verdict("check", sheet, reports, sarif)
    assert (checked.exit_code, "sql (B608) [app/db.py]" in checked.stdout) == (1, True)
    assert all(f"left out: {reports / name}" in checked.stderr for name in ("a.txt", "failsafe-summary.xml"))
    site.admin.verdict("sheet", "add", sheet)
    first = site.job.verdict("submit", "drafted", reports, "--reference", "r", "--fail-on", "flag", "--json")
    assert (first.exit_code, [f["name"] for f in json.loads(first.stdout)["files"]]) == (0, ["a.xml", "module/b.xml"])
    assert site.job.verdict("add", "drafted", sarif, "--reference", "r", "--fail-on", "high").exit_code == 0
    killed = site.job.verdict("add", json.loads(first.stdout)["id"], sarif, "--tool-exit", "137", "--fail-on", "high")
    assert (killed.exit_code, "exit code 137" in killed.stdout) == (1, True)
    verifies(site, json.loads(first.stdout))


@pytest.mark.parametrize("left", [b"", b'<?xml version="1.0"?>\n<tests', junit()[:-5]])
def test_what_a_crashed_tool_left_in_a_folder_is_refused(reports, left):
    (reports / "c.xml").write_bytes(left)
    result = verdict("sheet", "init", reports)
    assert (result.exit_code, "c.xml" in result.stderr.splitlines()[-1]) == (2, True)
