"""Costly requests at their size and at ten times it, each on a worker of its own under a memory cap.

COSTLY names some of them, and SCALES other sizes: `COSTLY=wide_batch SCALES=1 make bench PARTS="costly sqlite"`.
"""

import os
import resource
import time
from collections import Counter

from tests.benchmarks.measuring import duration, fresh_folder, row, title
from tests.faults.costly import COSTLY, capped, cpu_seconds, following, meanwhile, peak_megabytes
from tests.site import MEMO_SHEET, Process

_IDLE_SECONDS = 10


def measure(database, postgres):
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 16_384), most_files))
    chosen, scales = os.environ.get("COSTLY", "").split(), list(map(int, os.environ.get("SCALES", "1 10").split()))
    others = (f"Longest {kind}" for kind in ("probe", "quick read", "small write"))
    title(
        f"Costly requests, {database}", "Request", "Size", "Answers", "Takes", "Peak memory", *others, "Others refused"
    )
    for costly in COSTLY:
        for scale in scales if not chosen or costly.__name__ in chosen else ():
            with fresh_folder(postgres) as folder, Process(folder, preexec_fn=capped) as site:
                _measure(site, costly, scale)
    if not chosen or "idle_followers" in chosen:
        title(f"Followers of a quiet log, {database}", "Followers", "Share of a core")
        for scale in scales:
            with fresh_folder(postgres) as folder, Process(folder, preexec_fn=capped) as site:
                row(f"{200 * scale:,}", f"{_idle_cost(site, 200 * scale):.1%}")


def _measure(site, costly, scale):
    site.admin.register(MEMO_SHEET)
    with meanwhile(site) as others:
        started = time.perf_counter()
        answers = costly(site, scale)
        seconds = time.perf_counter() - started
    told = ", ".join(f"{count} × {said}" if count > 1 else said for said, count in Counter(map(_said, answers)).items())
    longest = (duration(max(taken)) for taken in others.seconds.values())
    memory = f"{peak_megabytes(site.process.pid):,} MB"
    row(costly.__doc__, f"× {scale}", told, duration(seconds), memory, *longest, len(others.refused))


def _said(answer):
    return "answered" if answer.is_success else f"{answer.status_code} “{answer.json()['detail'][:90]}”"


def _idle_cost(site, count):
    with following(site, count) as followers:
        for follower in followers:
            follower.recv(1)
        before = cpu_seconds(site.process.pid)
        time.sleep(_IDLE_SECONDS)
        return (cpu_seconds(site.process.pid) - before) / _IDLE_SECONDS
