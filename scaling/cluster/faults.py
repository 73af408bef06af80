"""What becomes of tasks that fail: each has one budget for errors, and another for preemptions."""

import logging
import re
import traceback
from collections.abc import Iterator
from dataclasses import dataclass

from scaling.cluster.compute import Compute
from scaling.cluster.queue import ClusterTask, Queue
from scaling.cluster.worker import MissingDeviceError, WorkerSetupError
from scaling.errors import InputError, StoreError

logger = logging.getLogger(__name__)

_MOST_REFUSALS = 3
# How Gloo, NCCL, libtpu and JAX's coordination service say that the other end has gone.
_LOST_PEER = re.compile(
    r"(UNAVAILABLE|DEADLINE_EXCEEDED|ABORTED): |[A-Z_]+: .*(connection (closed|reset|refused)|socket closed"
    r"|broken pipe|remote process exited|heartbeat|timed out|(read|write) timeout)",
    re.IGNORECASE | re.DOTALL,
)


@dataclass(frozen=True)
class TaskFailure:
    """What a worker gives in place of a result, for an error that one task alone has caused."""

    reason: str
    trace: str

    @classmethod
    def of(cls, error: BaseException) -> "TaskFailure":
        reason = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        return cls(reason, "".join(traceback.format_exception(error)))


class PackError(InputError):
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

    def raised(self, tasks: list[ClusterTask], error: BaseException) -> Iterator[tuple[ClusterTask, str]]:
        """An error of a whole pack, or a lasting one of the devices or the store, stops the study."""
        if isinstance(error, MissingDeviceError) and max(task.refusals for task in tasks) < _MOST_REFUSALS:
            logger.warning(f"The devices for {tasks[0].name} would not open. Trying again.")
            for task in tasks:
                task.refusals += 1
            self.queue.put(tasks)
            return
        if isinstance(error, WorkerSetupError):
            raise error
        if len(tasks) > 1 and not isinstance(error, InputError):
            raise PackError(
                f"A pack of {len(tasks)} runs failed, {tasks[0].name} among them, with {summary(error)}. "
                "Finished runs are kept, and the study's logs have the traceback. To go on without packs, "
                "set pack = 1 under [compute]."
            )
        for task in tasks:
            if isinstance(error, StoreError) and task.errors >= self.compute.retries:
                raise error
            yield from self.failed(task, TaskFailure.of(error))

    def lost(self, tasks: list[ClusterTask], cause: str) -> Iterator[tuple[ClusterTask, str]]:
        """`cause` goes on from "its worker was lost,"."""
        logger.warning(f"A worker was lost under {tasks[0].name}.")
        for task in tasks:
            task.preemptions += 1
        preemptions = max(task.preemptions for task in tasks)
        if preemptions <= self.compute.restarts:
            self.queue.put(tasks)
        elif len(tasks) == 1:
            yield tasks[0], f"its worker was lost {preemptions} times, {cause}"
        else:
            raise InputError(
                f"The worker of a pack of {len(tasks)} runs was lost {preemptions} times, {cause}. Lower "
                "`pack` or raise `restarts` under [compute], and run the same command again."
            )


def is_lost_peer(error: BaseException) -> bool:
    """A host that dies shows on the rest of its group as an error of JAX's, often before Ray knows."""
    return not isinstance(error, InputError) and bool(_LOST_PEER.match(str(error)))


def summary(error: BaseException) -> str:
    """In one line."""
    first = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first[:300].rstrip('.')}"
