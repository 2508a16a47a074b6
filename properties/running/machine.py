"""How many workers this machine has room for. A container may have less than its host."""

import math
import os
from contextlib import suppress
from pathlib import Path

# A worker runs its own TensorFlow and its own target, which may load another TensorFlow.
BYTES_PER_WORKER, BYTES_OF_THE_MAIN_PROCESS = 1.5e9, 1e9
CGROUP = Path("/sys/fs/cgroup")


def usual_workers() -> int:
    """Return the default number of workers: one for each core, as far as memory allows."""
    return max(1, min(_cores(), int((_memory() - BYTES_OF_THE_MAIN_PROCESS) / BYTES_PER_WORKER)))


def _cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    match _cgroup_numbers("cpu.max") or _cgroup_numbers("cpu/cpu.cfs_quota_us") + _cgroup_numbers(
        "cpu/cpu.cfs_period_us"
    ):
        case [quota, period] if quota > 0:
            return min(cores, math.ceil(quota / period))
    return cores


def _memory() -> int:
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([installed, *_cgroup_numbers("memory.max"), *_cgroup_numbers("memory/memory.limit_in_bytes")])


def _cgroup_numbers(file: str) -> list[int]:
    """Return the integers in a file of the control group, or [] if the file is missing or says "max"."""
    with suppress(OSError, ValueError):
        return list(map(int, (CGROUP / file).read_text().split()))
    return []
