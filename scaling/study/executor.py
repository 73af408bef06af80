"""Carry out tasks on Ray, with crews that follow the work and the nodes."""

import math
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from scaling.errors import InputError
from scaling.storage import Folder
from scaling.study import machine
from scaling.study.cluster import Cluster
from scaling.study.compute import Compute
from scaling.study.crew import Crew
from scaling.study.faults import Faults, TaskFailure, is_lost_peer
from scaling.study.placement import Claim, Device, Need, Node, Placement, allot, place
from scaling.study.queue import Group, Queue, Task

_TRUST = 60.0  # the expected pace counts as this many seconds of measurement
_PACKS_AT_ONCE = 4  # a crew gets more runs than slots, to fill those that fall free
_IDLE_SECONDS = 60.0
_WORTH_A_SWAP = 120.0  # seconds of a run
_FALSE_STARTS = 20
_BETWEEN_REMINDERS = 60.0
_START_UP_SECONDS = 30.0

# Runs in a worker. Given some tasks' keys and their placement, it gives each key with its result or
# `TaskFailure`.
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
            self._staff({_any("cpu"): 1})
            self._wait("there is no node to train on", hopeless=True)
            time.sleep(0.5)
        if not self.cluster.address and (reason := machine.unused_accelerators()):
            self.say(reason)
        return max(nodes, key=lambda node: node.accelerators).device

    @property
    def packs(self) -> bool:
        """Whether small runs train side by side."""
        compute = self.compute
        return (compute.pack > 1 if compute.pack else self.device != "cpu") and (compute.devices or 1) == 1

    def device_count(self) -> int:
        """On the nodes that there are now."""
        device = self.device  # first, since it may wait for nodes
        return sum(node.count(device) for node in self.cluster.nodes())

    def placement(self, need: Need) -> Placement | InputError:
        """On the nodes that there are now."""
        device = self.device
        if (nodes := self.cluster.nodes()) != self._placed_on:
            if (
                device == "cpu"
                and self.compute.device == "auto"
                and any(node.accelerators for node in set(nodes) - set(self._placed_on))
            ):
                self.say("Accelerators have joined a study that began on CPUs. To use them, run it again.")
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
        while queue.groups or any(crew.busy for crew in self._crews):
            self._dispatch(queue, do, with_jax)
            for task, result, error in self._collect(queue):
                stranded = queue.after(task) if error else []
                queue.put(queue.after(task))
                done += task.seconds + sum(child.seconds for child in stranded)
                # Until much is done, start-up dominates the time taken, so lean on the expected pace.
                pace = (time.monotonic() - began + _TRUST / at_once) / (done + _TRUST)
                yield Outcome(task.key, result, error, left := pace * max(total - done, 0))
                yield from (
                    Outcome(child.key, None, f"it starts from {task.name}", left) for child in stranded
                )

    def _dispatch(self, queue: Queue, do: Do, with_jax: bool) -> None:
        placements = {group: self.placement(group[1]) for group in queue.groups}
        placed = {group: found for group, found in placements.items() if isinstance(found, Placement)}
        wishes = self._wishes(queue, placed)
        if placements and not any(node.count(self.device) for node in self._placed_on):
            wishes[_any(self.device)] = 1
        self._staff(wishes)
        for crew in [crew for crew in self._crews if crew.idle]:
            if tasks := self._next_for(crew, queue, placed):
                crew.give(tasks, do, placed[tasks[0].group], with_jax=with_jax)
        if not queue.groups or any(crew.busy for crew in self._crews):
            self._waiting_since = time.monotonic()
        elif placed:
            self._wait(f"{next(iter(placed.values())).claim} are not free", hopeless=False)
        else:
            group, reason = next(iter(placements.items()))
            self._wait(f"{queue.groups[group][-1].name} cannot be placed: {reason}", hopeless=True)

    def _wishes(self, queue: Queue, placed: dict[Group, Placement]) -> dict[Claim, int]:
        """How many crews of each claim there is work for, the most urgent first."""
        urgency: dict[Claim, float] = {}
        wishes = Counter[Claim]()
        for crew in (crew for crew in self._crews if crew.busy):
            wishes[claim := _kind(crew.claim)] += 1
            urgency[claim] = max([urgency.get(claim, 0), *(task.seconds for task in crew.tasks)])
        for group, found in placed.items():
            wishes[found.claim] += queue.packs(group, found.pack)
            urgency[found.claim] = max(urgency.get(found.claim, 0), queue.longest(group))
        # Among claims of short runs the larger goes first, so that crews are not swapped to and fro.
        order = sorted(
            wishes,
            key=lambda claim: (max(urgency[claim], _WORTH_A_SWAP), claim.hosts * claim.each, claim.memory),
            reverse=True,
        )
        return {claim: wishes[claim] for claim in order}

    def _next_for(self, crew: Crew, queue: Queue, placed: dict[Group, Placement]) -> list[Task]:
        """Tasks of one group, taken from the queue; none if it has nothing for this crew's claim."""
        mine = [one for one in queue.groups if one in placed and placed[one].claim == _kind(crew.claim)]
        if not mine:
            return []
        group = queue.choose(mine, crew.group, {other.group for other in self._crews})
        width, peers = placed[group].pack, sum(other.claim == crew.claim for other in self._crews)
        packs = math.ceil(queue.packs(group, width) / peers)
        return queue.take(group, width * max(1, min(packs, _PACKS_AT_ONCE)) if width > 1 else 1)

    def _staff(self, wishes: dict[Claim, int]) -> None:
        """Hire and dismiss until the crews are those that the nodes hold.

        The most urgent wish comes first.
        """
        wanted, now = allot(wishes, self.cluster.nodes(), self.compute.workers), time.monotonic()
        placed = Counter(crew.claim for crew in self._crews if crew.hosts)
        cramped = bool(wanted - placed)
        held = Counter(map(_kind, wanted.elements()))
        unmet = next((claim for claim in wishes if wishes[claim] > held[claim] and claim.hosts == 1), None)
        if self.cluster.address and unmet and not cramped and not (self.compute.workers and wanted):
            # Crews that have to wait make an autoscaler add nodes, and unlike a request they end with us.
            wanted[unmet] += min(wishes[unmet] - held[unmet], max(1, held[unmet]))
        have = Counter(crew.claim for crew in self._crews)
        for crew in sorted(self._crews, key=lambda crew: (crew.started, bool(crew.hosts))):
            spare = not crew.started or (crew.idle and (cramped or now - crew.idle_since > _IDLE_SECONDS))
            stranded = not crew.started and any(map(self.cluster.ruled_out, crew.hosts))
            if stranded or (spare and have[crew.claim] > wanted[crew.claim]):
                have[crew.claim] -= 1
                self._dismiss(crew)
        room = self.compute.workers - len(self._crews) if self.compute.workers else None
        self._crews += [Crew(self.cluster, claim) for claim in list((wanted - have).elements())[:room]]

    def _wait(self, reason: str, *, hopeless: bool) -> None:
        waited = (now := time.monotonic()) - self._waiting_since
        if hopeless and (waited >= self.compute.wait or not self.cluster.address):
            raise InputError(
                f"Gave up after {waited:.0f} s, since {reason}. Finished runs are kept. Add nodes or ask "
                "for less, and run the same command again."
            )
        if (hopeless or waited > _START_UP_SECONDS) and now - self._reminded > _BETWEEN_REMINDERS:
            self._reminded = now
            self.say(f"Waiting{f' up to {self.compute.wait - waited:.0f} s' * hopeless}, since {reason}.")

    def _collect(self, queue: Queue) -> Iterator[tuple[Task, Any, str | None]]:
        ray, faults = self.cluster.ray, Faults(self.compute, queue, self.say)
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
                    if isinstance(result, TaskFailure):
                        yield from ((task, None, reason) for _, reason in faults.failed(task, result))
                    else:
                        yield task, result, None
            except ray.exceptions.RayError as error:
                self._dismiss(crew)
                for task, reason in self._blame(crew, error, faults):
                    yield task, None, reason

    def _blame(self, crew: Crew, error: Any, faults: Faults) -> Iterator[tuple[Task, str]]:
        raised = isinstance(error, self.cluster.ray.exceptions.RayTaskError)
        if not crew.tasks:
            self._false_starts += 1
            if self._false_starts > max(_FALSE_STARTS, sum(node.cpus for node in self._placed_on)):
                raise InputError(f"Workers die before they start. The last: {str(error).strip()}")
        elif raised and not (crew.claim.hosts > 1 and is_lost_peer(error.cause)):
            yield from faults.raised(crew.tasks, error.cause, str(error))
        else:
            yield from faults.lost(crew.tasks)

    def _dismiss(self, crew: Crew) -> None:
        self._crews.remove(crew)
        crew.dismiss()


def _any(device: Device) -> Claim:
    """What to ask an autoscaler for, before any node has shown what its devices hold."""
    return Claim(1, 1, 1 << 20, device)


def _kind(claim: Claim) -> Claim:
    return replace(claim, slice="")
