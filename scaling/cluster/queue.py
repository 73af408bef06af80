"""Which work a worker group takes next."""

import math
from bisect import insort
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass

from scaling.cluster.placement import TaskRequirements

_LONG = 20.0  # seconds; beside such a run, compiling does not matter

Affinity = tuple[Hashable, TaskRequirements]  # tasks that share it can go to a worker together


@dataclass(eq=False)
class ClusterTask:
    """A piece of work. Tasks of one `kind` compile to the same code, and may be packed."""

    key: Hashable
    name: str
    kind: Hashable
    requirements: TaskRequirements
    seconds: float  # expected
    after: Hashable | None = None  # the key of a task that must end first
    errors: int = 0
    preemptions: int = 0  # of the worker or the node under it
    refusals: int = 0  # by devices that would not open

    @property
    def affinity(self) -> Affinity:
        return self.kind, self.requirements


class Queue:
    """Longest first, counting what waits on a task. Short tasks go by affinity, so that few compile twice."""

    def __init__(self, tasks: Collection[ClusterTask]) -> None:
        self.pending: dict[Affinity, list[ClusterTask]] = defaultdict(list)
        self._waiting: dict[Hashable, list[ClusterTask]] = defaultdict(list)
        keys = {task.key for task in tasks}
        for task in tasks:
            self._waiting[task.after if task.after in keys else None].append(task)
        self._then = {key: max(task.seconds for task in later) for key, later in self._waiting.items()}
        self.put(self._waiting.pop(None, []))

    def put(self, tasks: Iterable[ClusterTask]) -> None:
        for task in tasks:
            insort(self.pending[task.affinity], task, key=self._length)

    def after(self, ended: ClusterTask) -> list[ClusterTask]:
        """Those that waited for it. They are the caller's to put."""
        return self._waiting.pop(ended.key, [])

    def longest(self, affinity: Affinity) -> float:
        return self._length(self.pending[affinity][-1])

    def packs(self, affinity: Affinity, width: int) -> int:
        """How many packs of this width its tasks need."""
        return math.ceil(len(self.pending[affinity]) / width)

    def choose(
        self, open_to_it: Collection[Affinity], own: Affinity | None, others: Collection[Affinity]
    ) -> Affinity:
        """For a worker group that has compiled `own`, beside worker groups that have compiled `others`."""
        longest = {affinity: self.longest(affinity) for affinity in open_to_it}
        if max(longest.values()) >= _LONG:
            return max(longest, key=lambda affinity: (longest[affinity], affinity == own))
        return max(longest, key=lambda affinity: (affinity == own, affinity not in others, longest[affinity]))

    def take(self, affinity: Affinity, most: int) -> list[ClusterTask]:
        left = self.pending[affinity]
        tasks = [left.pop() for _ in range(min(most, len(left)))]
        if not left:
            del self.pending[affinity]
        return tasks

    def _length(self, task: ClusterTask) -> float:
        return task.seconds + self._then.get(task.key, 0)
