"""What acts, and all that it is told."""

import operator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from scaling.parsing.header import shown


@dataclass(frozen=True)
class World:
    """The names of what an actor may see and do. A symbol or an action is an index into its list."""

    symbols: tuple[str, ...]
    actions: tuple[str, ...]
    rewards: tuple[float, ...]
    spoken: bool = False  # whether to act is to say the next symbol


class Actor(Protocol):
    def begin(self, world: World, seed: int) -> None:
        """Forget everything, and meet a new world."""

    def act(self, observation: tuple[int, ...], reward: float) -> int:
        """The next action, given the symbols newly shown and the reward for the last action."""


class ActorError(Exception):
    """An actor raised, or gave an illegal action. That ends one task or episode, and no more."""


@dataclass(frozen=True)
class Interface:
    """It carries input and output, and computes nothing."""

    actor: Actor
    world: World

    def begin(self, seed: int) -> None:
        self._call("begin", self.world, seed)

    def act(self, observation: Any, reward: float) -> int:
        action = self._call("act", tuple(np.ravel(observation).tolist()), reward)
        with suppress(TypeError):
            if not isinstance(action, bool) and 0 <= operator.index(action) < len(self.world.actions):
                return operator.index(action)
        raise ActorError(
            f"its action {shown(repr(action), 40)} is not a whole number from 0 to "
            f"{len(self.world.actions) - 1}"
        )

    def _call(self, method: str, *arguments: Any) -> Any:
        try:
            return getattr(self.actor, method)(*arguments)
        except (Exception, SystemExit) as error:
            raise ActorError(f"it raised {type(error).__name__}: {shown(error, 200)}") from error
