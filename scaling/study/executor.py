"""Carry out runs on Ray."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any

from scaling.study.private_ray import private_ray
from scaling.study.queue import Queue, expected_seconds
from scaling.study.store import Store
from scaling.study.worker import Worker, cores_for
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


class Executor(ExitStack):
    """One worker pinned to each of `cores`. They start with the first run, and end on leaving the context."""

    def __init__(self, store: Store, cores: list[int]) -> None:
        super().__init__()
        self.store, self.cores = store, cores
        self._workers: dict[int, Any] = {}

    @cached_property
    def _ray(self) -> ModuleType:
        return self.enter_context(private_ray(len(self.cores)))

    def train(self, runs: Collection[Run], on_outcome: Callable[[Outcome], None]) -> None:
        """One run's failure does not stop the others. A run that has a parent waits for it."""
        if not runs:
            return
        ray, cores = self._ray, cores_for(runs, len(self.cores))
        waiting: dict[Run | None, list[Run]] = defaultdict(list)
        to_do = set(runs)
        for run in runs:
            waiting[run.start.parent if run.start and run.start.parent in to_do else None].append(run)
        queue, deaths = Queue(waiting.pop(None)), Counter[Run]()
        total, done = sum(map(expected_seconds, runs)), 0.0
        running: dict[Any, tuple[int, Run]] = {}
        began = time.monotonic()

        def feed(core: int) -> None:
            if run := queue.take(core):
                if core not in self._workers:
                    self._workers[core] = ray.remote(num_cpus=1)(Worker).remote(core)
                running[self._workers[core].carry_out.remote(self.store, run)] = (core, run)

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
                    ray.kill(self._workers.pop(core))
                    deaths[run] += 1
                    if deaths[run] < _TRIES:
                        queue.put(run)
                    else:
                        error = f"its worker died {_TRIES} times, perhaps for lack of memory"
                for child in waiting.pop(run, []) if record or error else []:
                    queue.put(child)
                for idle in set(cores) - {busy for busy, _ in running.values()}:
                    feed(idle)
                if record or error:
                    done += expected_seconds(run)
                    # Until much is done, start-up dominates the time taken, so lean on the expected pace.
                    pace = (time.monotonic() - began + _TRUST / len(cores)) / (done + _TRUST)
                    on_outcome(Outcome(run, record, error, pace * max(total - done, 0)))
