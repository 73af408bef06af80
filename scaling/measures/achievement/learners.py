"""The built-in reinforcement learners, compiled, and whole episodes of them on the reference machine."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scaling.data.synthetic.bf import MIDDLE, Machine, cycle, draw, load
from scaling.measures.achievement.actor import World
from scaling.storage.numba_cache import inlined, kernel

RANDOM, FREQUENCY, Q = range(3)
_STATE, _ACTION = range(2)
_FINE = 1 << 30


class LearnerConfig(NamedTuple):
    kind: int
    epsilon: float = 0.0  # the fraction of actions that are random
    alpha: float = 0.0  # the learning rate
    gamma: float = 0.0  # the discount
    decay: float = 0.0  # lambda, of the eligibility traces


LEARNERS = {
    "random": LearnerConfig(RANDOM, 1.0),
    "frequency": LearnerConfig(FREQUENCY, 0.07),
    "q0": LearnerConfig(Q, 0.04, 0.5, 0.6, 0.0),
    "q-lambda": LearnerConfig(Q, 0.04, 0.5, 0.6, 0.5),
}


class LearnerState(NamedTuple):
    values: np.ndarray  # state x action
    traces: np.ndarray  # for frequency, counts
    last: np.ndarray  # state and action; -1 at first
    rng: np.ndarray


def new_mind(states: int, actions: int) -> LearnerState:
    return LearnerState(
        np.zeros((states, actions)),
        np.zeros((states, actions)),
        np.zeros(2, np.int64),
        np.zeros(1, np.uint64),
    )


@kernel
def _forget(mind: LearnerState, seed: int) -> None:
    for state in range(mind.values.shape[0]):
        for action in range(mind.values.shape[1]):
            mind.values[state, action] = mind.traces[state, action] = 0
    mind.last[_STATE], mind.last[_ACTION], mind.rng[0] = -1, -1, seed


@inlined
def _best(mind: LearnerState, state: int) -> int:
    """Ties are broken at random."""
    best, ties = 0, 1
    for action in range(1, mind.values.shape[1]):
        if mind.values[state, action] > mind.values[state, best]:
            best, ties = action, 1
        elif mind.values[state, action] == mind.values[state, best]:
            ties += 1
            best = action if draw(mind.rng, ties) == 0 else best
    return best


@kernel
def _decide(settings: LearnerConfig, mind: LearnerState, state: int, reward: float) -> int:
    """Frequency keeps each action's mean reward, and ignores what it sees. Q is Watkins's Q(lambda)."""
    values, traces, before, did = mind.values, mind.traces, mind.last[_STATE], mind.last[_ACTION]
    if settings.kind == FREQUENCY:
        state = 0
        if did >= 0:
            traces[0, did] += 1
            values[0, did] += (reward - values[0, did]) / traces[0, did]
    best = _best(mind, state)
    action = draw(mind.rng, values.shape[1]) if draw(mind.rng, _FINE) < settings.epsilon * _FINE else best
    if settings.kind == Q and did >= 0:
        step = settings.alpha * (reward + settings.gamma * values[state, best] - values[before, did])
        kept = settings.gamma * settings.decay if values[state, action] == values[state, best] else 0.0
        traces[before, did] += 1
        for row in range(values.shape[0]):
            for column in range(values.shape[1]):
                trace = traces[row, column]
                values[row, column] += step * trace
                traces[row, column] = trace * kept if trace > 1e-12 else 0.0  # denormals are slow
    mind.last[_STATE], mind.last[_ACTION] = state, action
    return action


@dataclass
class Learner:
    """As an actor. Its state is the latest symbol that it has seen."""

    settings: LearnerConfig

    def begin(self, world: World, seed: int) -> None:
        self._mind, self._state = new_mind(len(world.symbols), len(world.actions)), 0
        _forget(self._mind, seed)

    def act(self, observation: tuple[int, ...], reward: float) -> int:
        self._state = observation[-1] if observation else self._state
        return _decide(self.settings, self._mind, self._state, float(reward))


@kernel
def episode(
    settings: LearnerConfig,
    mind: LearnerState,
    machine: Machine,
    code: np.ndarray,
    sign: float,
    seeds: tuple[int, int],
    weights: np.ndarray,
) -> tuple[float, int]:
    """The weighted sum of the rewards, and how many cycles were cut off."""
    load(machine, code, seeds[0])
    _forget(mind, seeds[1])
    total, reward, observation, cut = 0.0, 0.0, MIDDLE, 0
    for weight in weights:
        reward, observation, cut_off = cycle(machine, _decide(settings, mind, observation, reward))
        reward *= sign
        total, cut = total + weight * reward, cut + cut_off
    return total, cut
