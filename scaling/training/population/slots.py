"""Runs of one layout, side by side on the devices. Each has a slot, and every call serves them all."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from scaling.data.batches import token_dtype
from scaling.models import Scores
from scaling.models.network import join_windows
from scaling.training.population.programs import abstract_slots, compile_programs
from scaling.training.population.scoring import ScoringRequest
from scaling.training.population.state import PopulationConfig, RunData, StepInputs, TrainState, empty_slot


class StepRequest(NamedTuple):
    """One run's part in a call."""

    slot: int
    steps: int  # the most that it wants
    step: int  # where it is
    batch: int
    decay_end: int
    decay_steps: float


class HeldOutScores(NamedTuple):
    validation: Scores
    test: Scores
    task_bits: np.ndarray


class Population:
    """The host's handle on the slots. It knows arrays, and nothing of runs or of when they stop."""

    def __init__(self, config: PopulationConfig) -> None:
        self.config, self._devices = config, config.devices
        self._programs = {name: program.result() for name, program in compile_programs(config).items()}
        self._lengths = np.ones((config.width, 4), int)
        self._state: Any = None
        self._data: Any = None
        if config.width > 1:
            self._put([empty_slot(config.layout)] * config.width)

    def write(self, slots: Sequence[int], contents: Sequence[tuple[TrainState, RunData]]) -> None:
        for slot, (_, data) in zip(slots, contents, strict=True):
            self._lengths[slot] = data.lengths
        if slots and self.config.width == 1:
            self._put(contents)
            return
        for first, group in self._groups(slots):
            stacked = _stack(contents[first : first + len(group)], len(group))
            self._state, self._data = self._programs["write"]((self._state, self._data), group, stacked)

    def read(self, slots: Sequence[int], field: str | None = None) -> list[Any]:
        """Each slot's state on the host, or one field of it."""
        if not slots:
            return []
        read = self._programs.get("read", lambda state, _: state)
        groups = [read(self._state, group) for _, group in self._groups(slots)]
        fetched = self._devices.fetch([getattr(group, field) if field else group for group in groups])
        size = self.config.group
        return [jax.tree.map(lambda x: np.array(x[i % size]), fetched[i // size]) for i in range(len(slots))]  # noqa: B023

    def train(
        self, requests: Sequence[StepRequest], stream: Callable[[int, int], np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Take some or all of the steps. Gives the step that each run has reached, and whether it diverged.

        `stream(slot, steps)` gives a run's next batches, if the layout streams them.
        """
        config = self.config
        slots, wanted, step, batch, decay_end, decay_steps = map(np.array, zip(*requests, strict=True))
        parts = np.maximum(1, batch // config.layout.batch)
        iterations = call_length(wanted * parts, int(parts.max()), config.call_iterations)
        steps = np.minimum(wanted, iterations // parts)

        def by_slot(values: np.ndarray, dtype: Any, fill: int = 0) -> np.ndarray:
            array = np.full(config.width, fill, dtype)
            array[slots] = values
            return array

        streamed = None
        if config.layout.streamed:
            shape = config.width, config.call_iterations, config.layout.batch, config.shape.context + 1
            streamed = np.zeros(shape, token_dtype(config.layout.vocabulary))
            for slot, count in zip(slots.tolist(), steps.tolist(), strict=True):
                streamed[slot, :count] = stream(slot, count)
        inputs = StepInputs(
            by_slot(step + steps, np.int32),
            by_slot(decay_end, np.int32),
            by_slot(decay_steps, np.float32, 1),
            streamed,
        )
        self._state = self._programs["train"](self._state, self._data, inputs, np.int32(iterations))
        reached, diverged = self._devices.fetch((self._state.step, self._state.diverged))
        return reached[slots], diverged[slots] > 0

    def validate(self, slots: Sequence[int]) -> np.ndarray:
        """Each one's validation loss, in bits. The devices keep its weights if that is its lowest so far."""
        return self._devices.fetch(self._score(slots, final=False)[0])[list(slots)]

    def score(self, slots: Sequence[int]) -> list[HeldOutScores]:
        """Each one's best weights, on validation, test and the tasks."""
        _, groups, first_windows = self._score(slots, final=True)
        fetched, found = self._devices.fetch(groups), []
        for index, slot in enumerate(slots):
            group, row = divmod(index, self.config.group)
            nats, guesses = (x[row] for x in fetched[group])
            parts = zip(
                first_windows, self.config.layout.strides, self._lengths[slot, 1:].tolist(), strict=True
            )
            validation, test, tasks = (
                join_windows(nats[first:], guesses[first:], stride, length) for first, stride, length in parts
            )
            found.append(HeldOutScores(validation, test, tasks.bits))
        return found

    def _score(self, slots: Sequence[int], final: bool) -> tuple[Any, list[Any], list[int]]:
        config = self.config
        batches = np.array(config.scoring_batches(self._lengths[list(slots), 1:].max(0).tolist()), np.int32)
        batches[1:] *= final
        order = np.full((config.groups, config.group), config.width, np.int32)
        order.flat[: len(slots)] = slots
        used = -(-len(slots) // config.group)
        request = ScoringRequest(order, np.int32(used), batches)
        self._state, bits, groups = self._programs["score"](self._state, self._data, request)
        return bits, groups[:used], (config.scoring_batch * (batches.cumsum() - batches)).tolist()

    def _put(self, contents: Sequence[tuple[TrainState, RunData]]) -> None:
        self._state = self._data = None  # so that two never share the devices
        like = abstract_slots(self.config, self.config.width)
        self._state, self._data = self._devices.put(_stack(contents, self.config.width), like)

    def _groups(self, slots: Sequence[int]) -> Iterator[tuple[int, np.ndarray]]:
        """Each group's first index and its slots. The last is filled up with `width`, which is no slot."""
        size = self.config.group
        for first in range(0, len(slots), size):
            group = np.array(slots[first : first + size], np.int32)
            yield first, np.pad(group, (0, size - len(group)), constant_values=self.config.width)


def call_length(wanted: np.ndarray, least: int, most: int) -> int:
    """The iterations that get most done for their time, if each run stops after those that it wants.

    A short call leaves few slots idle, but every call costs about as much again as eight iterations.
    """
    lengths = np.unique(wanted.clip(least, max(least, most)))
    done = np.minimum(wanted, lengths[:, None]).sum(1)
    return int(lengths[np.argmax(done / (lengths + 8))])


def _stack(trees: Sequence[Any], slots: int) -> Any:
    """With an axis of so many slots in front. Those beyond the trees hold zeros."""

    def stack(*arrays: np.ndarray | np.generic) -> np.ndarray:
        if slots == 1:
            return np.asarray(arrays[0])[None]
        stacked = np.zeros((slots, *arrays[0].shape), arrays[0].dtype)
        np.stack(arrays, out=stacked[: len(arrays)])
        return stacked

    return jax.tree.map(stack, *trees)
