"""Hashes of n-grams, which find repeats, overlap between splits, and contamination."""

import numpy as np
from jaxtyping import Bool, Integer, UInt64

from scaling.data.splits import Sample
from scaling.storage.numba_cache import kernel

_BASE = 0x9E3779B97F4A7C15


def rolling_hashes(sample: Sample, length: int) -> UInt64[np.ndarray, "n"]:
    """At each symbol, a polynomial hash mod 2^64 of the last `length`, or of all so far in its segment."""
    hashes, bounds = np.empty(len(sample), np.uint64), np.append(sample.starts, len(sample))
    _roll(sample.symbols.astype(np.int64), bounds, length, np.uint64(pow(_BASE, length, 1 << 64)), hashes)
    return hashes


def ngrams(sample: Sample, length: int) -> tuple[UInt64[np.ndarray, "ngrams"], np.ndarray, np.ndarray]:
    """The hash, first position and last position of each n-gram, and of each segment too short for one."""
    history = sample.history()
    lasts = np.flatnonzero((history >= length - 1) | (np.roll(history, -1) == 0))
    return rolling_hashes(sample, length)[lasts], lasts - np.minimum(history[lasts], length - 1), lasts


def in_repeats(sample: Sample, length: int) -> Bool[np.ndarray, "n"]:
    """Whether each symbol lies in one of the `ngrams` that occurs earlier too."""
    hashes, firsts, lasts = ngrams(sample, length)
    again = np.ones(len(hashes), bool)
    again[np.unique(hashes, return_index=True)[1]] = False
    return sample.within(firsts[again], lasts[again])


def sampled_ngrams(
    symbols: Integer[np.ndarray, "n"], codes: UInt64[np.ndarray, "alphabet"], length: int, share: float
) -> tuple[UInt64[np.ndarray, "ngrams"], Integer[np.ndarray, "ngrams"]]:
    """The hash and start of the n-grams whose hashes are in the lowest `share`: equal ones are all chosen."""
    hashes, starts = np.empty(len(symbols), np.uint64), np.empty(len(symbols), np.int64)
    entering = (codes + np.uint64(1)) * np.uint64(_BASE)
    leaving, most = entering * np.uint64(pow(_BASE, length, 1 << 64)), min(int(share * 2**64), 2**64 - 1)
    count = _roll_and_choose(symbols, entering, leaving, length, np.uint64(most), hashes, starts)
    return hashes[:count].copy(), starts[:count].copy()


@kernel
def _roll_and_choose(
    symbols: np.ndarray,
    entering: np.ndarray,
    leaving: np.ndarray,
    length: int,
    most: np.uint64,
    hashes: np.ndarray,
    starts: np.ndarray,
) -> int:
    value, count = np.uint64(0), 0
    for position in range(len(symbols)):
        change = entering[symbols[position]]
        if position >= length:
            change -= leaving[symbols[position - length]]
        value = value * np.uint64(_BASE) + change
        if value <= most and position >= length - 1:
            hashes[count], starts[count] = value, position - length + 1
            count += 1
    return count


@kernel
def _roll(symbols: np.ndarray, bounds: np.ndarray, length: int, oldest: np.uint64, out: np.ndarray) -> None:
    for segment in range(len(bounds) - 1):
        value, start = np.uint64(0), bounds[segment]
        for position in range(start, bounds[segment + 1]):
            value += np.uint64(symbols[position] + 1)
            if position - length >= start:
                value -= np.uint64(symbols[position - length] + 1) * oldest
            value *= np.uint64(_BASE)
            out[position] = value
