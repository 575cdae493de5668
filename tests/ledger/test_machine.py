"""The cores and the memory at hand, within control groups of either version."""

import os

import pytest

from ledger import machine

GB = 2**30
V1 = "4:memory:/job\n3:cpu,cpuacct:/job\n2:pids:/other\n"


@pytest.mark.parametrize(
    ("own", "files", "cores", "memory"),
    [
        (None, {}, 8, 64 * GB),
        ("0::/\n", {"cpu.max": "max 100000\n", "memory.max": "max\n"}, 8, 64 * GB),
        ("0::/\n", {"cpu.max": "250000 100000\n", "memory.max": f"{GB}\n"}, 2, GB),
        ("0::/\n", {"cpu.max": "50000 100000\n", "memory.max": f"{128 * GB}\n"}, 1, 64 * GB),
        ("0::/a/b\n", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "max 100000", "a/b/memory.max": "4096"}, 3, 4096),
        (V1, {"cpu/job/cpu.cfs_quota_us": "-1\n", "cpu/job/cpu.cfs_period_us": "100000\n"}, 8, 64 * GB),
        (V1, {"cpu/cpu.cfs_quota_us": "400000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 4, 64 * GB),
        (V1, {"memory/job/memory.limit_in_bytes": f"{GB}\n", "memory/other/memory.limit_in_bytes": "1\n"}, 8, GB),
    ],
)
def test_the_tightest_limit_counts(own, files, cores, memory, tmp_path, monkeypatch):
    for name, text in (files | ({"own": own} if own else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(machine, "_GROUPS", tmp_path)
    monkeypatch.setattr(machine, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    monkeypatch.setattr(os, "sysconf", {"SC_PHYS_PAGES": 64 * GB // 4096, "SC_PAGE_SIZE": 4096}.get)
    assert (machine.cores_at_hand(), machine.memory_at_hand()) == (cores, memory)
