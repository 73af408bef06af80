"""The statistics that a key is searched with. Symbols go by rank, so their names and order play no part."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Integer

from scaling.data import Sample

MOST_IMAGES = 2047  # of the alien's commonest symbols; no local one is read as a rarer
_MOST_IN_TRIGRAMS = 127  # rarer symbols have bigrams only
_DISCOUNT = 0.85


def by_frequency(sample: Sample) -> Integer[np.ndarray, "seen"]:
    """The symbols that occur, the commonest first, and then the one that occurs first."""
    symbols, firsts, counts = np.unique(sample.symbols, return_index=True, return_counts=True)
    return symbols[np.lexsort([firsts, -counts])].astype(int)


def ranked_trigrams(sample: Sample, order: Integer[np.ndarray, "seen"]) -> Integer[np.ndarray, "n 3"]:
    """Each symbol after the two before it, by rank from 1.

    A segment's start is 0, as is what `order` lacks.
    """
    ranks = np.zeros(int(sample.symbols.max()) + 1, np.int32)
    ranks[order] = 1 + np.arange(len(order))
    ranked, history = ranks[sample.symbols], sample.history()
    return np.stack([np.where(history >= back, np.roll(ranked, back), 0) for back in (2, 1, 0)], 1)


class TrigramModel(NamedTuple):
    """Log probabilities of the last index, by interpolated absolute discounting. Indices are ranks."""

    symbols: Integer[np.ndarray, "images"]  # the one of each rank from 1
    frequencies: Float[np.ndarray, "images"]
    bigrams: Float[np.ndarray, "ranks ranks"]
    trigrams: Float[np.ndarray, "common common common"]

    @classmethod
    def fitted(cls, sample: Sample) -> "TrigramModel":
        symbols = by_frequency(sample)[:MOST_IMAGES]
        grams = ranked_trigrams(sample, symbols)
        grams, ranks = grams[grams[:, 2] > 0], len(symbols) + 1
        common = min(ranks, _MOST_IN_TRIGRAMS + 1)
        unigrams = _counts(grams[:, 2:], ranks) / len(grams)
        bigrams = _interpolated(_counts(grams[:, 1:], ranks), unigrams)
        # Trigrams share out only what the bigrams give to the common symbols.
        near = bigrams[:common, :common]
        mass = near.sum(1, keepdims=True)
        trigrams = mass * _interpolated(_counts(grams[(grams < common).all(1)], common), near / mass)
        return cls(symbols, unigrams[1:].astype(float), *(np.log(p + 1e-30) for p in (bigrams, trigrams)))


def _counts(grams: Integer[np.ndarray, "n order"], size: int) -> np.ndarray:
    shape = (size,) * grams.shape[1]
    cells = np.ravel_multi_index(tuple(grams.T), shape)
    return np.bincount(cells, minlength=size ** len(shape)).astype(np.float32).reshape(shape)


def _interpolated(counts: np.ndarray, shorter: np.ndarray) -> np.ndarray:
    kept, totals = (counts - _DISCOUNT).clip(0), counts.sum(-1, keepdims=True) + 1
    return (kept + (totals - kept.sum(-1, keepdims=True)) * shorter) / totals
