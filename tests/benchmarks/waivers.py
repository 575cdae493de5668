"""A ledger with 10,000 waivers in force against one with none, side by side. `BENCH_WAIVERS` sets another number."""

import json
import os
from statistics import median

from tests.benchmarks.load import post, run_bodies, send
from tests.benchmarks.measuring import command, duration, fresh_folder, median_time, row, timed, title
from tests.releasing import DIGEST, Team, scan
from tests.site import CLEAN, MEMO, MEMO_SHEET, Process, ok

WAIVERS = int(os.environ.get("BENCH_WAIVERS", 10_000))
PER_RUN = 1_000


def fill(team):
    """All are of the sheet and target that the measured scans go to, half of each kind."""
    for start in range(0, WAIVERS, PER_RUN):
        files = [f"old/{number}.py" for number in range(start, min(start + PER_RUN, WAIVERS))]
        run = team.build(*(("q(a)", file) for file in files))
        requests = (
            {"run": run["id"], "rule": "sql", "subject": file, "expires": "300d", "reason": "a constant"}
            | {"kind": ("not_an_issue", "accepted_risk")[number % 2]}
            for number, file in enumerate(files)
        )
        send(team.site.url, (post("/v1/waivers", json.dumps(one).encode(), team.ci.token) for one in requests), 16)
        asked = ok(team.ann.get("/v1/waivers", params={"state": "requested", "limit": PER_RUN}))["items"]
        grants = (
            post(f"/v1/waivers/{one['id']}/approvals", b'{"decision":"approve"}', team.ann.token) for one in asked
        )
        send(team.site.url, grants, 16)
    assert ok(team.ann.get("/v1/waivers", params={"state": "in_force"}))["total"] == WAIVERS


def jobs(team):
    """What is timed, with how often."""
    team.admin.register(MEMO_SHEET)
    fresh = [("q(a)", f"new/{number}.py") for number in range(18)]
    unwaived, waived = scan(*fresh, "q(a)", ("q(a)", "b.py")), scan(*fresh, ("q(a)", "old/0.py"), ("q(a)", "old/1.py"))
    all_waived = scan(*(("q(a)", f"old/{number}.py") for number in range(min(WAIVERS, PER_RUN))))
    run = team.send(waived, reference="small")
    memos = [post("/v1/runs", body, team.ci.token) for body in run_bodies(1_000, seed=1)]

    def get(path, **query):
        return lambda: team.admin.get(path, params=query).raise_for_status()

    return {
        "Submit a memo": (lambda: team.ci.submit(MEMO, CLEAN), 201),
        "Submit a scan with 20 findings, none waived": (lambda: team.send(unwaived), 201),
        "The same, with one excused and one accepted": (lambda: team.send(waived), 201),
        "Submit a scan with 1,000 findings, all waived": (lambda: team.send(all_waived), 51),
        "1,000 memos from 64 clients": (lambda: send(team.site.url, iter(memos), 64), 5),
        "Issue a token": (lambda: ok(team.admin.post("/v1/tokens", json={"principal": team.ci.id})), 51),
        "Ask the gate about the run with 20 findings": (get("/v1/gate", sheet="s", reference="small"), 201),
        "Ask it about the one with 1,000": (get("/v1/gate", sheet="s", reference=DIGEST), 51),
        "Replay a run": (get(f"/v1/runs/{run['id']}/replay"), 51),
        "Export a run's bundle": (get(f"/v1/runs/{run['id']}/bundle"), 21),
    }


def measure(name, postgres):
    with fresh_folder(postgres) as one, fresh_folder(postgres) as other, Process(one) as bare, Process(other) as full:
        teams = Team(bare), Team(full)
        filling = timed(lambda: fill(teams[1]))
        without, within = map(jobs, teams)
        title(f"{name}, with {WAIVERS:,} waivers in force", "Work", "None", "With them", "Ratio")
        for label, (work, repeats) in without.items():
            # In turns, so that both meet the same noise.
            before, after = map(
                median, zip(*((timed(work), timed(within[label][0])) for _ in range(repeats)), strict=True)
            )
            row(label, duration(before), duration(after), f"{after / before:.2f}x")
        row("Request and grant them all, from 16 clients", "", duration(filling), "")
        bundle = other.path.with_name("sheet.zip")
        exported = command("export", "--sheet", "s", "--output", bundle, user=full.admin)
        row("Export the sheet's bundle", "", duration(exported[0]), "")
        row("Verify it", "", duration(command("verify", bundle, "--key", full.key(), codes=(0,))[0]), "")
        row("A page of the register", "", duration(median_time(lambda: ok(full.admin.get("/v1/waivers")))), "")
