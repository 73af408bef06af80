"""Whole symbols and sequences, from binary decisions."""

import math

import numpy as np

from scaling.models.classical.decisions import (
    enter,
    forced,
    learn,
    move_on,
    probability_of_one,
    restart,
    seen,
)
from scaling.models.classical.state import State
from scaling.storage.numba_cache import inlined, kernel


@kernel
def begin(state: State) -> None:
    restart(state)


@kernel
def take(state: State, symbol: int, learning: bool) -> float:
    """Go past a symbol, and give the probability that it had."""
    node, probability, known = 1, 1.0, True
    for level in range(state.bits):
        bit = symbol >> (state.bits - level - 1) & 1
        enter(state, node, level, learning)
        if not forced(state, node, level):
            one = probability_of_one(state, node, level)
            probability *= one if bit else 1 - one
            known &= seen(state, node, level, bit)
            if learning:
                learn(state, node, level, bit)
        node = 2 * node + bit
    move_on(state, symbol, known)
    return probability


@kernel
def search(state: State, probabilities: np.ndarray, prune: bool) -> int:
    """The likeliest next symbol.

    `probabilities` gets each node's probability, unless it is pruned as too unlikely.
    """
    leaves, node, level, best, highest = 1 << state.bits, 1, 0, 0, 0.0
    probabilities[1] = 1
    while node:
        if node >= leaves and probabilities[node] > highest:
            best, highest = node - leaves, probabilities[node]
        if node < leaves and probabilities[node] > highest * prune:
            enter(state, node, level, False)
            one = 0.0 if forced(state, node, level) else probability_of_one(state, node, level)
            probabilities[2 * node] = probabilities[node] * (1 - one)
            probabilities[2 * node + 1] = probabilities[node] * one
            node, level = _likelier(probabilities, node), level + 1
            continue
        while node > 1 and node != _likelier(probabilities, node // 2):
            node, level = node // 2, level - 1
        node = node ^ 1 if node > 1 else 0
    return best


@inlined
def _likelier(probabilities: np.ndarray, parent: int) -> int:
    return 2 * parent + int(probabilities[2 * parent + 1] > probabilities[2 * parent])


@kernel
def run(
    state: State,
    symbols: np.ndarray,
    starts: np.ndarray,
    learning: bool,
    bits: np.ndarray,
    guesses: np.ndarray,
    probabilities: np.ndarray,
) -> None:
    """Fill in each symbol's cost and, unless `guesses` is empty, the best guess before it."""
    for index in range(len(symbols)):
        if starts[index]:
            restart(state)
        if len(guesses):
            guesses[index] = search(state, probabilities, True)
        bits[index] = -math.log2(take(state, symbols[index], learning))
