"""Refuse work that would not fit in memory, before the system kills something to make room."""

import contextlib
import math
import os
import re
from pathlib import Path
from typing import Any

from graphtool.errors import GraphtoolError

# A container's limit and its use, under cgroup 2 and cgroup 1.
_CONTAINER_FILES = (("memory.max", "memory.current"), ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes"))


class TooLargeError(GraphtoolError):
    pass


def require_room(what: str, needed: int, device: Any = None) -> None:
    stats = (device.memory_stats() if device else None) or {}
    free = stats["bytes_limit"] - stats["bytes_in_use"] if "bytes_limit" in stats else _free_on_host()
    if needed > free:
        problem = f"{what} would not fit in memory: {needed / 2**30:,.1f} GiB is needed and {free / 2**30:,.1f} is free"
        raise TooLargeError(problem, "Try smaller sizes. `graphtool stats` counts the cost with nothing allocated.")


def _free_on_host() -> float:
    # Windows does not say, and there an allocation that is too large fails by itself.
    free = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else math.inf
    with contextlib.suppress(OSError):
        free = 1024 * _figure(Path("/proc/meminfo"), "MemAvailable:") or free
    for files in _CONTAINER_FILES:
        limit, used = (Path("/sys/fs/cgroup", each) for each in files)
        with contextlib.suppress(OSError, ValueError):
            cached = _figure(used.with_name("memory.stat"), "inactive_file")
            free = min(free, int(limit.read_text()) - int(used.read_text()) + cached)
    return free


def _figure(path: Path, name: str) -> int:
    found = re.search(rf"^{name}\s+(\d+)", path.read_text(), re.M)
    return int(found[1]) if found else 0
