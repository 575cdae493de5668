"""Throughput with two witnesses against none. The witnesses share the machine's cores, as real ones would not."""

import os
from contextlib import ExitStack, closing
from statistics import median

from api.service.wiring import start_ledger
from tests.benchmarks.load import post, run_bodies, send
from tests.benchmarks.measuring import command, fresh_folder, row, title
from tests.faults.outsiders import witness
from tests.site import MEMO_SHEET, Process

ROUNDS = 3
RUNS = int(os.environ.get("VERDICT_BENCH_RUNS", "30000"))
"""Enough for several offers to fall within a round."""


def rate(postgres, bodies, witnessed):
    with fresh_folder(postgres) as folder, ExitStack() as stack:
        with closing(start_ledger(folder)) as ledger:
            key = ledger.registry.keys[-1]
        flags = ["--witnesses", policy := folder.path.with_name("policy")] if witnessed else []
        if witnessed:
            lines = [stack.enter_context(witness(key, policy.with_name(name))) for name in "ab"]
            policy.write_text("".join(lines) + "group both all a b\nquorum both\n")
        server = stack.enter_context(Process(folder, *flags))
        server.admin.register(MEMO_SHEET)
        token = server.user("submitter").token
        requests = [post("/v1/runs", body, token) for body in bodies]
        send(server.url, requests[:500], 64)
        result = send(server.url, requests, 64)
        if witnessed:
            run = server.admin.submit(document={"deal": {}})["id"]
            command("export", "--run", run, "-o", bundle := policy.with_name("run.zip"), user=server.admin, codes=(0,))
            command("verify", bundle, "--key", key, *flags, "--max-delay", "10s", codes=(0,))
        return result.rate


def measure(name, postgres):
    bodies, rates = run_bodies(RUNS), {False: [], True: []}
    for number in range(ROUNDS):
        for witnessed in (False, True)[:: -1 if number % 2 else 1]:
            rates[witnessed].append(rate(postgres, bodies, witnessed))
    alone, witnessed = median(rates[False]), median(rates[True])
    title(f"{name}: runs a second from 64 clients, median of {ROUNDS}", "No witness", "Two witnesses", "Ratio")
    row(f"{alone:,.0f}", f"{witnessed:,.0f}", f"{witnessed / alone:.2f}")
