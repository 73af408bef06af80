"""Carry out runs on Ray."""

import time
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from scaling.study.private_ray import private_ray
from scaling.study.queue import Queue, expected_seconds
from scaling.study.store import Store
from scaling.study.worker import Worker
from scaling.training import Record, Run

_TRUST = 60.0  # the expected pace counts as this many seconds of measurement
_TRIES = 3  # for a run whose worker dies under it


@dataclass(frozen=True)
class Outcome:
    """How one run ended: with a record, or with an error that left none."""

    run: Run
    record: Record | None
    error: str | None
    seconds_left: float  # for the runs still to come


def execute(
    store: Store, runs: Collection[Run], cores: list[int], on_outcome: Callable[[Outcome], None]
) -> None:
    """Train `runs` with one worker pinned to each of `cores`. One run's failure does not stop the others."""
    if not runs:
        return
    cores = cores[: len(runs)]
    queue, deaths = Queue(runs), Counter[Run]()
    total, done = sum(map(expected_seconds, runs)), 0.0
    with private_ray(len(cores)) as ray:
        new_worker = ray.remote(num_cpus=1)(Worker).remote
        actors = {core: new_worker(core) for core in cores}
        running: dict[Any, tuple[int, Run]] = {}
        began = time.monotonic()

        def feed(core: int) -> None:
            if run := queue.take(core):
                running[actors[core].carry_out.remote(store, run)] = (core, run)

        for core in cores:
            feed(core)
        while running:
            for task in ray.wait(list(running), timeout=0.5)[0]:
                (core, run), record, error = running.pop(task), None, None
                try:
                    record = ray.get(task)
                except ray.exceptions.RayTaskError as failure:
                    error = f"{type(failure.cause).__name__}: {failure.cause}"
                except (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError):
                    actors[core] = new_worker(core)
                    deaths[run] += 1
                    if deaths[run] < _TRIES:
                        queue.put(run)
                    else:
                        error = f"its worker died {_TRIES} times, perhaps for lack of memory"
                feed(core)
                if record or error:
                    done += expected_seconds(run)
                    # Until much is done, start-up dominates the time taken, so lean on the expected pace.
                    pace = (time.monotonic() - began + _TRUST / len(cores)) / (done + _TRUST)
                    on_outcome(Outcome(run, record, error, pace * max(total - done, 0)))
