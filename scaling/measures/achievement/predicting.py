"""Any predictor as an actor."""

from collections.abc import Callable, Sequence

import numpy as np

from scaling.data import Corpus
from scaling.measures.achievement.actor import World
from scaling.models import Predictor
from scaling.models.predictor import follow

EPSILON = 0.05


def symbol_names(corpus: Corpus) -> tuple[str, ...]:
    """An ASCII byte is its character, and any other is written like \\xe9."""
    return tuple(
        f"\\x{meaning:02x}" if isinstance(meaning, int) else meaning[1] for meaning in corpus.meanings
    )


class Predicting:
    """In a spoken world it says the likeliest next symbol. In any other it reads its life as a sequence,
    action, reward, observation, and takes the action after which the expected reward is highest, or with
    probabilities of `EPSILON` a random one.

    `make` gives the predictor, for an alphabet's size. One that has an alphabet of its own comes with its
    `names`. It then knows a life's symbols as a3, r50 and o2 if it has those, and else by its first symbols.
    """

    def __init__(self, make: Callable[[int], Predictor], names: Sequence[str] | None = None) -> None:
        self._make, self._names = make, names

    def begin(self, world: World, seed: int) -> None:
        self._world, self._rng, self._acted = world, np.random.default_rng(seed), False
        life = [f"a{name}" for name in world.actions] + [f"r{reward:g}" for reward in world.rewards]
        wanted = list(world.symbols) if world.spoken else life + [f"o{name}" for name in world.symbols]
        known = {name: place for place, name in enumerate(self._names or wanted)}
        self._places = np.array([known.get(name, -1) for name in wanted])
        if not world.spoken and self._places.min() < 0:
            self._places = np.arange(len(wanted)) % len(known)
        self._follower = follow(self._make(len(self._names or wanted)))

    def act(self, observation: tuple[int, ...], reward: float) -> int:
        if self._world.spoken:
            self._see(self._places[list(observation)])
            return int(np.where(self._places >= 0, self._follower.probabilities()[self._places], -1).argmax())
        actions, rewards, symbols = np.split(
            self._places, np.cumsum([len(self._world.actions), len(self._world.rewards)])
        )
        if self._acted:
            self._see([rewards[self._world.rewards.index(reward)], *symbols[list(observation)]])
        action = int(self._rng.integers(len(actions)))
        if self._rng.random() >= EPSILON:
            probabilities = (
                np.array([self._follower.probabilities_after(place)[rewards] for place in actions]) + 1e-30
            )
            expected = probabilities @ self._world.rewards / probabilities.sum(1)
            action = int(self._rng.choice(np.flatnonzero(expected >= expected.max() - 1e-9)))
        self._see([actions[action]])
        self._acted = True
        return action

    def _see(self, places: Sequence[int] | np.ndarray) -> None:
        """It passes over symbols that it does not have."""
        for place in places:
            if place >= 0:
                self._follower.see(int(place))
