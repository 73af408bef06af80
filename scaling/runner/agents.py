"""Play agents on sampled programs: here if that is quick, or else on Ray, and keep what has been played."""

import logging
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from functools import partial

from scaling.cluster.executor import Executor
from scaling.cluster.placement import Placement, TaskRequirements
from scaling.cluster.queue import ClusterTask
from scaling.errors import InputError
from scaling.measures.achievement import Actor
from scaling.measures.achievement.universal import REVISION, EpisodeResult, EpisodeSpec, Horizon, play
from scaling.runner.actors import NamedActor
from scaling.storage.folder import Folder, fingerprint, unseal
from scaling.training.memory import Footprint

logger = logging.getLogger(__name__)

_WORTH_RAY = 40.0  # seconds of work in a round
_CYCLES_IN_A_LOT = {True: 2_000_000, False: 4000}  # by whether the agent is compiled: about a second
_REQUIREMENTS = TaskRequirements(
    Footprint(state=1e8, window=1, remat_window=1, host=1, batch=1, context=1), step_flops=1, flops=1
)

Lot = tuple[str, tuple[EpisodeSpec, ...]]  # an agent's name, and some trials


@dataclass
class Arena:
    """Results depend on neither where nor when they were played. With `kept`, a later call resumes."""

    agents: dict[str, NamedActor]
    horizon: Horizon
    executor: Executor
    kept: Folder | None = None
    _actors: dict[str, Actor] = field(default_factory=dict)
    _seconds: dict[str, float] = field(default_factory=dict)  # for a trial of each agent

    def __call__(self, trials: dict[str, list[EpisodeSpec]]) -> dict[str, list[EpisodeResult]]:
        lots = []
        for name, all_of in trials.items():
            size = max(1, _CYCLES_IN_A_LOT[self.agents[name].compiled] // self.horizon.cycles)
            lots += [(name, tuple(all_of[first : first + size])) for first in range(0, len(all_of), size)]
        stored = map(unseal, self.kept.read_many(map(self._file, lots))) if self.kept else [None] * len(lots)
        played = {
            lot: [EpisodeResult(*one) for one in found]
            for lot, found in zip(lots, stored, strict=True)
            if found
        }
        count, known = sum(len(lot[1]) for lot in lots), sum(len(lot[1]) for lot in played)
        logger.info(
            f"Playing {count - known:,} more pairs of episodes{f'; {known:,} were kept' * bool(known)}"
        )
        for lot, results in self._play([lot for lot in lots if lot not in played]):
            played[lot] = results
            if self.kept and not any(result.failure for result in results):  # its cause may be mended
                self.kept.write_sealed(self._file(lot), results)
        return {name: [one for lot in lots if lot[0] == name for one in played[lot]] for name in trials}

    def _file(self, lot: Lot) -> str:
        return f"{fingerprint([REVISION, self.agents[lot[0]].identity, asdict(self.horizon), lot[1]])}.json"

    def _play(self, lots: list[Lot]) -> Iterator[tuple[Lot, list[EpisodeResult]]]:
        remote = bool(self.executor.cluster.address)
        # Each agent's first lot is played here and timed, which tells whether the rest are worth Ray.
        firsts = {lot[0]: lot for lot in reversed(lots) if lot[0] not in self._seconds}
        timed = [] if remote else list(firsts.values())
        yield from map(self._here, timed)
        lots = [lot for lot in lots if lot not in timed]
        tasks = [
            ClusterTask(
                lot,
                f"{lot[0]} on {len(lot[1])} programs",
                lot[0],
                _REQUIREMENTS,
                len(lot[1]) * self._seconds.get(lot[0], 1),
            )
            for lot in lots
        ]
        if not remote and (
            sum(task.seconds for task in tasks) < _WORTH_RAY or self.executor.worker_groups_for(tasks[0]) < 2
        ):
            yield from map(self._here, lots)
            return
        do = partial(_there, self.agents, self.horizon)
        for outcome in self.executor.run(
            tasks, do, with_jax=any(agent.with_jax for agent in self.agents.values())
        ):
            if outcome.error:
                raise InputError(f"The agent {outcome.key[0]} could not be run: {outcome.error}")
            yield outcome.key, outcome.result

    def _here(self, lot: Lot) -> tuple[Lot, list[EpisodeResult]]:
        name, trials = lot
        if name not in self._actors:
            self._actors[name] = self.agents[name].make()
            list(play(self._actors[name], list(trials[:1]), Horizon(2)))  # compiling stays off the clock
        began = time.perf_counter()
        results = list(play(self._actors[name], list(trials), self.horizon))
        self._seconds[name] = (time.perf_counter() - began) / len(trials)
        return lot, results


def _there(
    agents: dict[str, NamedActor], horizon: Horizon, lots: list[Lot], _: Placement
) -> Iterator[tuple[Lot, list[EpisodeResult]]]:
    for lot in lots:
        yield lot, list(play(agents[lot[0]].make(), list(lot[1]), horizon))
