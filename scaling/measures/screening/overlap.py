"""How much of the test set also occurs in training, and how much training repeats itself."""

import numpy as np

from scaling.data import Sample
from scaling.data.rolling_hash import in_repeats, ngrams

RUN = 32


def overlap(train: Sample, test: Sample) -> float:
    """The fraction of test symbols inside a 32-gram, or a whole shorter segment, that training also has."""
    (seen, _, _), (hashes, firsts, lasts) = ngrams(train, RUN), ngrams(test, RUN)
    shared = np.isin(hashes, seen)
    return float(test.within(firsts[shared], lasts[shared]).mean())


def repeats(sample: Sample) -> float:
    """The fraction of symbols inside a 32-gram, or such a segment, that occurs earlier in the sample."""
    return float(in_repeats(sample, RUN).mean())
