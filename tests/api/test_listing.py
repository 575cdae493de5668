"""Lists, filters, and views of the past."""

import csv
import json
from datetime import timedelta
from itertools import product
from random import Random

from tests.site import CLEAN, MEMO, MEMO_CASES, MEMO_SHEET, THIN, folder_flags, ok, refused, verdict


def listed(user, **query):
    """Every run that a query gives, through pages of seven."""
    items, cursor = [], {}
    while True:
        page = ok(user.get("/v1/runs", params={"limit": 7, **query, **cursor}))
        items += page["items"]
        if not page["next"]:
            return items
        cursor = {"cursor": page["next"]}


def test_every_filter_agrees_with_the_reports_now_and_in_the_past(site):
    chance, approver, runs, positions = Random(1), site.user("approver"), [], []
    site.admin.register(MEMO_SHEET | {"slug": "other"})
    for number in range(40):
        sheet, case = chance.choice([MEMO, "other"]), chance.choice(MEMO_CASES)
        runs.append(site.admin.submit(sheet, case["document"], target=chance.choice("ab"), reference=str(number)))
        decided = approver.decide(
            chance.choice(runs), chance.choice(["approve", "approve", "reject", "escalate"]), reason="x"
        )
        positions.append(ok(decided)["position"])
    choices = {
        "sheet": [None, "other", f"{MEMO}@1.0"],
        "verdict": [None, "honey", "pending"],
        "review": [None, "awaiting"],
        "target": [None, "a"],
    }
    for at in ({}, {"at": positions[25]}):
        reports = [site.admin.report(run, **at) for run in reversed(runs) if run["position"] <= at.get("at", 10**9)]
        for values in product(*choices.values()):
            query = {name: value for name, value in zip(choices, values, strict=True) if value}
            expected = [
                (report["id"], report["verdict"], report["score"])
                for report in reports
                if all(
                    (report | {"sheet": report["sheet"]["slug"]})[name] == value.partition("@")[0]
                    for name, value in query.items()
                )
            ]
            assert [
                (item["id"], item["verdict"], item["score"]) for item in listed(site.admin, **query, **at)
            ] == expected
    assert [item["id"] for item in listed(site.admin, reference="7")] == [runs[7]["id"]]
    between = {"from": runs[3]["time"], "to": runs[5]["time"]}
    assert [item["id"] for item in listed(site.admin, **between)] == [run["id"] for run in runs[5:2:-1]]

    before = listed(site.admin)
    assert verdict("rebuild", *folder_flags(site.folder)).exit_code == 0
    assert listed(site.admin) == before
    assert site.verify().exit_code == 0


def test_a_submitter_sees_its_own_runs_and_an_owner_those_of_its_service(site):
    owner, stranger = site.user("submitter"), site.user("submitter")
    runs = [owner.submit(MEMO, CLEAN), site.user("submitter", kind="service", owner=owner.id).submit(MEMO, CLEAN)]
    assert [item["id"] for item in listed(owner)] == [run["id"] for run in reversed(runs)]
    assert listed(stranger) == listed(stranger, sheet=MEMO, verdict="pending") == []
    for route in ("", "/replay", "/bundle", "/files/document"):
        refused(stranger.get(f"/v1/runs/{runs[0]['id']}{route}"), 404)
    refused(stranger.get("/v1/comparisons", params={"after": runs[0]["id"]}), 404)
    refused(stranger.record(runs[0], "dscr_gate", "pass"), 404)


