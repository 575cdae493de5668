"""Lists under a scope against lists without one, at a million events. `BENCH_EVENTS` sets another size."""

import json
import os
from random import Random

import psycopg

from tests.benchmarks import console
from tests.benchmarks.load import post, run_bodies, send
from tests.benchmarks.measuring import duration, fresh_folder, median_time, row, title
from tests.site import CLEAN, MEMO_SHEET, Process

EVENTS = int(os.environ.get("BENCH_EVENTS", 1_000_000))
SLUGS = [f"{line}-{number}" for line in ("credit", "release") for number in range(10)]
SCOPES = {
    "Half of the sheets": ["auditor:credit-*"],
    "One sheet of twenty": ["auditor:credit-3"],
    "A sheet with one old run": ["auditor:rare"],
    "Half, and one's own runs of the rest": ["auditor:credit-*", "submitter"],
}
LISTS = {"first page": "/v1/runs", "a verdict": "/v1/runs?verdict=propolis", "a target": "/v1/runs?target=busy"}


def fill(server):
    """Fifty submitters spread their runs over twenty sheets, which makes some thousands of cohorts."""
    chance, runs = Random(1), list(map(json.loads, run_bodies(500, seed=2)))
    for slug in (*SLUGS, "rare"):
        server.admin.register(MEMO_SHEET | {"slug": slug})
    server.admin.submit("rare", CLEAN)
    tokens = [server.user("submitter").token for _ in range(50)]

    def batch():
        chosen = (run | {"sheet": chance.choice(SLUGS)} | {"target": "busy"} for run in runs[::2])
        others = (run | {"sheet": chance.choice(SLUGS)} for run in runs[1::2])
        body = "\n".join(json.dumps({"run": run}) for run in (*chosen, *others))
        return post("/v1/batches", body.encode(), chance.choice(tokens))

    while server.size() < EVENTS:
        send(server.url, (batch() for _ in range(4)), 2)
    if url := server.folder.database_url:
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute("VACUUM ANALYZE")


def measure(name, postgres):
    with fresh_folder(postgres) as folder, Process(folder) as server:
        fill(server)

        def times(*roles):
            user = server.user(*roles)
            clients = {label: (user, path) for label, path in LISTS.items()}
            clients["the overview page"] = console.sign_in(server.url, user.token), "/"
            return {
                label: median_time(lambda client=client, path=path: client.get(path).raise_for_status(), 51)
                for label, (client, path) in clients.items()
            }

        times("auditor")  # Warm the caches, which would otherwise count against the lists with no scope.
        plain = times("auditor")
        title(f"{name}, lists under a scope, on {server.size():,} events", "Scope", "List", "None", "Scoped", "Ratio")
        for scope, roles in SCOPES.items():
            for label, seconds in times(*roles).items():
                row(scope, label, duration(plain[label]), duration(seconds), f"{seconds / plain[label]:.1f}x")
