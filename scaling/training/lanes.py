"""The states of a pack's runs, side by side on the devices, and the calls that advance them all."""

import time
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np

from scaling.models.compiling import jit
from scaling.models.network import Program
from scaling.training.devices import Devices
from scaling.training.step import State, Steps, advance, advance_pack

_NARROWING = 4  # a pack is compiled anew once it is this many times too wide


class Leg(NamedTuple):
    """Some steps of one run. Its arrays have a row for each."""

    inputs: np.ndarray
    targets: np.ndarray
    rate: np.ndarray
    averaging: np.ndarray
    peaks: dict[str, float]
    alphabet: int


@dataclass(frozen=True)
class Fit:
    """How work is cut to suit the device."""

    width: int  # runs side by side
    windows: int  # of a batch, taken at once; gradients are accumulated over the rest
    steps: int  # the most in one call


class Lanes:
    """A lane for each owner. One call runs while the next one's input is made; nothing waits but `settle`."""

    def __init__(self, program: Program, fit: Fit, devices: Devices) -> None:
        self.program, self.fit, self.devices = program, fit, devices
        self.seconds = defaultdict[Hashable, float](float)  # each owner's share of the time spent on steps
        self._width, self._compiled = fit.width, False
        self._places: dict[Hashable, int] = {}
        self._states: Any = None
        self._latest: tuple[Any, list[Hashable]] = (None, [])

    def put(self, owner: Hashable, state: State) -> None:
        if owner not in self._places:
            self._places[owner] = min(set(range(self._width)) - set(self._places.values()))
        if self._width == 1:
            self._states = state
        elif self._states is None:
            self._states = _repeat(self._width, state)
        else:
            self._states = _put(None, self._states, self._places[owner], state)

    def get(self, owner: Hashable) -> State:
        return self._states if self._width == 1 else _get(None, self._states, self._places[owner])

    def leave(self, owner: Hashable) -> None:
        del self._places[owner]
        self.seconds.pop(owner, None)

    def clear(self) -> None:
        """Free the devices now. Owners refer to their lanes, so it would otherwise wait for the collector."""
        self._states, self._places, self._latest = None, {}, (None, [])
        self.seconds.clear()

    def narrow(self) -> None:
        """Stop paying for empty lanes, when no run is left to fill them."""
        if self._width > 1 and 0 < len(self._places) <= max(1, self._width // _NARROWING):
            states = {owner: self.get(owner) for owner in self._places}
            self._width, self._places, self._states = max(1, self._width // _NARROWING), {}, None
            self._compiled = False
            for owner, state in states.items():
                self.put(owner, state)

    def advance(self, legs: dict[Hashable, Leg], began: float) -> dict[Hashable, Callable[[], float]]:
        """Start the legs, whose making `began` then.

        Each function gives one's mean loss, once it has ended.
        """
        call = advance if self._width == 1 else advance_pack
        steps, peaks, alphabets = self._arguments(legs)
        if not self._compiled:  # no steps are taken, so that compiling stays off the clock
            paused = time.perf_counter()
            none = steps._replace(taken=np.zeros_like(steps.taken))
            jax.block_until_ready(call(self.program, self._states, none, peaks, alphabets))
            self._compiled, began = True, began + time.perf_counter() - paused
        self._states, nats = call(self.program, self._states, steps, peaks, alphabets)
        jax.block_until_ready(self._latest[0])  # so that calls do not pile up in memory
        self._latest = nats, list(legs)
        self._charge(began)

        def loss(place: int) -> Callable[[], float]:
            return lambda: float(np.asarray(nats).flat[place])

        return {owner: loss(self._places[owner]) for owner in legs}

    def settle(self) -> None:
        began = time.perf_counter()
        jax.block_until_ready(self._latest[0])
        self._charge(began)

    def _charge(self, began: float) -> None:
        spent, owners = time.perf_counter() - began, self._latest[1]
        for owner in self._places.keys() & owners:
            self.seconds[owner] += spent / len(owners)

    def _arguments(self, legs: dict[Hashable, Leg]) -> tuple[Steps, dict[str, np.ndarray], np.ndarray]:
        one, lanes = next(iter(legs.values())), (self._width, self.fit.steps)
        inputs, targets = np.zeros((2, *lanes, *one.inputs.shape[1:]), np.int32)
        rate, averaging = np.zeros((2, *lanes), np.float32)
        taken, alphabets = np.zeros(self._width, np.int32), np.ones(self._width, np.int32)
        peaks = {role: np.zeros(self._width, np.float32) for role in one.peaks}
        for owner, leg in legs.items():
            place = self._places[owner]
            taken[place], alphabets[place] = len(leg.rate), leg.alphabet
            for whole, part in zip((inputs, targets, rate, averaging), leg[:4], strict=True):
                whole[place, : len(part)] = part
            for role, peak in leg.peaks.items():
                peaks[role][place] = peak
        parts = (*lanes, -1, self.fit.windows, inputs.shape[-1])
        arguments = (
            Steps(taken, inputs.reshape(parts), targets.reshape(parts), rate, averaging),
            peaks,
            alphabets,
        )
        if self._width > 1:
            return arguments
        steps, peaks, alphabets = jax.tree.map(lambda lanes: lanes[0], arguments)
        put = self.devices.put_windows
        return steps._replace(inputs=put(steps.inputs), targets=put(steps.targets)), peaks, alphabets


@jit
def _repeat(width: int, state: State) -> State:
    return jax.tree.map(lambda leaf: jax.lax.broadcast(leaf, (width,)), state)


@jit
def _put(_: None, states: State, place: int, state: State) -> State:
    return jax.tree.map(lambda leaves, leaf: leaves.at[place].set(leaf), states, state)


@jit
def _get(_: None, states: State, place: int) -> State:
    return jax.tree.map(lambda leaves: leaves[place], states)