def test_as_of_never_shows_half_a_command(site):
    approver = site.user("approver")
    run = site.admin.submit(MEMO, CLEAN)
    approved = ok(approver.decide(run))
    for position in range(run["position"] - 9, run["position"]):
        refused(site.admin.get(f"/v1/runs/{run['id']}", params={"at": position}), 404)
        assert ok(site.admin.get("/v1/runs", params={"at": position})) == {
            "items": [],
            "next": None,
            "position": run["position"] - 9,
        }
    assert site.admin.report(run, at=run["position"]) == site.admin.report(run, at=run["time"])
    assert site.admin.report(run, at=run["time"])["verdict"] == "pending"
    assert site.admin.report(run, at=approved["approvals"][0]["time"])["verdict"] == "honey"
    assert site.admin.report(run, at=approved["approvals"][0]["time"][:10])["verdict"] == "honey"
    assert ok(site.admin.get("/v1/runs", params={"at": "2001-01-01T00:00:00+02:00"}))["position"] == 0


def test_a_withdrawal_stands_when_the_clock_has_gone_back(lite):
    approver, run = lite.user("approver"), lite.admin.submit(MEMO, CLEAN)
    approved = ok(approver.decide(run))
    lite.shift = timedelta(hours=-1)
    assert ok(approver.decide(run, "withdraw", reason="no"))["verdict"] == "pending"
    times = [json.loads(line)["time"] for line in lite.admin.get("/v1/events").text.splitlines()]
    assert times == sorted(times)
    assert lite.admin.report(run, at=approved["approvals"][0]["time"])["verdict"] == "honey"


def test_a_run_longer_than_a_page_of_the_log_is_read_whole(site):
    site.admin.register({"slug": "s", "version": "1.0", "eval_spec": {"rules": [{"id": "scan", "reported": True}]}})
    submitter = site.user("submitter")
    run = submitter.submit("s", subjects=[str(number) for number in range(11_000)])
    ok(submitter.record(run, "scan", "fail", subject="10999"))
    assert site.admin.report(run)["counts"] == run["counts"] | {"fail": 1, "not_evaluated": 10_999}
    assert site.admin.report(run, at=run["position"])["counts"]["not_evaluated"] == 11_000
    assert site.verify().exit_code == 0


def test_lists_and_exports_merge_many_cohorts_in_order(site, monkeypatch):
    monkeypatch.setattr("projections.index.search._MOST_MERGED", 12)
    monkeypatch.setattr("projections.index.listing._MOST_ROWS", 20)
    monkeypatch.setattr("projections.index.search._ROWS_AT_ONCE", 10)
    chance, people = Random(2), [site.user("submitter"), site.user("submitter"), site.admin]
    site.admin.register(MEMO_SHEET | {"version": "0.9.0"})
    for _ in range(90):
        names = {"target": chance.choice([None, "a", "a", "b"]), "reference": chance.choice([None, "r", "s"])}
        sheet, document = chance.choice([MEMO, MEMO, f"{MEMO}@0.9"]), chance.choice([CLEAN] * 5 + [THIN])
        run = chance.choice(people + people[:1] * 6).submit(sheet, document, **names)
        if chance.random() < 0.2:
            site.admin.submit(sheet, document, **names, supersedes=run["id"])
    everything = listed(site.admin)
    tests = {
        "sheet": {MEMO: lambda row: True, f"{MEMO}@0.9": lambda row: row["version"] == "0.9.0"},
        "verdict": {"pending": lambda row: row["verdict"] == "pending"},
        "target": {"a": lambda row: row["target"] == "a", "": lambda row: not row["target"]},
        "reference": {"r": lambda row: row["reference"] == "r", "": lambda row: not row["reference"]},
        "superseded": {"true": lambda row: row["superseded_by"], "false": lambda row: not row["superseded_by"]},
    }
    for _ in range(60):
        query = {name: chance.choice(list(tests[name])) for name in chance.sample(list(tests), chance.randint(1, 3))}
        expected = [row for row in everything if all(tests[name][value](row) for name, value in query.items())]
        assert listed(site.admin, **query) == expected
        assert listed(people[1], **query) == [row for row in expected if row["submitter"] == people[1].id]
        exported = site.admin.get("/v1/exports/runs", params={"format": "csv", **query}).text
        ids = [row["id"] for row in csv.DictReader(exported.removeprefix("\ufeff").splitlines())]
        assert ids == [row["id"] for row in reversed(expected)]
