"""Whether an actor learns, apart from whether it scores."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from scaling.measures.achievement.actor import Actor, ActorError, Interface
from scaling.measures.achievement.deadlines import OutOfTime, time_limit
from scaling.measures.achievement.environments import MACHINE_WORLD

_PAIRS, _LIVES = 24, (60, 300)  # the second, for actors that explore first
_SETTLING, _PROBES = 5, 3  # stimuli at the end of a life: a mere echo dies away in the first
_SECONDS = 120
_SHUFFLES, _LEVEL = 9999, 0.005


@dataclass(frozen=True)
class Learning:
    verdict: Literal["learns", "no sign", "undetermined"]
    reason: str
    p: float | None = None


def learns(actor: Actor) -> Learning:
    """Does its response to one stimulus depend on what it has lived through?

    With each seed it lives two lives of equal length, in which different actions are rewarded and different
    symbols shown. Both end with the same few stimuli. Chance and the passing of time change its responses
    in both lives alike, so the test is of whether they differ between the lives.
    """
    interface, world = Interface(actor, MACHINE_WORLD), MACHINE_WORLD

    def life(seed: int, favoured: int, lessons: int) -> np.ndarray:
        interface.begin(seed)
        rng, reward = np.random.default_rng([seed, favoured]), 0.0
        for _ in range(lessons):
            action = interface.act(rng.choice([2, favoured]), reward)
            reward = max(world.rewards) if action == favoured else min(world.rewards)
        responses = [interface.act(2, 0.0) for _ in range(_SETTLING + _PROBES)]
        return np.eye(len(world.actions))[responses[_SETTLING:]].ravel()

    swaps = np.vstack([np.ones(_PAIRS), np.random.default_rng(0).choice([-1, 1], (_SHUFFLES, _PAIRS))])
    for lessons in _LIVES:
        try:
            with time_limit(_SECONDS):
                differences = np.array(
                    [life(seed, 0, lessons) - life(seed, 4, lessons) for seed in range(_PAIRS)]
                )
        except (ActorError, OutOfTime) as error:
            return Learning(
                "undetermined", f"Whether it learns could not be tested: {str(error) or 'it is too slow'}."
            )
        sizes = ((swaps @ differences) ** 2).sum(1)
        if (p := float(np.mean(sizes >= sizes[0]))) < _LEVEL:
            return Learning("learns", "Its responses to the same stimulus depend on its experience.", p)
    return Learning("no sign", "Its responses to the same stimulus are alike after different experiences.", p)
