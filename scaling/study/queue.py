"""Which run a worker takes next, and how long the rest will take."""

from collections import defaultdict
from collections.abc import Hashable, Iterable

from scaling.study.plan import expected_tokens
from scaling.training import Run


def expected_seconds(run: Run) -> float:
    """A rough guess for a typical core. A running study corrects it by the speed seen so far."""
    return 0.3 + expected_tokens(run) * (1e-6 + 6 * run.shape.params / 4e10)


class Queue:
    """Runs grouped by what they compile to, so that few groups are compiled by more than one worker."""

    def __init__(self, runs: Iterable[Run]) -> None:
        self._groups: dict[Hashable, list[Run]] = defaultdict(list)
        self._group_of: dict[Hashable, Hashable] = {}
        for run in sorted(runs, key=expected_seconds):
            self.put(run)

    def put(self, run: Run) -> None:
        self._groups[run.shape, run.recipe.batch].append(run)

    def take(self, worker: Hashable) -> Run | None:
        """The longest run of the worker's group; then of a group that nobody has; then of any."""
        if not self._groups:
            return None
        if self._group_of.get(worker) not in self._groups:
            taken = set(self._group_of.values())
            self._group_of[worker] = max(
                self._groups,
                key=lambda group: (group not in taken, expected_seconds(self._groups[group][-1])),
            )
        group = self._group_of[worker]
        run = self._groups[group].pop()
        if not self._groups[group]:
            del self._groups[group]
        return run
