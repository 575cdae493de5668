"""Signed approvals against unsigned ones, and what they add to verification. `VERDICT_BENCH_RUNS` sets how many."""

import json
import os
from base64 import b64decode, b64encode

from ledger.domain import statements
from ledger.domain.events import ApprovalRecorded
from tests.benchmarks.load import post, send
from tests.benchmarks.measuring import command, duration, fresh_folder, row, title
from tests.signing import Key, Passkey, key_file
from tests.site import CLEAN, MEMO, MEMO_SHEET, Process, folder_flags

RUNS = int(os.environ.get("VERDICT_BENCH_RUNS", "10000"))


def approval(run, by, key):
    """Signing is the approver's work, so it is done before the clock starts."""
    body = {"decision": "approve", "basis": run["basis"]}
    if key:
        event = ApprovalRecorded(decision="approve", basis=b64decode(run["basis"]))
        signature = key(statements.of_decision(by, run["id"], event))
        body["signing"] = {"salt": b64encode(os.urandom(32)).decode(), "signature": signature}
    return json.dumps(body).encode()


def time_approvals(postgres, label, key):
    with fresh_folder(postgres) as folder, Process(folder) as server:
        server.admin.register(MEMO_SHEET)
        approver, by = server.user("approver"), statements.Signatory(server.key(), "")
        if key:
            with approver.typed() as client:
                by = statements.Signatory(server.key(), client.add_key(key.line, key).person)
        submission = post("/v1/runs", json.dumps({"sheet": MEMO, "document": CLEAN}).encode(), server.admin.token)
        runs = map(json.loads, send(server.url, [submission] * RUNS, 64).answers)
        requests = [post(f"/v1/runs/{run['id']}/approvals", approval(run, by, key), approver.token) for run in runs]
        result = send(server.url, requests, 64)
        seconds, _, _ = command("verify", *folder_flags(folder), codes=(0,))
        row(label, f"{result.rate:,.0f}", duration(result.p99), duration(seconds))


def time_command(name, postgres):
    with fresh_folder(postgres) as folder, Process(folder) as server:
        server.admin.register(MEMO_SHEET)
        approver, key = server.user("approver"), key_file(folder.path.parent)

        def approve(*more):
            run = server.admin.submit(MEMO, CLEAN)
            return command("approve", run["id"], "--basis", run["basis"], *more, user=approver, codes=(0,))[0]

        unsigned = min(approve() for _ in range(3))
        command("user", "key", "add", f"{key}.pub", user=approver, codes=(0,))
        title(f"{name}, one command, best of 3", "`verdict approve`", "With `--sign`")
        row(duration(unsigned), duration(min(approve("--sign", key) for _ in range(3))))


def measure(name, postgres):
    os.environ.pop("SSH_AUTH_SOCK", None)
    title(f"{name}, {RUNS:,} approvals from 64 clients", "Signed with", "A second", "p99", "`verify --data`")
    for label, key in (("Nothing", None), ("Ed25519", Key()), ("A passkey", Passkey())):
        time_approvals(postgres, label, key)
    time_command(name, postgres)
