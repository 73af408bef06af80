"""A long-lived process that carries out runs on one core, and keeps its compiled steps between them."""

import os
from collections.abc import Collection
from pathlib import Path

from scaling.study.store import Store
from scaling.training import Record, Run
from scaling.training.memory import runs_that_fit


class Worker:
    def __init__(self, core: int) -> None:
        # Both must come before JAX loads: XLA sizes its thread pools from the affinity mask.
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, {core})
        os.environ["JAX_PLATFORMS"] = "cpu"
        from scaling.models.compiling import keep_compiled_steps

        keep_compiled_steps()

    def carry_out(self, store: Store, run: Run) -> Record:
        return store.carry_out(run)


def cores_for(runs: Collection[Run], most: int | None) -> list[int]:
    """The cores to put workers on: no more than `most`, than there are runs, or than memory has room for."""
    return _usable_cores()[: min([most or len(runs), len(runs), *map(runs_that_fit, runs)]) or 1]


def _usable_cores() -> list[int]:
    """The cores that this process may use, and no more of them than a container's quota pays for."""
    cores = (
        sorted(os.sched_getaffinity(0))
        if hasattr(os, "sched_getaffinity")
        else list(range(os.cpu_count() or 1))
    )
    quota = Path("/sys/fs/cgroup/cpu.max")
    allowed, period = quota.read_text().split() if quota.exists() else ("max", "")
    return cores if allowed == "max" else cores[: max(1, int(allowed) // int(period))]
