"""What grows with the ledger: requests, pages, exports and verification, from 1,000 runs to 10,000,000 events."""

import json
import time
from itertools import count, cycle
from random import Random

import psycopg

from tests.benchmarks import console
from tests.benchmarks.load import post, run_bodies, send
from tests.benchmarks.measuring import command, duration, fresh_folder, median_time, row, title, watching
from tests.site import CLEAN, MEMO, MEMO_SHEET, Process, folder_flags, ok

BODIES = run_bodies(20_000, seed=2)
OTHER = "other"


def batch(start, token):
    """Half of the first submitter's runs share a target. All of the second's have another sheet, and one reference."""
    runs = list(map(json.loads, BODIES[start : start + 1_000]))
    for number, run in enumerate(runs):
        run |= {"sheet": OTHER, "reference": "nightly"} if start % 2_000 else {"target": "busy"} if number % 2 else {}
    return post("/v1/batches", "\n".join(json.dumps({"run": run}, separators=",:") for run in runs).encode(), token)


class Growing:
    def __init__(self, server):
        self.server, self.admin, self.ids = server, server.admin, []
        self.admin.register(MEMO_SHEET)
        for changes in ({"slug": "rare"}, {"slug": OTHER}, {"version": "0.9.0"}):
            self.admin.register(MEMO_SHEET | changes)
        self.submitter, second, self.rare_submitter = (server.user("submitter") for _ in range(3))
        self.rare = self.rare_submitter.submit("rare", CLEAN, target="rare", reference="rare")
        ok(self.admin.decide(self.rare))
        self.rare_submitter.submit(f"{MEMO}@0.9.0", CLEAN)
        tokens = cycle([self.submitter.token, second.token])
        self.batches = cycle([batch(start, next(tokens)) for start in range(0, len(BODIES), 1_000)])
        self.keys = count(10**9)

    def grow_to(self, runs):
        requests = (next(self.batches) for _ in range((runs - len(self.ids)) // 1_000))
        self.ids += [
            item["id"] for answer in send(self.server.url, requests, 2).answers for item in json.loads(answer)["items"]
        ]
        if url := self.server.folder.database_url:
            with psycopg.connect(url, autocommit=True) as connection:
                connection.execute("VACUUM ANALYZE")
                connection.execute("CHECKPOINT")
        time.sleep(1)

    def requests(self):
        """The median time of each request, on runs and positions drawn from the whole ledger."""
        chance, size, get = Random(1), self.server.size(), self.admin.get
        middle = self.admin.report({"id": self.ids[len(self.ids) // 2]})["time"]
        filters = {
            "no filter": {},
            "a common verdict": {"verdict": "propolis"},
            "a rare verdict": {"verdict": "honey"},
            "a rare sheet": {"sheet": "rare"},
            "a common sheet and a rare review": {"sheet": MEMO, "review": "rejected"},
            "a rare version of a common sheet": {"sheet": f"{MEMO}@0.9.0"},
            "a busy target and a rare verdict": {"target": "busy", "verdict": "honey"},
            "a busy target and a busy reference that never meet": {"target": "busy", "reference": "nightly"},
            "no target": {"target": ""},
            "current runs": {"superseded": "false"},
            "a rare target": {"target": "rare"},
            "a rare reference": {"reference": "rare"},
            "superseded runs": {"superseded": "true"},
            "a period": {"to": middle},
        }
        work = {
            "Report": lambda: get(f"/v1/runs/{chance.choice(self.ids)}"),
            "Proof": lambda: get(f"/v1/log/proof/{chance.randint(1, size)}"),
            "Append": lambda: self.submitter.post(
                "/v1/runs", content=chance.choice(BODIES), headers={"idempotency-key": str(next(self.keys))}
            ),
            **{
                f"First page, {name}": lambda query=query: get("/v1/runs", params=query)
                for name, query in filters.items()
            },
            "First page, a rare submitter": lambda: self.rare_submitter.get("/v1/runs"),
            "First page, a busy submitter and a rare verdict": lambda: self.submitter.get("/v1/runs?verdict=honey"),
            "First page, a busy submitter and a busy sheet that never meet": lambda: self.submitter.get(
                f"/v1/runs?sheet={OTHER}"
            ),
        }
        return {name: median_time(lambda ask=ask: ask().raise_for_status(), 101) for name, ask in work.items()}

    def pages(self):
        browser = console.sign_in(self.server.url, self.admin.token)
        paths = console.paths(self.ids[-1], self.ids[-3])
        return {
            name: median_time(lambda path=path: browser.get(path).raise_for_status(), 31)
            for name, path in paths.items()
        }

    def long_work(self, name):
        title(f"{name}, on 1,000,000 events", "Work", "Time", "Peak memory, command", "Peak memory, server", "Size")
        folder, key = self.server.folder, self.server.key()
        for form in ("csv", "jsonl", "xlsx", "oscal", "bundle"):
            output = folder.path.with_name(f"export.{form}")
            with Process(folder) as fresh, watching(fresh.process.pid) as server_peak:
                seconds, peak, _ = command("export", "--format", form, "--output", output, user=fresh.admin)
            row(
                f"`export --format {form}`",
                duration(seconds),
                f"{peak} MB",
                f"{server_peak[0]} MB",
                f"{output.stat().st_size >> 20} MB",
            )
        offline = {
            "`verify` of that bundle": ("verify", output, "--key", key),
            "`verify --data`": ("verify", *folder_flags(folder)),
            "`rebuild`": ("rebuild", *folder_flags(folder)),
            "`backup`": ("backup", folder.path.with_name("backup.db"), *folder_flags(folder)),
            "`restore`, into SQLite": (
                "restore",
                folder.path.with_name("backup.db"),
                *("--data", folder.path.with_name("restored"), "--key-file", folder.key_path),
            ),
            "`sample --size 25`": ("sample", "--size", 25, "--seed", "s", "--output", folder.path.with_name("sample")),
            "`exceptions`": ("exceptions",),
        }
        for label, arguments in offline.items():
            seconds, peak, _ = command(*arguments, user=self.admin)
            row(label, duration(seconds), f"{peak} MB", "", "")

    def bytes_per_run(self):
        folder = self.server.folder
        if folder.database_url is None:
            return folder.sqlite_path.stat().st_size // len(self.ids)
        with psycopg.connect(folder.database_url) as connection:
            return connection.execute("SELECT pg_database_size(current_database())").fetchone()[0] // len(self.ids)


def _print_ratios(heading, columns, small, large):
    title(heading, "Request", *columns, "Ratio")
    for name in small:
        row(name, duration(small[name]), duration(large[name]), f"{large[name] / small[name]:.1f}x")


def many_cohorts(name, postgres):
    """Fifty submitters, twenty sheets and three verdicts, at 100,000 events and at 1,000,000."""
    chance, runs, found = Random(1), list(map(json.loads, BODIES[:1_000])), []
    filters = {"One sheet": "sheet=s3", "A verdict": "verdict=pending", "Current runs": "superseded=false"}
    with fresh_folder(postgres) as folder, Process(folder) as server:
        for number in range(20):
            server.admin.register(MEMO_SHEET | {"slug": f"s{number}"})
        tokens = [server.user("submitter").token for _ in range(50)]

        def lines(size):
            return "\n".join(json.dumps({"run": run | {"sheet": f"s{chance.randrange(20)}"}}) for run in runs[:size])

        def first_page(query):
            return median_time(lambda: server.admin.get(f"/v1/runs?{query}").raise_for_status(), 101)

        for size, batches in ((220, 1), (1_000, 2)):
            send(server.url, (post("/v1/batches", lines(size).encode(), token) for token in tokens * batches), 2)
            found.append({label: first_page(query) for label, query in filters.items()})
    _print_ratios(f"{name}, first pages among many cohorts", ("100,000 events", "1,000,000 events"), *found)


def measure(name, postgres):
    many_cohorts(name, postgres)
    with fresh_folder(postgres) as folder, Process(folder) as server:
        ledger = Growing(server)
        ledger.grow_to(1_000)
        small_pages = ledger.pages()
        ledger.grow_to(11_000)
        small = ledger.requests()
        ledger.grow_to(111_000)
        _print_ratios(f"{name}, the console", ("1,000 runs", "111,000 runs"), small_pages, ledger.pages())
        ledger.long_work(name)
        ledger.grow_to(1_111_000)
        _print_ratios(f"{name}, as the log grows", ("100,000 events", "10,000,000 events"), small, ledger.requests())
        print(f"\nDisk: {ledger.bytes_per_run():,} bytes a run, of which the memo is {len(BODIES[0]):,}.")
