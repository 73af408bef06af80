import numpy as np
import pytest

from scaling.data import Sample
from scaling.data.rolling_hash import rolling_hashes, sampled_ngrams

SYMBOLS = np.random.default_rng(0).integers(0, 256, 40_000, np.uint8)


def by_horners_rule(symbols):
    value = 0
    for symbol in symbols.tolist():
        value = (value + symbol + 1) * 0x9E3779B97F4A7C15 % 2**64
    return value


def test_a_hash_covers_the_last_symbols_of_its_segment():
    starts = np.array([0, 3, 20])
    firsts = [max(last - 4, starts[starts <= last][-1]) for last in range(30)]
    hashes = rolling_hashes(Sample(SYMBOLS[:30], starts, starts), 5)
    assert hashes.tolist() == [
        by_horners_rule(SYMBOLS[first : last + 1]) for last, first in enumerate(firsts)
    ]


@pytest.mark.parametrize("length", [1, 72, 5000, 40_000, 40_001])
def test_the_lowest_hashes_are_sampled(length):
    every = rolling_hashes(Sample.of(SYMBOLS), length)[length - 1 :]
    hashes, starts = sampled_ngrams(SYMBOLS, length, 1 / 4)
    assert np.array_equal(starts, np.flatnonzero(every <= 2**62))
    assert np.array_equal(hashes, every[starts])
