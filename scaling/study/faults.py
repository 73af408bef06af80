"""What becomes of tasks whose crew has failed: each has a budget for errors, and one for lost workers."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from scaling.errors import InputError, StoreError
from scaling.study.compute import Compute
from scaling.study.queue import Queue, Task
from scaling.study.worker import MissingDeviceError

_LOSSES_TOGETHER = 2  # after more, one of a pack may be killing its worker


@dataclass(frozen=True)
class Faults:
    """Each method puts back the tasks that get another try, and gives the others with the reason."""

    compute: Compute
    queue: Queue
    say: Callable[[str], None]

    def raised(self, tasks: list[Task], error: BaseException) -> Iterator[tuple[Task, str]]:
        """An error of the devices, or a lasting one of the store, is raised: no task would fare better."""
        if isinstance(error, MissingDeviceError):
            raise error
        if len(tasks) > 1 and not isinstance(error, StoreError):
            self._halve(tasks)
            return
        for task in tasks:
            task.errors += 1
            if task.errors <= self.compute.retries:
                self.queue.put([task])
            elif isinstance(error, StoreError):
                raise error
            else:
                kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
                yield task, f"{kind}{error}"

    def lost(self, tasks: list[Task]) -> Iterator[tuple[Task, str]]:
        self.say(f"A worker was lost under {tasks[0].name}.")
        for task in tasks:
            task.losses += 1
        losses = max(task.losses for task in tasks)
        if len(tasks) > 1 and losses > min(_LOSSES_TOGETHER, self.compute.restarts):
            self._halve(tasks)
        elif losses <= self.compute.restarts:
            self.queue.put(tasks)
        else:
            yield tasks[0], f"its worker was lost {losses} times, perhaps for lack of memory"

    def _halve(self, tasks: list[Task]) -> None:
        """Until the one at fault is alone, none of them is blamed."""
        for task in tasks:
            task.company = len(tasks) // 2
        self.queue.put(tasks)


def is_lost_peer(error: BaseException) -> bool:
    """A host that dies shows on the others of its crew as an error of JAX's, often before Ray knows."""
    return bool(re.match("(UNKNOWN|UNAVAILABLE|INTERNAL|DEADLINE_EXCEEDED|ABORTED): ", str(error)))
