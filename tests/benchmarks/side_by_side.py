"""The ledger against the baseline, on one machine in one run, both fully durable."""

import gc
import json
import os
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from hashlib import sha256
from itertools import count
from statistics import median

import httpx
from eventsourcing.application import Application

from api.opening import open_ledger
from projections.evidence.rehash import rehash
from projections.index.rebuild import rebuild
from tests.benchmarks import baseline
from tests.benchmarks.load import post, run_bodies, send
from tests.benchmarks.measuring import fresh_folder, median_time, row, title
from tests.postgres import free_port
from tests.site import MEMO_SHEET, Process

ROUNDS = 3
BULK_RUNS = 111_000
BODIES = run_bodies(6_000)
BATCHES = [BODIES[start : start + 1_000] for start in range(0, len(BODIES), 1_000)]


@contextmanager
def our_server(folder, workers):
    with Process(folder, "--workers", workers) as server:
        server.admin.register(MEMO_SHEET)
        time.sleep(workers - 1)
        yield server.url, server.user("submitter").token, server.user("approver").token


@contextmanager
def baseline_server(folder, workers, threaded, functions):
    settings = baseline.environment(folder.path.with_name("baseline.db"), folder.database_url)
    Application(settings).close()
    settings |= {"BASELINE_THREADED": threaded, "POSTGRES_ENABLE_DB_FUNCTIONS": functions, "CREATE_TABLE": "no"}
    url = f"http://127.0.0.1:{(port := free_port())}"
    flags = (
        f"--factory --port {port} --workers {workers} --no-access-log --log-level error --loop uvloop --http httptools"
    )
    command = [sys.executable, "-m", "uvicorn", f"{baseline.__name__}:create_app", *flags.split()]
    with subprocess.Popen(command, env=os.environ | settings) as process:
        try:
            httpx.Client(transport=httpx.HTTPTransport(retries=8)).get(url)
            time.sleep(workers - 1)
            yield url, "", ""
        finally:
            process.terminate()


def over_http(url, submitter, approver):
    """Each kind of work, as the median of a few rounds: requests a second, and the 99th percentile of latency."""
    runs, keys = [post("/v1/runs", body, submitter) for body in BODIES], count(10**9)
    send(url, runs[:500], 64)
    rounds = []
    for _ in range(ROUNDS):
        many = send(url, runs, 64)
        approvals = []
        for report in map(json.loads, many.answers):
            decision = {"decision": "approve", "basis": report.get("basis")}
            decision |= {"reason": "The sponsor makes up for it."} if report.get("findings") else {}
            approvals.append(post(f"/v1/runs/{report['id']}/approvals", json.dumps(decision).encode(), approver))
        keyed = [post("/v1/runs", body, submitter, next(keys)) for body in BODIES] if submitter else None
        rounds.append(
            {
                "Runs over HTTP, 64 clients": many,
                "The same, with idempotency keys": send(url, keyed, 64) if keyed else many,
                "Approvals over HTTP, 64 clients": send(url, approvals, 64),
                "Runs over HTTP, 1 client": send(url, runs[:1_500], 1),
            }
        )
    return {work: (median(r[work].rate for r in rounds), median(r[work].p99 for r in rounds)) for work in rounds[0]}


def in_bulk(url, submitter, _):
    """Events a second, as the median of batches of 1,000 runs sent one after another."""
    if submitter:
        bodies = [b"\n".join(b'{"run":%b}' % body for body in batch) for batch in BATCHES]
    else:
        bodies = [b"[%b]" % b",".join(batch) for batch in BATCHES]
    requests = [post("/v1/batches", bodies[number % len(bodies)], submitter) for number in range(BULK_RUNS // 1_000)]
    return 9_000 / median(send(url, requests, 1).latencies)


def bare_merkle(entries):
    level = [sha256(b"\x00" + entry).digest() for entry in entries]
    while len(level) > 1:
        pairs = iter(level)
        level = [sha256(b"\x01" + left + right).digest() for left, right in zip(pairs, pairs, strict=False)] + level[
            len(level) & ~1 :
        ]
    return level[0]


def best(postgres, server, settings):
    """For each kind of work, the figures under whichever settings do it fastest."""
    found = []
    for setting in settings:
        with fresh_folder(postgres) as folder, server(folder, *setting) as running:
            found.append({work: (*figures, setting) for work, figures in over_http(*running).items()})
    return {work: max(figures[work] for figures in found) for work in found[0]}


def compare(name, postgres):
    title(f"{name}, per second", "Work", "Baseline", "Ledger", "Ratio", "p99, baseline", "p99, ledger", "Best settings")
    functions = ("no", "yes") if postgres else ("no",)
    theirs = best(postgres, baseline_server, [(w, t, f) for w in (1, 2) for t in ("no", "yes") for f in functions])
    ours = best(postgres, our_server, [(1,), (2,)])
    for work, (rate, p99, setting) in ours.items():
        base, base_p99, base_setting = theirs[work]
        latencies = (f"{seconds * 1_000:.1f} ms" for seconds in (base_p99, p99))
        row(work, f"{base:,.0f}", f"{rate:,.0f}", f"{rate / base:.1f}x", *latencies, f"{base_setting} / {setting}")

    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    with fresh_folder(postgres) as folder:
        with baseline_server(folder, 1, "no", functions[-1]) as running:
            base_bulk = in_bulk(*running)
        with Application(baseline.environment(folder.path.with_name("baseline.db"), folder.database_url)) as stock:
            base_rebuild = 9 * BULK_RUNS / median_time(lambda: baseline.rebuild(stock), ROUNDS)
    with fresh_folder(postgres) as folder:
        with our_server(folder, 1) as running:
            bulk = in_bulk(*running)
        with closing(open_ledger(folder)) as ledger:
            view = ledger.view()
            rebuilt = view.position / median_time(lambda: rebuild(ledger), ROUNDS)
            rehashed = view.position / median_time(lambda: rehash(ledger.database, view.position), ROUNDS)
            entries = [entry for page in view.pages() for entry in page]
            assert bare_merkle(entries) == rehash(ledger.database, view.position)
    bare = len(entries) / median_time(lambda: bare_merkle(entries), ROUNDS)
    row("Bulk import, events", f"{base_bulk:,.0f}", f"{bulk:,.0f}", f"{bulk / base_bulk:.1f}x", "", "", "")
    row(
        "Rebuilding verdicts, events",
        f"{base_rebuild:,.0f}",
        f"{rebuilt:,.0f}",
        f"{rebuilt / base_rebuild:.1f}x",
        "",
        "",
        "",
    )
    row(
        "Rehashing, events, against bare hashing",
        f"{bare:,.0f}",
        f"{rehashed:,.0f}",
        f"{rehashed / bare:.0%}",
        "",
        "",
        "",
    )
    print("\nSettings are the baseline's (workers, handlers in threads, database functions) / the ledger's (workers).")
