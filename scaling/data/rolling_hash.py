"""Hashes of n-grams, which find repeats, overlap between splits, and contamination.

The hash of the symbols x[a..b] is the sum of (x[j] + 1) B^(b - j + 1), mod 2^64. B is odd and so has an
inverse, which makes that B^(b + 1) times a difference of two running sums of (x[j] + 1) B^-j.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from jaxtyping import Bool, Integer, UInt64

from scaling.data.splits import Sample

_BASE = 0x9E3779B97F4A7C15
_INVERSE = pow(_BASE, -1, 1 << 64)
_BLOCK = 1 << 14  # n-grams; the arrays for more would leave the processor's cache


def rolling_hashes(sample: Sample, length: int) -> UInt64[np.ndarray, "n"]:
    """At each symbol, the hash of the last `length`, or of all so far in its segment."""
    sums = np.zeros(len(sample) + 1, np.uint64)
    np.cumsum((sample.symbols.astype(np.uint64) + 1) * _powers(_INVERSE, len(sample)), out=sums[1:])
    firsts = np.arange(len(sample)) - np.minimum(sample.history(), length - 1)
    return (sums[1:] - sums[firsts]) * _powers(_BASE, len(sample) + 1)[1:]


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


def hash_blocks(symbols: Integer[np.ndarray, "n"], length: int) -> Iterator[tuple[int, np.ndarray]]:
    """The hashes of one sequence's n-grams in blocks, and where each starts. The next block overwrites it."""
    block = max(_BLOCK, 4 * length)
    inverses, powers = _block_powers(block, length)
    terms, sums = np.empty(len(inverses), np.uint64), np.zeros(len(inverses) + 1, np.uint64)
    for first in range(0, len(symbols) - length + 1, block):
        size = len(some := symbols[first : first + len(terms)])
        np.add(some, 1, out=terms[:size], dtype=np.uint64, casting="unsafe")
        terms *= inverses
        np.add.accumulate(terms, out=sums[1:])
        count = size + 1 - length
        hashes = np.subtract(sums[length : size + 1], sums[:count], out=terms[:count])
        hashes *= powers[:count]
        yield first, hashes


def sampled_ngrams(
    symbols: Integer[np.ndarray, "n"], length: int, share: float
) -> tuple[UInt64[np.ndarray, "ngrams"], Integer[np.ndarray, "ngrams"]]:
    """The hash and start of the n-grams whose hashes are in the lowest `share`: equal ones are all chosen."""
    most = np.uint64(min(int(share * 2**64), 2**64 - 1))
    chosen, starts = [np.zeros(0, np.uint64)], [np.zeros(0, np.int64)]
    for first, hashes in hash_blocks(symbols, length):
        (low,) = (hashes <= most).nonzero()
        chosen.append(hashes[low])
        starts.append(low + first)
    return np.concatenate(chosen), np.concatenate(starts)


@lru_cache(4)
def _block_powers(block: int, length: int) -> tuple[np.ndarray, np.ndarray]:
    return _powers(_INVERSE, block + length - 1), _powers(_BASE, block + length)[length:]


def _powers(base: int, count: int) -> UInt64[np.ndarray, "count"]:
    """From the zeroth."""
    factors = np.full(count, base, np.uint64)
    factors[:1] = 1
    return np.cumprod(factors, out=factors)
