"""Solomonoff's predictor, within bounds on the length of programs and on their steps."""

import math
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Integer

from scaling.data import Sample
from scaling.data.synthetic.monotone_machine import BITS, OUTPUT, run_programs
from scaling.data.synthetic.planted import ProgramSource
from scaling.errors import InputError
from scaling.models.predictor import Scores, checked, score_by_predicting


class _Mixture(NamedTuple):
    """Programs with one output, merged.

    Each is the minimal one for lengths above `early`, up to `printed`.
    """

    ones: np.ndarray
    coins: np.ndarray
    early: np.ndarray
    printed: np.ndarray
    weights: np.ndarray  # 2^-length, halved for each coin so far


@dataclass(frozen=True)
class Solomonoff:
    """M(x) sums 2^-length over the minimal programs whose output begins with x. The probability of a 1 is
    M(x1) / (M(x0) + M(x1)). The machine prints 64 bits, so the history begins afresh after each 64.
    """

    length: int = 21  # of the longest program, in bits and without its coins
    steps: int = 512

    def __post_init__(self) -> None:
        ProgramSource.bounded(self.length, self.steps)

    def probability(self, prefix: Integer[np.ndarray, "n"]) -> float:
        """M of a sequence of 1 to 64 bits."""
        if not 1 <= len(prefix) <= OUTPUT:
            raise InputError(f"The machine prints 1 to {OUTPUT} bits.")
        *before, last = checked(prefix, 2).tolist()
        return _after(self, tuple(before))[1][last]

    def predict(self, history: Integer[np.ndarray, "n"]) -> Float[np.ndarray, "2"]:
        recent = checked(history[len(history) // OUTPUT * OUTPUT :], 2)
        weights = np.array(_after(self, tuple(recent.tolist()))[1])
        return weights / weights.sum()

    def score(self, sample: Sample) -> Scores:
        return score_by_predicting(self, sample)


@lru_cache(maxsize=1 << 12)
def _after(bounds: Solomonoff, prefix: tuple[int, ...]) -> tuple[_Mixture, tuple[float, float]]:
    """The programs that print the prefix and go on, and M of the prefix with a 0 and with a 1."""
    if prefix:
        mixture, bit = _after(bounds, prefix[:-1])[0], np.uint64(len(prefix) - 1)
        coin = mixture.coins >> bit & 1 == 1
        agree = (coin | (mixture.ones >> bit & 1 == prefix[-1])) & (mixture.printed > len(prefix))
        mixture = _Mixture(
            *(column[agree] for column in mixture._replace(weights=mixture.weights / (1 + coin)))
        )
    else:
        mixture = _enumerate(bounds.length, bounds.steps)
    bit, weights = np.uint64(len(prefix)), mixture.weights * (mixture.early <= len(prefix))
    one = (mixture.ones >> bit & 1) + (mixture.coins >> bit & 1) / 2
    return mixture, (math.fsum(weights * (1 - one)), math.fsum(weights * one))


@cache
def _enumerate(length: int, steps: int) -> _Mixture:
    """Only programs that ask for another instruction are extended."""
    programs, found = np.zeros(1, np.int64), []
    for instructions in range(1, length // BITS + 1):
        programs = (programs[:, None] + (np.arange(8) << BITS * (instructions - 1))).ravel()
        ones, coins, printed, early, needs_more = run_programs(programs, instructions, steps)
        columns = [column[printed > early] for column in (ones, coins, early, printed)]
        order = np.lexsort(columns)
        columns = [column[order] for column in columns]
        firsts = np.flatnonzero(np.any([np.r_[True, column[1:] != column[:-1]] for column in columns], 0))
        counts = np.diff(firsts, append=len(order))
        found.append([*(column[firsts] for column in columns), counts * 2.0 ** (-BITS * instructions)])
        programs = programs[needs_more]
    return _Mixture(*map(np.concatenate, zip(*found, strict=True)))
