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
from typing import NamedTuple

import httpx
from eventsourcing.application import Application

from api.server import default_workers
from api.service.wiring import open_ledger
from projections.evidence.rehash import rehash
from projections.index.rebuild import rebuild
from tests.benchmarks import baseline
from tests.benchmarks.load import post, run_bodies, send
from tests.benchmarks.measuring import fresh_folder, median_time, row, timed, title
from tests.postgres import free_port
from tests.site import MEMO_SHEET, Process


class Effort(NamedTuple):
    rounds: int
    requests: int
    trial_requests: int
    baselines_bulk_runs: int
    tunings: tuple[bool, ...]
    """The baselines: stock, and then with msgspec for its transcoder."""


BULK_RUNS = 111_000
THOROUGH, QUICK = Effort(5, 6_000, 2_000, BULK_RUNS, (False, True)), Effort(3, 3_000, 800, 15_000, (False,))
BODIES = run_bodies(6_000)
BATCHES = [BODIES[start : start + 1_000] for start in range(0, len(BODIES), 1_000)]


@contextmanager
def our_server(folder, workers=None):
    with Process(folder, workers=workers) as server:
        server.admin.register(MEMO_SHEET)
        time.sleep(workers != 1)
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
            time.sleep(workers != 1)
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


def in_bulk(url, submitter, _, runs=BULK_RUNS):
    """Events a second, as the median of batches of 1,000 runs sent one after another."""
    if submitter:
        bodies = [b"\n".join(b'{"run":%b}' % body for body in batch) for batch in BATCHES]
    else:
        bodies = [b"[%b]" % b",".join(batch) for batch in BATCHES]
    requests = [post("/v1/batches", bodies[number % len(bodies)], submitter) for number in range(runs // 1_000)]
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


def fastest(postgres, settings, requests):
    """For each kind of work, the setting with which the baseline does it fastest in a short trial."""
    found = {setting: trial(postgres, baseline_server, setting, requests) for setting in settings}
    return {work: max(found, key=lambda setting: found[setting][work].rate) for work in found[settings[0]]}


def print_rates(work, baselines, ledger, *more):
    rates = (f"{rate:,.0f}" for rate in (*baselines, ledger))
    row(work, *rates, *(f"{ledger / rate:.2f}x" for rate in baselines), *more or [""] * 3)


def compare_requests(postgres, effort):
    workers, functions = {1, default_workers()}, ("no", "yes") if postgres else ("no",)
    best = fastest(postgres, list(product(workers, ("no", "yes"), functions)), effort.trial_requests)
    sides = [(partial(baseline_server, tuned=tuned), set(best.values())) for tuned in effort.tunings]
    sides.append((our_server, {(), (1,)}))
    # The sides take turns, so that a machine whose speed drifts treats them alike.
    rounds = [
        [{one: trial(postgres, server, one, effort.requests) for one in settings} for server, settings in sides]
        for _ in range(effort.rounds)
    ]
    for work, setting in best.items():
        theirs = [[turn[side][setting][work] for turn in rounds] for side in range(len(effort.tunings))]
        ours, alone = ([turn[-1][one][work] for turn in rounds] for one in ((), (1,)))
        *baselines, ledger, one_worker = (median(result.rate for result in side) for side in (*theirs, ours, alone))
        p99 = " / ".join(f"{median(result.p99 for result in side) * 1_000:.1f}" for side in (theirs[0], ours))
        letters = f"{setting[0]}{'t' * (setting[1] == 'yes')}{'f' * (setting[2] == 'yes')}"
        print_rates(work, baselines, ledger, f"{one_worker:,.0f}", p99, letters)


def baseline_in_bulk(postgres, tuned, effort):
    runs = effort.baselines_bulk_runs
    with fresh_folder(postgres) as folder:
        with baseline_server(folder, 1, "no", "yes" if postgres else "no", tuned) as running:
            imported = in_bulk(*running, runs)
        with Application(
            baseline.environment(folder.path.with_name("baseline.db"), folder.database_url, tuned)
        ) as stock:
            return imported, 9 * runs / median_time(lambda: baseline.rebuild(stock), effort.rounds)


def compare(name, postgres, effort=THOROUGH):
    names = ["tuned" if tuned else "stock" for tuned in effort.tunings]
    columns = *map(str.capitalize, names), "Ledger", *(f"Over {one}" for one in names)
    more = "With one worker", "p99 in ms, stock / ledger", "The baseline's settings"
    title(f"{name}, per second, the ledger at its default settings", "Work", *columns, *more)
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    compare_requests(postgres, effort)
    imported, rebuilt = zip(*(baseline_in_bulk(postgres, tuned, effort) for tuned in effort.tunings), strict=True)
    with fresh_folder(postgres) as folder:
        with our_server(folder) as running:
            print_rates("Bulk import, events", imported, in_bulk(*running))
        with closing(open_ledger(folder)) as ledger:
            size = ledger.view().position
            seconds = median_time(lambda: rebuild(ledger), effort.rounds)
            print_rates("Rebuilding verdicts, events", rebuilt, size / seconds)
            entries = [entry for page in ledger.view().pages() for entry in page]
            assert bare_merkle(entries) == rehash(ledger.database, size)
            turns = [
                (timed(lambda: rehash(ledger.database, size)), timed(lambda: bare_merkle(entries)))
                for _ in range(effort.rounds)
            ]
    ours, bare = (size / median(side) for side in zip(*turns, strict=True))
    print(
        f"\nRehashing: {ours:,.0f} events a second, {ours / bare:.0%} of bare Merkle hashing in Python ({bare:,.0f})."
    )
    print("Settings are workers, then t for handlers in threads and f for eventsourcing's database functions.")


def compare_quickly(name, postgres):
    """Fewer and shorter rounds, against the stock baseline alone."""
    compare(name, postgres, QUICK)
