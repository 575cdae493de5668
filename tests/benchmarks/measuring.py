"""Timing, memory and the printed tables."""

import os
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median

import psycopg
from psycopg.conninfo import make_conninfo

from ledger.storage.folder import Folder
from tests.site import VERDICT


def timed(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def median_time(work, repeats=5):
    return median(timed(work) for _ in range(repeats))


def title(text, *columns):
    print(f"\n{text}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def duration(seconds):
    return f"{seconds * 1_000:.{0 if seconds >= 0.01 else 1}f} ms" if seconds < 1 else f"{seconds:.1f} s"


@contextmanager
def fresh_folder(postgres):
    """A data folder and, given a server's URL, a database of its own. Both are removed afterwards."""
    name = f"bench_{uuid.uuid4().hex}"
    with tempfile.TemporaryDirectory(prefix="verdict-bench-") as scratch:
        if postgres is None:
            yield Folder(Path(scratch, "data"))
            return
        with psycopg.connect(postgres, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
            yield Folder(Path(scratch, "data"), make_conninfo(postgres, dbname=name))
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


def _resident(pid):
    """The bytes that a process and its children hold, with shared pages counted once. It needs Linux."""
    total = 0
    with suppress(OSError, IndexError):
        total = 1024 * int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0])
        for task in Path(f"/proc/{pid}/task").iterdir():
            total += sum(map(_resident, (task / "children").read_text().split()))
    return total


@contextmanager
def watching(pid):
    """Sample a process's memory while the block runs. The list that it gives ends up holding the peak, in MB."""
    peak, done = [0], threading.Event()

    def sample():
        while not done.wait(0.05):
            peak[0] = max(peak[0], _resident(pid) >> 20)

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield peak
    finally:
        done.set()
        sampler.join()


def command(*arguments, user=None, codes=(0, 1), program=VERDICT):
    """Run `verdict` as a user would. Returns its seconds, its peak memory in MB, and what it printed."""
    environment = os.environ | ({"VERDICT_URL": user.url, "VERDICT_TOKEN": user.token} if user else {})
    started = time.perf_counter()
    process = subprocess.Popen(
        [program, *map(str, arguments)], env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    with watching(process.pid) as peak:
        output, errors = process.communicate()
        seconds = time.perf_counter() - started
    if process.returncode not in codes or b"FAILED" in errors or b"Traceback" in errors:
        sys.exit(f"verdict {arguments} exited {process.returncode}: {errors.decode()[-2_000:]}")
    return seconds, peak[0], output
