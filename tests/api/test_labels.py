"""Choosing runs by label and by flagged rule, and labels as columns."""

import json

from projections.exports.labels import MOST_COLUMNS
from tests.projections.evidence.forging import period_bundle
from tests.projections.exports.helpers import PASSES, csv_rows, export, outcome, scan_sheet, sheets_of
from tests.site import ok


def targets(site, **query):
    return sorted(run["target"] for run in ok(site.admin.get("/v1/runs", params=query))["items"])


def test_runs_are_chosen_by_all_the_labels_that_are_named(site):
    site.admin.register(scan_sheet())
    labelled = {
        "one": {"env": "prod", "team": 'a"%b'},
        "two": {"env": "production", "team": "prod"},
        "three": ["env=prod", "urgent"],
        "four": None,
    }
    for target, labels in labelled.items():
        site.admin.submit("s", outcomes=PASSES, target=target, labels=labels)
    assert targets(site, label="env=prod") == targets(site, label="env=prod", sheet="s") == ["one", "three"]
    assert targets(site, label=["env=prod", 'team=a"%b']) == ["one"]
    assert targets(site, label="team") == ["one", "two"]
    assert targets(site, label="urgent") == ["three"]
    assert targets(site, label="env=Prod") == targets(site, label="env=") == targets(site, label="prod") == []
    listed = site.admin.verdict("runs", "--label", "env=prod", "--label", "urgent", "--json")
    assert [run["labels"] for run in json.loads(listed.stdout)["items"]] == [["env=prod", "urgent"]]
    verified = period_bundle(site, label="env=prod").verify(site)
    assert (verified.exit_code, "exactly 2 runs" in verified.stdout) == (0, True)


def test_runs_are_chosen_by_a_flagged_rule_now_and_as_they_stood(site):
    site.admin.register(scan_sheet())
    lifted = site.admin.submit("s", outcomes=[outcome("a", "fail"), PASSES[1]], target="lifted")
    site.admin.submit("s", outcomes=[outcome("a", "fail"), outcome("b", "fail")], target="both")
    site.admin.submit("s", outcomes=[outcome("a", "fail", evidence="inferred")], target="inferred")
    before = site.size()
    ok(site.user("approver").record(lifted, "a", "pass", "a false positive"))
    assert targets(site, flagged="a") == targets(site, flagged="b", sheet="s") == ["both"]
    assert targets(site, flagged="a", at=before) == ["both", "lifted"]
    assert site.verify().exit_code == 0


def test_each_label_is_a_column_and_stays_text(lite):
    lite.admin.register(scan_sheet())
    for labels in ({"env": "=1+1", "<a&b>": "x"}, ["urgent"], None):
        lite.admin.submit("s", outcomes=PASSES, labels=labels)
    titles = "label:env", "label:<a&b>", "label:urgent"
    table, book = csv_rows(export(lite.admin, "csv").content), sheets_of(export(lite.admin, "xlsx").content)["runs"]
    assert [[row[title] for title in titles] for row in table] == [["'=1+1", "x", ""], ["", "", "urgent"], [""] * 3]
    assert [[row[title] for title in titles] for row in book] == [["=1+1", "x", ""], ["", "", "urgent"], [""] * 3]


def test_labels_past_the_most_columns_share_one(lite):
    lite.admin.register(scan_sheet())
    for run in range(6):
        lite.admin.submit("s", outcomes=PASSES, labels={f"n{run}-{name}": "v" for name in range(20)})
    for rows in (csv_rows(export(lite.admin, "csv").content), sheets_of(export(lite.admin, "xlsx").content)["runs"]):
        assert sum(title.startswith("label:") for title in rows[0]) == MOST_COLUMNS
        assert [len(json.loads(row["other_labels"] or "{}")) for row in rows] == [0] * 5 + [20]
