"""The cores and the memory that this process may use, within a container or a cluster's job."""

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path

import psutil

CGROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = [*_read("", "cpu.max"), *_read("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([allowed or 1, *(math.ceil(quota / period) for quota, period in quotas)])


def memory() -> int:
    limits = [*_read("", "memory.max"), *_read("memory", "memory.limit_in_bytes")]
    return min([psutil.virtual_memory().total, *(limit for (limit,) in limits)])


def _read(controller: str, *names: str) -> Iterator[list[int]]:
    """Yields the numbers in the files `names`, for each enclosing control group that sets them.

    Version 1 of Linux's control groups has a folder for each controller. Version 2 has "".
    """
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        for folder in (group, *group.parents) if controller in controllers.split(",") else ():
            with contextlib.suppress(OSError):
                files = (CGROUPS / controller / folder / name for name in names)
                words = [word for file in files for word in file.read_text().split()]
                if all(word.isdecimal() for word in words):  # No limit is "max", or "-1".
                    yield [int(word) for word in words]
