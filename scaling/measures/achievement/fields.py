"""Fields of tasks, their unions, and an actor's intelligence in them."""

import datetime
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from scaling.errors import InputError
from scaling.laws import Curve, Interval
from scaling.measures.achievement.actor import Actor, ActorError, Interface, World
from scaling.measures.achievement.deadlines import OutOfTime, time_limit
from scaling.measures.achievement.tasks import Task
from scaling.storage.folder import fingerprint

REVISION = 1  # raise it with any change to how a checkpoint acts or is scored, so that studies score again
_SECONDS_TO_BEGIN = 60  # beyond a deadline in seconds, for an actor to load what it needs


@dataclass(frozen=True)
class Field:
    """Two or more tasks. Intelligence in it is the weighted mean of their scores."""

    name: str
    tasks: tuple[Task, ...]
    weights: tuple[float, ...]
    date: datetime.date | None = None  # since when it has been known

    def __post_init__(self) -> None:
        if len(set(self.tasks)) < 2:
            raise InputError(f"The field {self.name!r} has fewer than two different tasks. Add one.")
        for task, weight in zip(self.tasks, self.weights, strict=True):
            if not 0 <= weight < 1e100:
                raise InputError(
                    f"The task {task.name!r} of the field {self.name!r} has the weight {weight:g}. A weight "
                    "is finite, and not negative."
                )
        if not math.fsum(self.weights):
            raise InputError(f"The weights of the field {self.name!r} are all zero. Raise one.")
        if len({task for task, weight in zip(self.tasks, self.weights, strict=True) if weight}) < 2:
            raise InputError(
                f"The field {self.name!r} has fewer than two tasks whose weight is not zero. Raise one."
            )


def union(name: str, fields: list[Field], date: datetime.date | None = None) -> Field:
    """A task that is in several of them counts once, with the most weight that any of them gives it."""
    weights: dict[Task, float] = {}
    for field in fields:
        own = dict.fromkeys(field.tasks, 0.0)
        for task, weight in zip(field.tasks, field.weights, strict=True):
            own[task] += weight
        weights |= {task: max(weight, weights.get(task, 0)) for task, weight in own.items()}
    date = max(filter(None, [date, *(field.date for field in fields)]), default=None)
    return Field(name, tuple(weights), tuple(weights.values()), date)


def omega(fields: list[Field], date: datetime.date) -> Field:
    """The union of all the fields known by `date`. One with no date has always been known."""
    if not (known := [field for field in fields if not field.date or field.date <= date]):
        raise InputError(f"No field was known by {date}, so there is no omega field. Give a later date.")
    return union("omega", known, date)


@dataclass(frozen=True)
class Attempt:
    score: float
    failure: str | None = None  # the actor's fault, if there was one


class ShortestPath:
    """The ceiling: no actor, since it is shown the task."""

    def __init__(self, task: Task) -> None:
        self._task = task

    def begin(self, world: World, seed: int) -> None:
        self._node = self._task.start

    def act(self, observation: tuple[int, ...], reward: float) -> int:
        self._node = self._task.start if self._node == self._task.goal else self._node
        action, self._node = self._task.shortest[self._node][0]
        return action


def attempt(task: Task, actor: Actor, seed: int = 0, practice: int = 0) -> Attempt:
    """The actor begins afresh, tries `practice` times, and is scored on one more try."""
    from scaling.measures.achievement.environments import TaskEnvironment

    interface, environment = Interface(actor, task.world), TaskEnvironment(task)
    reward, in_time = 0.0, True
    try:
        with time_limit(task.seconds and task.seconds + _SECONDS_TO_BEGIN):
            interface.begin(seed)
        for _ in range(practice + 1):
            observation, _ = environment.reset()
            ended = late = in_time = False
            with suppress(OutOfTime), time_limit(task.seconds) as check_time:
                while not (ended or late):
                    action = interface.act(observation, reward)
                    check_time()
                    observation, reward, ended, late, _ = environment.step(action)
                in_time = True
    except ActorError as error:
        return Attempt(0.0, str(error))
    except OutOfTime:
        return Attempt(0.0, "it ran out of time before it had begun")
    return Attempt(task.score(environment.reached), None if in_time else "it ran out of time")


def attempts(
    fields: list[Field], actor: Actor | Callable[[Task], Actor], seeds: int = 1, practice: int = 0
) -> dict[Task, list[Attempt]]:
    """`actor` may be a function that makes one for a task. A task in several fields is tried only once."""
    actor_for: Any = (lambda _: actor) if hasattr(actor, "act") and not isinstance(actor, type) else actor
    tasks = dict.fromkeys(task for field in fields for task in field.tasks)
    # Each task has seeds of its own, or a random actor would make the same moves in all.
    return {
        task: [
            attempt(task, actor_for(task), int(fingerprint([task.name, seed]), 16) % 2**31, practice)
            for seed in range(seeds)
        ]
        for task in tasks
    }


def intelligence(field: Field, tried: dict[Task, list[Attempt]]) -> Interval:
    """The interval covers seeds, and other tasks of the kind."""
    weights = np.array(field.weights)
    scores = np.array([[one.score for one in tried[task]] for task in field.tasks]).T
    [interval] = Curve.from_tallies(np.ones(1), (scores * weights)[None], weights).intervals(0, 1)
    return Interval(*np.round(interval, 12).tolist())
