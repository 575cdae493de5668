"""What this process may use of its machine, within its affinity and its container's limits."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

_GROUPS, _OWN_GROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def cores_at_hand() -> int:
    """How many cores can be kept busy."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = (*_limits("cpu", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"))
    return max(min([cores, *(quota // period for quota, period in quotas)]), 1)


def memory_at_hand() -> int:
    """How many bytes of memory there are."""
    if sys.platform == "win32":
        raise OSError("a server does not run on Windows")
    limits = (*_limits("memory", "memory.max"), *_limits("memory", "memory.limit_in_bytes"))
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *(limit for (limit,) in limits)])


def _limits(controller: str, *files: str) -> Iterator[list[int]]:
    """The numbers in these files of each control group that holds this process. `max` and -1 mean no limit."""
    for folder in _groups(controller):
        with suppress(OSError):
            words = [word for name in files for word in (folder / name).read_text("ascii").split()]
            if words and all(map(str.isdecimal, words)):
                yield list(map(int, words))


def _groups(controller: str) -> Iterator[Path]:
    """Version 2 names no controller, and version 1 has a tree for each. A group is bound by those above it."""
    with suppress(OSError):
        for line in _OWN_GROUPS.read_text("utf-8", "replace").splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                own = PurePosixPath(path.lstrip("/"))
                yield from (_GROUPS / (controllers and controller) / group for group in (own, *own.parents))
