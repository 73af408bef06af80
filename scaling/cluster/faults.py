"""What becomes of tasks that fail: each has one budget for errors, and another for preemptions."""

import logging
import re
import traceback
from collections.abc import Iterator
from dataclasses import dataclass

from scaling.cluster.compute import Compute
from scaling.cluster.queue import ClusterTask, Queue
from scaling.cluster.worker import MissingDeviceError
from scaling.errors import InputError, StoreError

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TaskFailure:
    """What a worker gives in place of a result, for an error that one task alone has caused."""

    reason: str
    trace: str

    @classmethod
    def of(cls, error: BaseException) -> "TaskFailure":
        reason = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        return cls(reason, "".join(traceback.format_exception(error)))


class PackError(RuntimeError):
    """Several runs failed together, for a reason that is none's own."""


@dataclass(frozen=True)
class Faults:
    """Each method puts back the tasks that get another try, and gives the others with the reason."""

    compute: Compute
    queue: Queue

    def failed(self, task: ClusterTask, failure: TaskFailure) -> Iterator[tuple[ClusterTask, str]]:
        task.errors += 1
        if task.errors <= self.compute.retries:
            self.queue.put([task])
        else:
            yield task, failure.reason

    def raised(
        self, tasks: list[ClusterTask], error: BaseException, trace: str
    ) -> Iterator[tuple[ClusterTask, str]]:
        """An error of the devices, of a whole pack, or a lasting one of the store stops the study."""
        if isinstance(error, MissingDeviceError):
            raise error
        if len(tasks) > 1 and not isinstance(error, InputError):
            raise PackError(
                f"A pack of {len(tasks)} runs failed, {tasks[0].name} among them. Finished runs are kept. To "
                f"go on without packs, set pack = 1 under [compute]. The worker's traceback:\n{trace}"
            )
        for task in tasks:
            if isinstance(error, StoreError) and task.errors >= self.compute.retries:
                raise error
            yield from self.failed(task, TaskFailure.of(error))

    def lost(self, tasks: list[ClusterTask]) -> Iterator[tuple[ClusterTask, str]]:
        logger.warning(f"A worker was lost under {tasks[0].name}.")
        for task in tasks:
            task.preemptions += 1
        preemptions = max(task.preemptions for task in tasks)
        if preemptions <= self.compute.restarts:
            self.queue.put(tasks)
        elif len(tasks) == 1:
            yield tasks[0], f"its worker was lost {preemptions} times, perhaps for lack of memory"
        else:
            raise InputError(
                f"The worker of a pack of {len(tasks)} runs was lost {preemptions} times, perhaps for "
                "lack of memory. Lower `pack` or raise `restarts` under [compute], and run the same "
                "command again."
            )


def is_lost_peer(error: BaseException) -> bool:
    """A host that dies shows on the rest of its group as an error of JAX's, often before Ray knows."""
    return bool(re.match("(UNKNOWN|UNAVAILABLE|INTERNAL|DEADLINE_EXCEEDED|ABORTED): ", str(error)))
