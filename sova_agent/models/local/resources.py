"""The memory and CPU cores that this process may use, with container limits applied."""

import math
import os
from pathlib import Path

CGROUP_DIRECTORY = Path("/sys/fs/cgroup")


def get_available_memory() -> int:
    """Return the available memory in bytes."""
    import psutil

    available = psutil.virtual_memory().available
    limit = _read_cgroup_limit("memory.max")
    return min(available, limit[0]) if limit else available


def get_core_count() -> int:
    """Return the number of usable physical cores. llama.cpp slows down with more threads."""
    import psutil

    counts = [psutil.cpu_count(logical=False), os.process_cpu_count()]
    if limit := _read_cgroup_limit("cpu.max"):
        quota, period = limit
        counts.append(math.ceil(quota / period))
    return min((count for count in counts if count), default=1)


def _read_cgroup_limit(name: str) -> list[int]:
    """Return the fields of a cgroup v2 file, or an empty list if it sets no limit."""
    path = CGROUP_DIRECTORY / name
    fields = path.read_text().split() if path.is_file() else []
    return [] if "max" in fields else [int(field) for field in fields]
