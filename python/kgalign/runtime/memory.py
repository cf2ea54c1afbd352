"""How much memory this process may still take, and how much it took."""

import resource
import sys
from collections.abc import Iterator
from pathlib import Path

import psutil
import torch

from kgalign.runtime import launcher

_MEMBERSHIP = Path("/proc/self/cgroup")
_MOUNT = Path("/sys/fs/cgroup")
# For each version of cgroups, under its controller: the limit, the use, and memory.stat's prefix.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def available(device: torch.device) -> int:
    """The bytes that are free on the device, within any cgroup limit or `ulimit -v`.

    Processes that torchrun started on one machine get equal shares of the host's memory.
    """
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    free = min([psutil.virtual_memory().available, *_room_in_cgroups()])
    free //= launcher.local_processes()
    addresses = resource.getrlimit(resource.RLIMIT_AS)[0]
    if addresses != resource.RLIM_INFINITY:
        free = min(free, addresses - psutil.Process().memory_info().vms)
    return max(free, 0)


def peak(device: torch.device) -> dict[str, int]:
    """The most bytes that this process has held so far: on the "host", and on "cuda" if in use."""
    unit = 1 if sys.platform == "darwin" else 1024
    found = {"host": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit}
    if device.type == "cuda":
        found["cuda"] = torch.cuda.max_memory_allocated(device)
    return found


def _room_in_cgroups() -> Iterator[int]:
    """What is left under the limit of this process's cgroup, and of each one above it."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controller, name = line.split(":", 2)
        if controller not in _CGROUP_FILES:
            continue
        limit_file, use_file, prefix = _CGROUP_FILES[controller]
        own = Path(name.lstrip("/"))
        for group in (_MOUNT / controller / path for path in (own, *own.parents)):
            try:
                limit, use = (int((group / file).read_text()) for file in (limit_file, use_file))
                stats = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
            except (OSError, ValueError):  # a container hides the group, or its limit is "max"
                continue
            # The use includes cached files, which the kernel drops when it needs the room.
            cache = sum(int(stats.get(f"{prefix}{age}_file", 0)) for age in ("active", "inactive"))
            yield limit - use + cache
