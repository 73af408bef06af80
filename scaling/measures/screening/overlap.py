"""How much of the test set also occurs in training, and how much training repeats itself."""

import numpy as np

from scaling.data import Sample

RUN = 32


def overlap(train: Sample, test: Sample) -> float:
    """The share of test symbols inside a run of 32, or a whole shorter segment, that training also has."""
    (seen, _, _), (hashes, firsts, lasts) = _runs(train), _runs(test)
    shared = np.isin(hashes, seen)
    return float(test.within(firsts[shared], lasts[shared]).mean())


def repeats(sample: Sample) -> float:
    """The share of symbols inside such a run that the sample has had before."""
    hashes, firsts, lasts = _runs(sample)
    again = np.ones(len(hashes), bool)
    again[np.unique(hashes, return_index=True)[1]] = False
    return float(sample.within(firsts[again], lasts[again]).mean())


def _runs(sample: Sample) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The hash, first place and last place of every run, and of every segment too short to hold one."""
    history, before = sample.history(), np.zeros(len(sample), np.uint64)
    for back in range(1, RUN):
        earlier = np.where(history >= back, np.roll(sample.symbols, back).astype(np.uint64) + 2, 1)
        before = (before ^ earlier) * np.uint64(0x9E3779B97F4A7C15)
        before ^= before >> np.uint64(29)
    lasts = np.flatnonzero((history >= RUN - 1) | (np.roll(history, -1) == 0))
    return (
        before[lasts] + sample.symbols[lasts].astype(np.uint64),
        lasts - np.minimum(history[lasts], RUN - 1),
        lasts,
    )
