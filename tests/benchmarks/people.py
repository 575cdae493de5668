"""Notices, the inbox and the access review. `BENCH_EVENTS` sets the size of the ledger for the last two."""

import json
import os
import time
from statistics import median

from tests.benchmarks.load import post, run_bodies, send
from tests.benchmarks.measuring import command, duration, fresh_folder, median_time, row, timed, title
from tests.receivers import Receiver, eventually, free_port
from tests.site import CLEAN, MEMO, MEMO_SHEET, Process

EVENTS = int(os.environ.get("BENCH_EVENTS", 1_000_000))
RUNS = EVENTS // 200


def time_notices(postgres, label, describe):
    """The receiver runs in this process, on the same cores as the server and the clients."""
    with fresh_folder(postgres) as folder, Receiver() as receiver:
        destinations = describe(receiver)
        (file := folder.path.with_name("notices.json")).write_text(json.dumps({"destinations": destinations}))
        with Process(folder, "--notices", file) as server:
            server.admin.register(MEMO_SHEET)
            is_told = receiver.destination() in destinations

            def delay():
                time.sleep(0.25)
                count = len(receiver.taken)
                server.admin.submit(MEMO, CLEAN)
                return timed(lambda: eventually(lambda: len(receiver.taken) > count))

            one = duration(median(delay() for _ in range(9))) if is_told else ""
            token, count = server.user("submitter").token, len(receiver.taken) + RUNS
            requests, began = [post("/v1/runs", body, token) for body in run_bodies(RUNS)], time.perf_counter()
            rate = send(server.url, requests, 64).rate
            eventually(lambda: not is_told or len(receiver.taken) >= count, 600)
            row(label, f"{rate:,.0f}", f"{RUNS / (time.perf_counter() - began):,.0f}" if is_told else "", one)


def time_reviews(name, postgres):
    with fresh_folder(postgres) as folder, Process(folder) as server:
        server.admin.register(MEMO_SHEET)
        owner, approver = server.user("approver"), server.user("approver")
        # A credential that never wrote makes the review read the log back to its grant.
        people = [server.user("submitter", kind="service", owner=owner.id) for _ in range(200)]
        batch = b"\n".join(b'{"run":%b}' % body for body in run_bodies(500))
        while server.size() < EVENTS:
            send(server.url, (post("/v1/batches", batch, user.token) for user in people[:4]), 2)
        title(f"{name}, on {server.size():,} events and 200 principals", "Work", "Time")
        for label, user, path in (
            ("Access review, reading the whole log", server.admin, "/v1/access"),
            ("Changes to access", server.admin, "/v1/access/changes"),
            ("Inbox, first page", approver, "/v1/inbox"),
            ("Inbox of someone who submitted every run, and so has none", owner, "/v1/inbox"),
        ):
            row(label, duration(median_time(lambda user=user, path=path: user.get(path).raise_for_status(), 3)))
        seconds, _, _ = command("access", "-o", folder.path.with_name("access.xlsx"), user=server.admin, codes=(0,))
        row("`verdict access -o access.xlsx`", duration(seconds))


def measure(name, postgres):
    def dead(receiver):
        return receiver.destination("dead") | {"webhook": f"http://127.0.0.1:{free_port()}"}

    columns = "Destinations", "Runs a second", "Notices a second", "From a commit to its notice"
    title(f"{name}, {RUNS:,} runs from 64 clients", *columns)
    time_notices(postgres, "None", lambda _: [])
    time_notices(postgres, "One webhook", lambda receiver: [receiver.destination()])
    time_notices(postgres, "One webhook, and a dead one", lambda receiver: [receiver.destination(), dead(receiver)])
    time_notices(
        postgres,
        "Ten, for other sheets",
        lambda receiver: [receiver.destination(f"d{n}", sheets="x") for n in range(10)],
    )
    time_reviews(name, postgres)
