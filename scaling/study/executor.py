"""Carry out tasks on Ray, with crews that follow the work and the nodes."""

import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from scaling.errors import InputError, StoreError
from scaling.storage import Folder
from scaling.study import machine
from scaling.study.cluster import Cluster
from scaling.study.compute import Compute
from scaling.study.crew import Crew
from scaling.study.placement import Claim, Device, Need, Node, Placement, allot, place
from scaling.study.queue import Queue, Task
from scaling.study.worker import MissingDeviceError

_TRUST = 60.0  # the expected pace counts as this many seconds of measurement
_PACKS_AT_ONCE = 4  # a crew gets more runs than lanes, to fill those that fall free
_IDLE_SECONDS = 60.0
_BETWEEN_REMINDERS = 60.0
_START_UP_SECONDS = 30.0

# Runs in a worker. Given some tasks' keys and their placement, it gives each key with its result.
Do = Callable[[list[Any], Placement], Iterator[tuple[Any, Any]]]


@dataclass(frozen=True)
class Outcome:
    """How one task ended: with a result, or with an error."""

    key: Any
    result: Any
    error: str | None
    seconds_left: float  # for the tasks still to come


class Executor(ExitStack):
    """On the Ray cluster at `address`, or else on a private one. All its workers end with the context.

    With a `root`, only nodes that share that folder get work.
    """

    def __init__(
        self,
        root: Folder | None,
        compute: Compute,
        address: str | None = None,
        say: Callable[[str], None] = lambda _: None,
    ) -> None:
        super().__init__()
        self.compute, self.say = compute, say
        self.cluster = self.enter_context(Cluster(root, address, say))
        self._crews: list[Crew] = []
        self._placed_on: list[Node] = []
        self._placements: dict[Need, Placement | InputError] = {}
        self._false_starts = 0  # workers that died with no task, since the last result
        self._waiting_since, self._reminded = time.monotonic(), -_BETWEEN_REMINDERS

    @cached_property
    def device(self) -> Device:
        """By default, the accelerators that there are at the start, or else CPU cores."""
        if self.compute.device != "auto":
            return self.compute.device
        while not (nodes := self.cluster.nodes()):
            self._staff(Counter([_any("cpu")]))
            self._wait("there is no node to train on", hopeless=True)
            time.sleep(0.5)
        if not self.cluster.address and (reason := machine.unused_accelerators()):
            self.say(reason)
        return max(nodes, key=lambda node: node.accelerators).device

    def placement(self, need: Need) -> Placement | InputError:
        """On the nodes that there are now."""
        device = self.device
        if (nodes := self.cluster.nodes()) != self._placed_on:
            self._placed_on, self._placements = nodes, {}
        if need not in self._placements:
            try:
                self._placements[need] = place(need, nodes, device, self.compute.devices, self.compute.pack)
            except InputError as error:
                self._placements[need] = error
        return self._placements[need]

    def check(self, tasks: Collection[Task]) -> None:
        """Say what cannot be placed. On one machine that is an error; to a cluster, nodes may yet come."""
        for task in {task.need: task for task in tasks}.values():
            if isinstance(reason := self.placement(task.need), InputError):
                if not self.cluster.address:
                    cure = machine.unused_accelerators() if self.device != "cpu" else None
                    raise InputError(
                        f"Cannot place {task.name}: {reason}. {cure or 'Ask for less, or use a cluster.'}"
                    )
                self.say(f"Cannot place {task.name} yet: {reason}.")
                return

    def crews_for(self, task: Task) -> int:
        """How many crews for such a task the nodes hold at once."""
        if isinstance(placement := self.placement(task.need), InputError):
            return 0
        return allot({placement.claim: 1 << 20}, self.cluster.nodes(), self.compute.workers).total()

    def run(self, tasks: Collection[Task], do: Do, *, with_jax: bool = True) -> Iterator[Outcome]:
        """One task's failure does not stop the others, unless it is the store or the devices that fail."""
        if not tasks:
            return
        queue, total, done = Queue(tasks), sum(task.seconds for task in tasks), 0.0
        at_once = max(1, self.crews_for(next(iter(tasks))))
        began = self._waiting_since = time.monotonic()
        while queue.groups or any(crew.started and not crew.idle for crew in self._crews):
            self._dispatch(queue, do, with_jax)
            for task, result, error in self._collect(queue):
                queue.release(task)
                done += task.seconds
                # Until much is done, start-up dominates the time taken, so lean on the expected pace.
                pace = (time.monotonic() - began + _TRUST / at_once) / (done + _TRUST)
                yield Outcome(task.key, result, error, pace * max(total - done, 0))

    def _dispatch(self, queue: Queue, do: Do, with_jax: bool) -> None:
        placements = {group: self.placement(group[1]) for group in queue.groups}
        placed = {group: found for group, found in placements.items() if isinstance(found, Placement)}
        wishes = Counter(_kind(crew.claim) for crew in self._crews if crew.started and not crew.idle)
        for group, found in placed.items():
            wishes[found.claim] += -(-len(queue.groups[group]) // found.pack)
        if (placements and not self._placed_on) or (len(placed) < len(placements) and not wishes):
            wishes[_any(self.device)] += not any(node.count(self.device) for node in self._placed_on)
        self._staff(+wishes)
        for crew in [crew for crew in self._crews if crew.idle]:
            if mine := [
                group
                for group in queue.groups
                if group in placed and placed[group].claim == _kind(crew.claim)
            ]:
                group = queue.choose(mine, crew.group, {other.group for other in self._crews})
                found = placed[group]
                tasks = queue.take(group, found.pack * _PACKS_AT_ONCE if found.pack > 1 else 1)
                crew.give(tasks, do, found, with_jax=with_jax)
        if not queue.groups or any(crew.started and not crew.idle for crew in self._crews):
            self._waiting_since = time.monotonic()
        elif placed:
            self._wait(f"{next(iter(placed.values())).claim} are not free", hopeless=False)
        else:
            group, reason = next(iter(placements.items()))
            self._wait(f"{queue.groups[group][-1].name} cannot be placed: {reason}", hopeless=True)

    def _staff(self, wishes: Counter[Claim]) -> None:
        """Hire and dismiss until the crews are those that the nodes hold."""
        wanted = allot(wishes, self.cluster.nodes(), self.compute.workers)
        held = Counter(map(_kind, wanted.elements()))
        unmet = wishes - held
        if (
            self.cluster.address
            and not (self.compute.workers and wanted)
            and unmet
            and (claim := max(unmet)).hosts == 1
        ):
            # Crews that have to wait make an autoscaler add nodes, and unlike a request they end with us.
            wanted[claim] += min(unmet[claim], max(1, held[claim]))
        have = Counter(crew.claim for crew in self._crews)
        short, now = wanted - have, time.monotonic()
        cramped = bool(short) or any(
            not crew.hosts and have[crew.claim] <= wanted[crew.claim] for crew in self._crews
        )
        for crew in sorted(self._crews, key=lambda crew: crew.started):
            spare = not crew.started or (crew.idle and (cramped or now - crew.idle_since > _IDLE_SECONDS))
            if (spare and have[crew.claim] > wanted[crew.claim]) or set(crew.hosts) & set(
                self.cluster.shunned
            ):
                have[crew.claim] -= 1
                self._dismiss(crew)
        room = self.compute.workers - len(self._crews) if self.compute.workers else None
        self._crews += [Crew(self.cluster, claim) for claim in list(short.elements())[:room]]

    def _wait(self, reason: str, *, hopeless: bool) -> None:
        waited = (now := time.monotonic()) - self._waiting_since
        if hopeless and (waited >= self.compute.wait or not self.cluster.address):
            raise InputError(
                f"Gave up after {waited:.0f} s, since {reason}. Finished runs are kept. Add nodes or ask "
                "for less, "
                "and run the same command again."
            )
        if (hopeless or waited > _START_UP_SECONDS) and now - self._reminded > _BETWEEN_REMINDERS:
            self._reminded = now
            self.say(f"Waiting{f' up to {self.compute.wait - waited:.0f} s' * hopeless}, since {reason}.")

    def _collect(self, queue: Queue) -> Iterator[tuple[Task, Any, str | None]]:
        ray = self.cluster.ray
        awaited = [answer for crew in self._crews for answer in crew.awaited]
        ready = set()
        if awaited and ray.wait(awaited, timeout=0.5)[0]:
            ready = set(ray.wait(awaited, num_returns=len(awaited), timeout=0)[0])
        if not awaited or (
            ready and not any(crew.started and ready & set(crew.awaited) for crew in self._crews)
        ):
            time.sleep(0.05)
        for crew in list(self._crews):
            try:
                if not crew.started:
                    crew.start({core for other in self._crews for core in other.cores})
                for task, result in crew.results(ready):
                    self._false_starts = 0
                    yield task, result, None
            except ray.exceptions.RayError as error:
                self._dismiss(crew)
                own = isinstance(error, ray.exceptions.RayTaskError) and not _lost_peer(crew, error.cause)
                yield from self._failed(crew, error.cause, queue) if own else self._lost(crew, error, queue)

    def _failed(self, crew: Crew, error: BaseException, queue: Queue) -> Iterator[tuple[Task, None, str]]:
        for task in crew.tasks:
            task.errors += 1
            if isinstance(error, MissingDeviceError) or (
                isinstance(error, StoreError) and task.errors > self.compute.retries
            ):
                raise error
            if task.errors <= self.compute.retries or len(crew.tasks) > 1:
                queue.put([task])
            else:
                yield (
                    task,
                    None,
                    str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}",
                )

    def _lost(self, crew: Crew, error: Exception, queue: Queue) -> Iterator[tuple[Task, None, str]]:
        if crew.tasks:
            self.say(f"A worker was lost under {crew.tasks[0].name}.")
        elif (false_starts := self._false_starts + 1) > self.compute.restarts + len(self._crews):
            raise InputError(f"Workers die before they start. The last: {str(error).strip()}")
        else:
            self._false_starts = false_starts
        for task in crew.tasks:
            task.losses += 1
            if task.losses <= self.compute.restarts:
                queue.put([task])
            else:
                yield task, None, f"its worker was lost {task.losses} times, perhaps for lack of memory"

    def _dismiss(self, crew: Crew) -> None:
        self._crews.remove(crew)
        crew.dismiss()


def _any(device: Device) -> Claim:
    """What to ask an autoscaler for, before any node has shown what its devices hold."""
    return Claim(1, 1, 1 << 20, device)


def _kind(claim: Claim) -> Claim:
    return replace(claim, slice="")


def _lost_peer(crew: Crew, error: BaseException) -> bool:
    """A host that dies shows on the others as an error of JAX's, often before Ray knows."""
    return crew.claim.hosts > 1 and type(error).__name__ == "JaxRuntimeError"
