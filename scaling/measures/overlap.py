"""How much of the test set also occurs in training, and how much training repeats itself."""

from collections import deque

import numpy as np

from scaling.data import Sample
from scaling.models.markov import context_hashes

RUN = 32


def overlap(train: Sample, test: Sample) -> float:
    """The share of test symbols inside a run of 32, or a whole shorter stretch, that training also has."""
    (seen, _, _), (hashes, firsts, lasts) = _runs(train), _runs(test)
    return _share(np.isin(hashes, seen), firsts, lasts, len(test))


def repeats(sample: Sample) -> float:
    """The share of symbols inside such a run that the sample has had before."""
    hashes, firsts, lasts = _runs(sample)
    again = np.ones(len(hashes), bool)
    again[np.unique(hashes, return_index=True)[1]] = False
    return _share(again, firsts, lasts, len(sample))


def _share(chosen: np.ndarray, firsts: np.ndarray, lasts: np.ndarray, symbols: int) -> float:
    edges = np.bincount(firsts[chosen], minlength=symbols + 1)
    edges -= np.bincount(lasts[chosen] + 1, minlength=symbols + 1)
    return float(np.mean(np.cumsum(edges)[:-1] > 0))


def _runs(sample: Sample) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The hash, first place and last place of every run, and of every stretch too short to hold one."""
    [before] = deque(context_hashes(sample, RUN - 1), maxlen=1)
    history = sample.history()
    lasts = np.flatnonzero((history >= RUN - 1) | (np.roll(history, -1) == 0))
    return (
        before[lasts] + sample.symbols[lasts].astype(np.uint64),
        lasts - np.minimum(history[lasts], RUN - 1),
        lasts,
    )
