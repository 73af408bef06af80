"""Tasks and the reference machine's programs, under Gymnasium's API."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete, Sequence

from scaling.data.synthetic import bf
from scaling.measures.achievement.actor import World
from scaling.measures.achievement.tasks import Task

_NAMES = tuple(map(str, range(bf.SYMBOLS)))
MACHINE_WORLD = World(_NAMES, _NAMES, tuple(bf.REWARD * (symbol - bf.MIDDLE) for symbol in range(bf.SYMBOLS)))


class TaskEnvironment(gymnasium.Env):
    """The only reward is 1, at the goal: any on the way would give the path away. `info` is empty."""

    def __init__(self, task: Task) -> None:
        self.task, self.reached, self._node, self._steps = task, set[int](), task.start, 0
        self.observation_space = Sequence(Discrete(len(task.world.symbols)), stack=True)
        self.action_space = Discrete(len(task.world.actions))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.reached, self._node, self._steps = set(), self.task.start, 0
        return self._shown(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        task, move = self.task, (self._node, int(action))
        self._node, self._steps = task.moves.get(move, self._node), self._steps + 1
        self.reached.add(self._node)
        ended = self._node == task.goal or (task.strict and move not in task.moves)
        late = not ended and self._steps >= task.deadline
        return self._shown(), float(self._node == task.goal), ended, late, {}

    def _shown(self) -> np.ndarray:
        return np.array(self.task.shows[self._node], np.int64)


class ProgramEnvironment(gymnasium.Env):
    """A program of the reference machine, with its rewards times `sign`.

    `info` says if a cycle was `cut_off`.
    """

    def __init__(self, program: str, sign: int = 1, cycles: int = 1000) -> None:
        self._code, self._machine = bf.assemble(program), bf.new_machine()
        self._sign, self._cycles = sign, cycles
        self.observation_space, self.action_space = Discrete(bf.SYMBOLS), Discrete(bf.SYMBOLS)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict]:
        super().reset(seed=seed)
        rng_seed = int(self.np_random.integers(1 << 62)) if seed is None else seed % (1 << 63)
        bf.load(self._machine, self._code, rng_seed)
        return bf.MIDDLE, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict]:
        if not 0 <= action < bf.SYMBOLS:
            raise ValueError(f"Actions are from 0 to {bf.SYMBOLS - 1}.")
        reward, observation, cut_off = bf.cycle(self._machine, int(action))
        _, played = self._machine.registers
        over = bool(played >= self._cycles)
        return observation, self._sign * reward + 0.0, False, over, {"cut_off": cut_off}
