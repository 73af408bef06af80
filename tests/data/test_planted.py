import numpy as np
import pytest

from scaling.data import Source, StepsSource, load_corpus


def tasks(source):
    corpus = load_corpus(Source(steps=source))
    assert corpus.symbols == source.symbols
    text = corpus.decode(corpus.read(corpus.offsets[:-1], corpus.offsets[1:]))
    return [task.split() for task in text.split(".")[:-1]]


def test_each_answer_follows_from_the_symbols_before_it():
    table = {}
    for task in tasks(StepsSource(k=5, order=2, alphabet=6, symbols=100_000)):
        assert len(task) == 7
        assert all(table.setdefault(tuple(task[i - 2 : i]), task[i]) == task[i] for i in range(2, 7))
    assert len(table) == 36


def test_half_of_the_table_is_seen_at_the_stated_size():
    source = StepsSource(symbols=100_000)
    every, count = tasks(source), round(source.half_seen() / 16)
    seen = [
        len({tuple(task[i - 3 : i]) for task in every[first : first + count] for i in range(3, 15)})
        for first in range(0, 100 * count, count)
    ]
    assert np.mean(seen) == pytest.approx(256, rel=0.05)
