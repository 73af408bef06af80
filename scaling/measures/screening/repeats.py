"""Which symbols only repeat what came before, however long ago."""

import math
from collections.abc import Iterator

import numpy as np
from jaxtyping import Bool, Int, UInt64

from scaling.data import Corpus, Sample
from scaling.storage.numba_cache import kernel

_ANCHORS = 2000
_MOST_CHANGED = 0.25  # of what chance would change
_FILTER_BITS = 20
_BLOCK = 1 << 22
_BASE = 0x9E3779B97F4A7C15


def telling_length(symbols: Int[np.ndarray, "n"], among: int) -> int:
    """Under one in a thousand runs of this length recur by chance `among` so many independent symbols."""
    shares = np.bincount(symbols) / len(symbols)
    return math.ceil(math.log2(1000 * among) / max(-math.log2(shares @ shares), 1e-6))


def repeated(symbols: Int[np.ndarray, "n"], length: int) -> Bool[np.ndarray, "n"]:
    """Whether each symbol lies in a run of `length` that began earlier too."""
    again = np.ones(len(hashes := _hashes(symbols, length)), bool)
    again[np.unique(hashes, return_index=True)[1]] = False
    firsts = np.flatnonzero(again)
    return Sample.of(symbols).within(firsts, firsts + length - 1)


def periodic(symbols: Int[np.ndarray, "n"], length: int) -> Bool[np.ndarray, "n"]:
    """All but the first period, if the symbols are one block over and over with some of them changed."""
    order = np.argsort(hashes := _hashes(symbols, length), kind="stable")
    lags, later = np.diff(order)[np.diff(hashes[order]) == 0], np.zeros(len(symbols), bool)
    if len(lags):
        period, shares = int(np.bincount(lags).argmax()), np.bincount(symbols) / len(symbols)
        lag = period * max(1, len(symbols) // 2 // period)  # nearby, anything that changes slowly would pass
        later[period:] = np.mean(symbols[lag:] != symbols[:-lag]) < _MOST_CHANGED * (1 - shares @ shares)
    return later


def repeated_shares(corpus: Corpus, lengths: list[int]) -> list[float]:
    """For each of the rising lengths, the share of the corpus's runs of it that began earlier too."""
    shares: dict[int, float] = {}
    for length in dict.fromkeys(lengths):
        shares[length] = 0.0 if 0 in shares.values() else _share(corpus, length)
    return [shares[length] for length in lengths]


def _share(corpus: Corpus, length: int) -> float:
    """From a sample of the runs, each looked for in all of the corpus, in bounded memory."""
    if (places := corpus.symbols - length + 1) < 2:
        return 0.0
    anchors = np.sort(np.random.default_rng(0).choice(places, min(places, _ANCHORS), replace=False))

    def blocks() -> Iterator[tuple[int, np.ndarray]]:
        for first in range(0, places, _BLOCK):
            stop = min(first + _BLOCK, places) + length - 1
            yield first, _hashes(corpus.read(np.array([first]), np.array([stop])), length)

    at_anchors = [
        hashes[anchors[(first <= anchors) & (anchors < first + _BLOCK)] - first] for first, hashes in blocks()
    ]
    wanted, which = np.unique(np.concatenate(at_anchors), return_inverse=True)
    earliest = np.full(len(wanted), places)
    sieve, shift = np.zeros(1 << _FILTER_BITS, bool), np.uint64(64 - _FILTER_BITS)
    sieve[wanted >> shift] = True
    for first, hashes in blocks():
        likely = np.flatnonzero(sieve[hashes >> shift])
        found = np.searchsorted(wanted, hashes[likely]).clip(max=len(wanted) - 1)
        same = wanted[found] == hashes[likely]
        np.minimum.at(earliest, found[same], first + likely[same])
    return float(np.mean(earliest[which] < anchors))


def _hashes(symbols: Int[np.ndarray, "n"], length: int) -> UInt64[np.ndarray, "runs"]:
    hashes = np.empty(max(0, len(symbols) - length + 1), np.uint64)
    _roll(symbols.astype(np.int32), length, np.uint64(pow(_BASE, length, 1 << 64)), hashes)
    return hashes


@kernel
def _roll(symbols: np.ndarray, length: int, oldest_weight: np.uint64, hashes: np.ndarray) -> None:
    value = np.uint64(0)
    for place in range(len(symbols)):
        value += np.uint64(symbols[place] + 1)
        if place >= length:
            value -= np.uint64(symbols[place - length] + 1) * oldest_weight
        value *= np.uint64(_BASE)
        if place >= length - 1:
            hashes[place - length + 1] = value
