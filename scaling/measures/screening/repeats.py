"""Which symbols only repeat what came before, however long ago."""

import math
from collections.abc import Callable, Iterator

import numpy as np
from jaxtyping import Bool, Integer, UInt64

from scaling.data import Corpus, Sample
from scaling.data.rolling_hash import hash_blocks, in_repeats

_ANCHORS = 2000
_FILTER_BITS = 22
_BLOCK = 1 << 22

Span = Callable[[int, int], np.ndarray]  # the symbols from a start to a stop, or to the end


def significant_length(symbols: Integer[np.ndarray, "n"], among: int) -> int:
    """Under one in a thousand n-grams of this length recur by chance `among` so many independent symbols."""
    unigram = np.bincount(symbols) / len(symbols)
    return math.ceil(math.log2(1000 * among) / max(-math.log2(unigram @ unigram), 1e-6))


def repeated(symbols: Integer[np.ndarray, "n"], length: int) -> Bool[np.ndarray, "n"]:
    """Whether each symbol lies in an n-gram of `length` that occurs earlier too."""
    return in_repeats(Sample.of(symbols), length)


def repeated_fractions(corpus: Corpus, lengths: list[int]) -> list[float]:
    """For each of the rising lengths, the fraction of the corpus's n-grams that occur earlier too."""
    fractions: dict[int, float] = {}
    for length in dict.fromkeys(lengths):
        fractions[length] = 0.0 if 0 in fractions.values() else _repeated_fraction(corpus, length)
    return [fractions[length] for length in lengths]


def first_occurrences(
    span: Span, symbols: int, hashes: UInt64[np.ndarray, "ngrams"], length: int
) -> Integer[np.ndarray, "ngrams"]:
    """Where each of these n-grams first occurs among so many symbols, in bounded memory."""
    wanted, which = np.unique(hashes, return_inverse=True)
    earliest, shift = np.full(len(wanted), symbols), np.uint64(64 - _FILTER_BITS)
    sieve = np.zeros(1 << _FILTER_BITS, bool)
    for first, block in _hashes(span, symbols, length):
        if first.bit_count() <= 1:  # now and then, what has been found is no longer looked for
            sieve[:] = False
            sieve[wanted[earliest == symbols] >> shift] = True
        likely = np.flatnonzero(sieve[(block >> shift).view(np.int64)])
        found = np.searchsorted(wanted, block[likely]).clip(max=len(wanted) - 1)
        same = wanted[found] == block[likely]
        np.minimum.at(earliest, found[same], first + likely[same])
    return earliest[which]


def _repeated_fraction(corpus: Corpus, length: int) -> float:
    """From a sample of the n-grams, each looked for in all of the corpus."""
    if (positions := corpus.symbols - length + 1) < 2:
        return 0.0
    anchors = np.sort(np.random.default_rng(0).choice(positions, min(positions, _ANCHORS), replace=False))
    at_anchors = [
        block[anchors[slice(*np.searchsorted(anchors, [first, first + len(block)]))] - first]
        for first, block in _hashes(corpus.span, corpus.symbols, length)
    ]
    return float(
        np.mean(first_occurrences(corpus.span, corpus.symbols, np.concatenate(at_anchors), length) < anchors)
    )


def _hashes(span: Span, symbols: int, length: int) -> Iterator[tuple[int, np.ndarray]]:
    for start in range(0, symbols - length + 1, _BLOCK):
        for first, block in hash_blocks(span(start, start + _BLOCK + length - 1), length):
            yield start + first, block
