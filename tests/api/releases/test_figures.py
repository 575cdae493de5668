"""`controls` and `stats`."""

import json
from datetime import timedelta

import pytest

from tests.releasing import INJECTION, SECRET, release_sheet
from tests.site import CLEAN, MEMO, ok, refused


def controls(user, *options):
    found = json.loads(user.verdict("controls", "--json", *options).stdout)["controls"]
    return {row["control"]: [row[name] for name in ("runs", "passes", "flags", "waivers", "gaps")] for row in found}


def test_each_control_has_its_runs_passes_flags_waivers_and_gaps(team):
    assert "no evidence" in team.bob.verdict("controls").stdout
    team.build()
    team.waive(team.build("q(a)"))
    team.build("q(a)")
    team.waive(team.build(("key", "conf.py", "secret")), "accepted_risk")
    team.build(tool_exit=2)
    team.ci.submit("s", outcomes=[{"rule": "secret", "status": "pass"}])
    team.ci.submit(MEMO, CLEAN)
    team.site.shift = timedelta(days=40)
    later = team.build()
    assert controls(team.bob) == {"SOC2:CC6.1": [7, 5, 1, 1, 1], "SOC2:CC7.1": [7, 3, 2, 2, 2]}
    assert controls(team.bob, "--from", later["time"][:10])["SOC2:CC7.1"] == [1, 1, 0, 0, 0]
    assert "1 run under no control" in team.bob.verdict("controls").stdout
    assert controls(team.site.user("auditor:other-*", "gate")) == {}


def test_a_patch_maps_earlier_runs_to_a_control_and_takes_none_from_one(team):
    team.build("q(a)")
    before = team.site.size()
    team.admin.register(release_sheet(INJECTION | {"controls": ["ISO27001:A.8.28"]}, SECRET, version="1.0.1"))
    assert controls(team.bob)["ISO27001:A.8.28"] == controls(team.bob)["SOC2:CC7.1"] == [1, 0, 1, 0, 0]
    assert "ISO27001:A.8.28" not in controls(team.bob, "--at", before)
    refused(team.admin.post("/v1/sheets", json=release_sheet(INJECTION | {"controls": ["SOC2:"]})), 422, "control")


def test_statistics_by_period_sheet_target_and_label(team):
    clean = team.build(labels={"team": "pay"})
    team.build("q(a)", labels={"team": "pay"}, target="bank")
    team.build("q(a)", ("key", "conf.py", "secret"), by=team.ann)
    team.site.shift = timedelta(days=400)
    team.approve(clean)
    team.ci.submit(MEMO, CLEAN)

    def sizes(by, user=team.bob):
        return {group["key"]: group["runs"] for group in ok(user.get("/v1/stats", params={"by": by}))["groups"]}

    assert (sizes("sheet"), sizes("sheet", team.ci)) == ({MEMO: 1, "s": 3}, {MEMO: 1, "s": 2})
    assert (sizes("target"), sizes("label:team")) == ({"bank": 1, "shop": 2, None: 1}, {"pay": 2, None: 2})
    assert [list(sizes(by).values()) for by in ("day", "week", "month", "quarter", "year")] == [[3, 1]] * 5
    total = json.loads(team.bob.verdict("stats", "--sheet", "s", "--json").stdout)["total"]
    assert total["verdicts"] == {"honey": 1, "jelly": 1, "propolis": 1, "pending": 0}
    assert total["score"] == {"runs": 3, "least": 0, "median": 50, "mean": 50, "most": 100}
    assert total["seconds_to_approval"]["median"] == pytest.approx(400 * 86_400, abs=60)
    assert [(rule["rule"], rule["runs"]) for rule in total["most_flagged"]] == [("sql", 2), ("secret", 1)]
    assert "400 d" in team.bob.verdict("stats", "--by", "label:team").stdout
    refused(team.bob.get("/v1/stats", params={"by": "colour"}), 422, "label:NAME")
