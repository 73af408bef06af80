"""Which symbols only repeat what came before, however long ago."""

import math
from collections.abc import Iterator

import numpy as np
from jaxtyping import Bool, Integer, UInt64

from scaling.data import Corpus, Sample
from scaling.data.rolling_hash import in_repeats, rolling_hashes

_ANCHORS = 2000
_MOST_CHANGED = 0.25  # of what chance would change
_FILTER_BITS = 20
_BLOCK = 1 << 22


def significant_length(symbols: Integer[np.ndarray, "n"], among: int) -> int:
    """Under one in a thousand n-grams of this length recur by chance `among` so many independent symbols."""
    unigram = np.bincount(symbols) / len(symbols)
    return math.ceil(math.log2(1000 * among) / max(-math.log2(unigram @ unigram), 1e-6))


def repeated(symbols: Integer[np.ndarray, "n"], length: int) -> Bool[np.ndarray, "n"]:
    """Whether each symbol lies in an n-gram of `length` that occurs earlier too."""
    return in_repeats(Sample.of(symbols), length)


def periodic(symbols: Integer[np.ndarray, "n"], length: int) -> Bool[np.ndarray, "n"]:
    """All but the first period, if the symbols are one block over and over with some of them changed."""
    order = np.argsort(hashes := _hashes(symbols, length), kind="stable")
    lags, later = np.diff(order)[np.diff(hashes[order]) == 0], np.zeros(len(symbols), bool)
    if len(lags):
        period, unigram = int(np.bincount(lags).argmax()), np.bincount(symbols) / len(symbols)
        lag = period * max(1, len(symbols) // 2 // period)  # nearby, anything that changes slowly would pass
        later[period:] = np.mean(symbols[lag:] != symbols[:-lag]) < _MOST_CHANGED * (1 - unigram @ unigram)
    return later


def repeated_fractions(corpus: Corpus, lengths: list[int]) -> list[float]:
    """For each of the rising lengths, the fraction of the corpus's n-grams that occur earlier too."""
    fractions: dict[int, float] = {}
    for length in dict.fromkeys(lengths):
        fractions[length] = 0.0 if 0 in fractions.values() else _repeated_fraction(corpus, length)
    return [fractions[length] for length in lengths]


def _repeated_fraction(corpus: Corpus, length: int) -> float:
    """From a sample of the n-grams, each looked for in all of the corpus, in bounded memory."""
    if (positions := corpus.symbols - length + 1) < 2:
        return 0.0
    anchors = np.sort(np.random.default_rng(0).choice(positions, min(positions, _ANCHORS), replace=False))

    def blocks() -> Iterator[tuple[int, np.ndarray]]:
        for first in range(0, positions, _BLOCK):
            yield first, _hashes(corpus.span(first, first + _BLOCK + length - 1), length)

    at_anchors = [
        hashes[anchors[(first <= anchors) & (anchors < first + _BLOCK)] - first] for first, hashes in blocks()
    ]
    wanted, which = np.unique(np.concatenate(at_anchors), return_inverse=True)
    earliest = np.full(len(wanted), positions)
    sieve, shift = np.zeros(1 << _FILTER_BITS, bool), np.uint64(64 - _FILTER_BITS)
    sieve[wanted >> shift] = True
    for first, hashes in blocks():
        likely = np.flatnonzero(sieve[hashes >> shift])
        found = np.searchsorted(wanted, hashes[likely]).clip(max=len(wanted) - 1)
        same = wanted[found] == hashes[likely]
        np.minimum.at(earliest, found[same], first + likely[same])
    return float(np.mean(earliest[which] < anchors))


def _hashes(symbols: Integer[np.ndarray, "n"], length: int) -> UInt64[np.ndarray, "ngrams"]:
    return rolling_hashes(Sample.of(symbols), length)[length - 1 :]
