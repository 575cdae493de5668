"""Long jobs, disk and start-up against commit b354992, whose `verdict` is named by RELEASED_VERDICT."""

import json
import os
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from unittest.mock import patch

from tests.benchmarks.features import SCAN
from tests.benchmarks.load import post, run_bodies, send
from tests.benchmarks.measuring import command, duration, fresh_folder, row, timed, title
from tests.site import CASES, CLEAN, MEMO, MEMO_SHEET, VERDICT, Process, ok

RUNS, OUTCOMES, ROUNDS = 15_000, 50_000, 3


class Side:
    """One release at its default settings, with a ledger of memos that it recorded itself."""

    def __init__(self, program, folder, bodies):
        self.program, self.folder, self.scratch = program, folder, folder.path.parent
        with Process(folder, program=program) as server:
            server.admin.register(MEMO_SHEET)
            lines = [b'{"run":%b}' % body for body in bodies]
            batches = (b"\n".join(lines[start : start + 1_000]) for start in range(0, len(lines), 1_000))
            send(server.url, [post("/v1/batches", batch, server.admin.token) for batch in batches], 1)
        self.disk = sum(file.stat().st_size for file in folder.path.iterdir()) / len(bodies)
        (self.scratch / "draft.json").write_text(json.dumps(MEMO_SHEET).replace("0.80", "0.70"))
        (self.scratch / "memo.json").write_text(json.dumps(CLEAN))

    def run(self, *arguments):
        return command(*arguments, user=self.server.admin, program=self.program)[0]

    def long_jobs(self):
        bundle = self.scratch / "period.zip"
        bundle.unlink(missing_ok=True)
        return {
            f"Exporting a bundle of {RUNS:,} runs": self.run("export", "--format", "bundle", "--output", bundle),
            "`verify` of that bundle": self.run("verify", bundle, "--key", self.server.key()),
            "A backtest over those runs": self.run("sheet", "backtest", self.scratch / "draft.json"),
        }

    def short_commands(self):
        admin, memo, bundle = self.server.admin, self.scratch / "memo.json", self.scratch / "run.zip"
        bundle.write_bytes(admin.get(f"/v1/runs/{admin.submit(MEMO, CLEAN)['id']}/bundle").content)
        return {
            "`--help`": self.run("--help"),
            "`check`": self.run("check", CASES / "dscr" / "sheet.json", memo),
            "`submit`": self.run("submit", MEMO, memo),
            "`verify` of one run": self.run("verify", bundle, "--key", self.server.key()),
        }

    def one_more_outcome(self):
        """Each request has a connection of its own, so that any worker may get it."""
        admin = self.server.user("submitter")
        admin.headers["connection"] = "close"
        self.server.admin.register(SCAN)
        outcomes = [{"rule": "all", "subject": f"file{number}", "status": "pass"} for number in range(OUTCOMES)]
        run = admin.submit("scan", outcomes=outcomes)
        times = [timed(lambda n=n: ok(admin.record(run, "all", "pass", subject=f"more{n}"))) for n in range(9)]
        return {f"One more outcome on a run of {OUTCOMES:,}": median(times)}


def measure(name, postgres):
    if not (released := os.environ.get("RELEASED_VERDICT")):
        print("\nThe part `released` is left out: set RELEASED_VERDICT to a `verdict` installed from commit b354992.")
        return
    bodies = run_bodies(RUNS)
    with ExitStack() as stack:
        # An installed package has its bytecode, so both sides get theirs, even where Python is told to keep none.
        cached = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": stack.enter_context(TemporaryDirectory())}
        stack.enter_context(patch.dict(os.environ, cached))
        programs = Path(released).absolute(), VERDICT
        sides = [Side(program, stack.enter_context(fresh_folder(postgres)), bodies) for program in programs]
        for side in sides:
            side.server = stack.enter_context(Process(side.folder, program=side.program, workers=None))
        title(f"{name}, against commit b354992", "Work", "That commit", "Now", "Gain")
        for work, rounds in (Side.long_jobs, ROUNDS), (Side.short_commands, 3 * ROUNDS), (Side.one_more_outcome, 1):
            # The sides take turns, so that a machine whose speed drifts treats them alike.
            turns = [[work(side) for side in sides] for _ in range(rounds)]
            for label in turns[0][0]:
                then, now = (median(turn[side][label] for turn in turns) for side in (0, 1))
                row(label, duration(then), duration(now), f"{then / now:.2f}x")
    if not postgres:
        then, now = (side.disk for side in sides)
        row("Disk for a run with a 2 KB memo", f"{then:,.0f} bytes", f"{now:,.0f} bytes", f"{then / now:.2f}x")
