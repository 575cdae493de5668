"""The ledger against the baseline, on one machine in one run, both fully durable."""

import gc
import json
import os
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from functools import partial
from hashlib import sha256
from itertools import count, product
from statistics import median

import httpx
from eventsourcing.application import Application

from api.service.wiring import open_ledger
from projections.evidence.rehash import rehash
from projections.index.rebuild import rebuild
from tests.benchmarks import baseline
from tests.benchmarks.load import post, run_bodies, send
from tests.benchmarks.measuring import fresh_folder, median_time, row, timed, title
from tests.postgres import free_port
from tests.site import MEMO_SHEET, Process

ROUNDS = 5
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
def baseline_server(folder, workers, threaded, functions, tuned=False):
    settings = baseline.environment(folder.path.with_name("baseline.db"), folder.database_url, tuned)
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


def over_http(url, submitter, approver, requests):
    """The result of each kind of work."""
    runs, keys = [post("/v1/runs", body, submitter) for body in BODIES[:requests]], count(10**9)
    send(url, runs[:500], 64)
    many, approvals = send(url, runs, 64), []
    for report in map(json.loads, many.answers):
        decision = {"decision": "approve", "basis": report.get("basis")}
        decision |= {"reason": "The sponsor makes up for it."} if report.get("findings") else {}
        approvals.append(post(f"/v1/runs/{report['id']}/approvals", json.dumps(decision).encode(), approver))
    keyed = [post("/v1/runs", body, submitter, next(keys)) for body in BODIES[:requests]]
    return {
        "Runs over HTTP, 64 clients": many,
        "The same, with idempotency keys": send(url, keyed, 64) if submitter else many,
        "Approvals over HTTP, 64 clients": send(url, approvals, 64),
        "Runs over HTTP, 1 client": send(url, runs[: requests // 4], 1),
    }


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


def trial(postgres, server, setting, requests):
    with fresh_folder(postgres) as folder, server(folder, *setting) as running:
        return over_http(*running, requests)


def fastest(postgres, server, settings):
    """For each kind of work, the setting that does it fastest in a short trial."""
    found = {setting: trial(postgres, server, setting, 2_000) for setting in settings}
    return {work: max(found, key=lambda setting: found[setting][work].rate) for work in found[settings[0]]}


def print_rates(work, stock, tuned, ledger, *more):
    row(
        work,
        *(f"{rate:,.0f}" for rate in (stock, tuned, ledger)),
        f"{ledger / stock:.2f}x",
        f"{ledger / tuned:.1f}x",
        *more,
    )


def compare_requests(postgres):
    theirs = fastest(
        postgres, baseline_server, list(product((1, 2), ("no", "yes"), ("no", "yes") if postgres else ("no",)))
    )
    ours = fastest(postgres, our_server, [(1,), (2,)])
    sides = [
        (baseline_server, theirs, []),
        (partial(baseline_server, tuned=True), theirs, []),
        (our_server, ours, [(1,)]),
    ]
    # The sides take turns, so that a machine whose speed drifts treats them alike.
    rounds = [
        [
            {setting: trial(postgres, server, setting, len(BODIES)) for setting in {*best.values(), *always}}
            for server, best, always in sides
        ]
        for _ in range(ROUNDS)
    ]
    for work in ours:
        results = [[turn[side][best[work]][work] for turn in rounds] for side, (_, best, _) in enumerate(sides)]
        p99 = " / ".join(f"{median(result.p99 for result in results[side]) * 1_000:.1f}" for side in (0, 2))
        alone = median(turn[2][1,][work].rate for turn in rounds)
        workers, threaded, functions = theirs[work]
        settings = f"{workers}{'t' * (threaded == 'yes')}{'f' * (functions == 'yes')} / {ours[work][0]}"
        print_rates(work, *(median(result.rate for result in side) for side in results), f"{alone:,.0f}", p99, settings)


def baseline_in_bulk(postgres, tuned):
    with fresh_folder(postgres) as folder:
        with baseline_server(folder, 1, "no", "yes" if postgres else "no", tuned) as running:
            imported = in_bulk(*running)
        with Application(
            baseline.environment(folder.path.with_name("baseline.db"), folder.database_url, tuned)
        ) as stock:
            return imported, 9 * BULK_RUNS / median_time(lambda: baseline.rebuild(stock), ROUNDS)


def compare(name, postgres):
    columns = (
        "Stock",
        "Tuned",
        "Ledger",
        "Over stock",
        "Over tuned",
        "With one worker",
        "p99 in ms, stock / ledger",
        "Settings, baseline / ledger",
    )
    title(f"{name}, per second", "Work", *columns)
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    compare_requests(postgres)
    stock, tuned = baseline_in_bulk(postgres, False), baseline_in_bulk(postgres, True)
    with fresh_folder(postgres) as folder:
        with our_server(folder, 1) as running:
            print_rates("Bulk import, events", stock[0], tuned[0], in_bulk(*running), "", "", "")
        with closing(open_ledger(folder)) as ledger:
            size = ledger.view().position
            print_rates(
                "Rebuilding verdicts, events",
                stock[1],
                tuned[1],
                size / median_time(lambda: rebuild(ledger), ROUNDS),
                *[""] * 3,
            )
            entries = [entry for page in ledger.view().pages() for entry in page]
            assert bare_merkle(entries) == rehash(ledger.database, size)
            turns = [
                (timed(lambda: rehash(ledger.database, size)), timed(lambda: bare_merkle(entries)))
                for _ in range(ROUNDS)
            ]
    ours, bare = (size / median(side) for side in zip(*turns, strict=True))
    print(
        f"\nRehashing: {ours:,.0f} events a second, {ours / bare:.0%} of bare Merkle hashing in Python ({bare:,.0f})."
    )
    print("Settings are workers, then t for handlers in threads and f for eventsourcing's database functions.")
