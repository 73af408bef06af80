"""Whole symbols and sequences, from binary decisions."""

import math

import numpy as np

from scaling.compiled import inlined, kernel
from scaling.models.classical.decisions import enter, forced, learn, move_on, odds_of_one, restart, seen
from scaling.models.classical.state import State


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
            one = odds_of_one(state, node, level)
            probability *= one if bit else 1 - one
            known &= seen(state, node, level, bit)
            if learning:
                learn(state, node, level, bit)
        node = 2 * node + bit
    move_on(state, symbol, known)
    return probability


@kernel
def search(state: State, odds: np.ndarray, prune: bool) -> int:
    """The likeliest next symbol. `odds` gets each node's probability, unless it is pruned as too unlikely."""
    leaves, node, level, best, best_odds = 1 << state.bits, 1, 0, 0, 0.0
    odds[1] = 1
    while node:
        if node >= leaves and odds[node] > best_odds:
            best, best_odds = node - leaves, odds[node]
        if node < leaves and odds[node] > best_odds * prune:
            enter(state, node, level, False)
            one = 0.0 if forced(state, node, level) else odds_of_one(state, node, level)
            odds[2 * node], odds[2 * node + 1] = odds[node] * (1 - one), odds[node] * one
            node, level = _likelier(odds, node), level + 1
            continue
        while node > 1 and node != _likelier(odds, node // 2):
            node, level = node // 2, level - 1
        node = node ^ 1 if node > 1 else 0
    return best


@inlined
def _likelier(odds: np.ndarray, parent: int) -> int:
    return 2 * parent + int(odds[2 * parent + 1] > odds[2 * parent])


@kernel
def run(
    state: State,
    symbols: np.ndarray,
    starts: np.ndarray,
    learning: bool,
    bits: np.ndarray,
    guesses: np.ndarray,
    odds: np.ndarray,
) -> None:
    """Fill in each symbol's cost and, unless `guesses` is empty, the best guess before it."""
    for place in range(len(symbols)):
        if starts[place]:
            restart(state)
        if len(guesses):
            guesses[place] = search(state, odds, True)
        bits[place] = -math.log2(take(state, symbols[place], learning))
