"""The cores and memory that this process may use: the machine's, or less in a container or a Slurm job."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil


def allowed_cores() -> list[int]:
    return (
        sorted(os.sched_getaffinity(0))
        if hasattr(os, "sched_getaffinity")
        else list(range(os.cpu_count() or 1))
    )


def usable_cores(root: Path = Path("/")) -> int:
    """No more than a quota pays for."""
    limits = [len(allowed_cores()), *_variable("SLURM_CPUS_ON_NODE")]
    for group in _control_groups("cpu", root):
        quota = _numbers(group / "cpu.max") or [
            *_numbers(group / "cpu.cfs_quota_us"),
            *_numbers(group / "cpu.cfs_period_us"),
        ]
        if len(quota) == 2:
            limits.append(max(1, quota[0] // quota[1]))
    return min(limits)


def usable_memory(root: Path = Path("/")) -> int:
    """In bytes."""
    megabytes = _variable("SLURM_MEM_PER_NODE") or [
        each * cores for each in _variable("SLURM_MEM_PER_CPU") for cores in _variable("SLURM_CPUS_ON_NODE")
    ]
    limits = [psutil.virtual_memory().total, *(size << 20 for size in megabytes)]
    for group in _control_groups("memory", root):
        limits += _numbers(group / "memory.max") + _numbers(group / "memory.limit_in_bytes")
    return min(limits)


def _control_groups(controller: str, root: Path) -> Iterator[Path]:
    """The folders of this process's cgroup and of all above it, in either version. Each may set a limit."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                mount, own = root / "sys/fs/cgroup" / (controllers and controller), Path(name.lstrip("/"))
                yield from (mount / group for group in (own, *own.parents))


def _numbers(file: Path) -> list[int]:
    """Without `max` and -1, which stand for no limit."""
    try:
        return [int(word) for word in file.read_text().split() if word.isdecimal()]
    except OSError:
        return []


def _variable(name: str) -> list[int]:
    """Slurm writes 0 for no limit."""
    value = os.environ.get(name, "")
    return [int(value)] if value.isdecimal() and int(value) else []
