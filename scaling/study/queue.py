"""Which work a crew takes next."""

import math
from bisect import insort
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass

from scaling.study.placement import Need

_LONG = 20.0  # seconds; beside such a run, compiling does not matter

Group = tuple[Hashable, Need]


@dataclass(eq=False)
class Task:
    """A piece of work. Tasks of one `kind` compile to the same code, and may be packed."""

    key: Hashable
    name: str
    kind: Hashable
    need: Need
    seconds: float  # expected
    after: Hashable | None = None  # the key of a task that must end first
    errors: int = 0
    losses: int = 0  # of the worker or the node under it

    @property
    def group(self) -> Group:
        return self.kind, self.need


class Queue:
    """Longest first, counting what waits on a task. Short tasks go by group, so that few compile twice."""

    def __init__(self, tasks: Collection[Task]) -> None:
        self.groups: dict[Group, list[Task]] = defaultdict(list)
        self._waiting: dict[Hashable, list[Task]] = defaultdict(list)
        keys = {task.key for task in tasks}
        for task in tasks:
            self._waiting[task.after if task.after in keys else None].append(task)
        self._then = {key: max(task.seconds for task in later) for key, later in self._waiting.items()}
        self.put(self._waiting.pop(None, []))

    def put(self, tasks: Iterable[Task]) -> None:
        for task in tasks:
            insort(self.groups[task.group], task, key=self._length)

    def after(self, ended: Task) -> list[Task]:
        """Those that waited for it. They are the caller's to put."""
        return self._waiting.pop(ended.key, [])

    def longest(self, group: Group) -> float:
        return self._length(self.groups[group][-1])

    def packs(self, group: Group, width: int) -> int:
        """How many packs of this width the group's tasks need."""
        return math.ceil(len(self.groups[group]) / width)

    def choose(self, open_to_it: Collection[Group], own: Group | None, others: Collection[Group]) -> Group:
        """For a crew that has compiled `own`, beside crews that have compiled `others`."""
        longest = {group: self.longest(group) for group in open_to_it}
        if max(longest.values()) >= _LONG:
            return max(longest, key=lambda group: (longest[group], group == own))
        return max(longest, key=lambda group: (group == own, group not in others, longest[group]))

    def take(self, group: Group, most: int) -> list[Task]:
        tasks, left = [self.groups[group].pop()], self.groups[group]
        while left and len(tasks) < most:
            tasks.append(left.pop())
        if not left:
            del self.groups[group]
        return tasks

    def _length(self, task: Task) -> float:
        return task.seconds + self._then.get(task.key, 0)
