import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scaling import InputError
from scaling.data import Document, Sample, batches, split
from scaling.data.writing import write_corpus
from scaling.storage.folder import Folder


def numbered(folder, lengths):
    """A corpus in which every symbol is its own position, so that a sample shows where it came from."""
    ends = np.cumsum(lengths)
    documents = [
        Document([list(map(str, range(end - n, end)))]) for n, end in zip(lengths, ends, strict=True)
    ]
    return write_corpus(Folder(folder), documents, "label")


@given(lengths=st.lists(st.integers(1, 900), max_size=30), seed=st.integers(0, 99), size=st.integers(1, 400))
def test_splits_are_disjoint_and_samples_nested(tmp_path_factory, lengths, seed, size):
    corpus = numbered(tmp_path_factory.mktemp("corpus"), [*lengths, 1000])
    splits = split(corpus)
    everything = [
        splits.training_sample(10**9, seed),
        splits.validation_sample(10**9),
        splits.test_sample(10**9),
    ]
    assert sorted(np.concatenate([sample.symbols for sample in everything])) == list(range(corpus.symbols))

    small, large = (splits.training_sample(n, seed) for n in (size, size + 100))
    assert len(small) == min(size, splits.train.symbols)
    assert set(small.symbols) <= set(large.symbols) <= set(everything[0].symbols)
    inside = large.history() > 0
    assert np.all(large.symbols[inside] == np.roll(large.symbols, 1)[inside] + 1)
    assert not set(large.symbols[inside]) & set(corpus.offsets)


def test_documents_are_held_out_whole_and_each_seed_draws_across_the_rest(tmp_path):
    splits = split(numbered(tmp_path, [1000] * 40))
    held_out = [
        set(sample.symbols // 1000) for sample in (splits.validation_sample(9999), splits.test_sample(9999))
    ]
    assert (splits.validation.symbols, splits.test.symbols) == (4000, 4000)
    assert list(map(len, held_out)) == [4, 4]
    first, second = (splits.training_sample(3000, seed).symbols for seed in (0, 1))
    assert set(first) != set(second)
    assert len(set(first // 1000)) > 6


def test_one_long_document_is_held_out_in_contiguous_blocks(tmp_path):
    test = split(numbered(tmp_path, [40_000])).test_sample(40_000)
    assert np.diff(test.starts, append=len(test)).tolist() == [200] * 20
    assert len(set(test.symbols // 10_000)) == 4


def test_duplicates_share_a_split(make_text):
    texts = [f"document number {number:03} " * 5 for number in range(40)]
    corpus = make_text(*texts, *texts)
    assert len(set(make_text("copy", "copy\n").keys)) == 1
    splits = split(corpus)
    train, test = (
        {start % (corpus.symbols // 2) for start in part.starts} for part in (splits.train, splits.test)
    )
    assert len(test) == 4
    assert not train & test


@pytest.mark.parametrize(
    ("texts", "cause"),
    [(["ab" * 100], "at least 1,000"), (["a" * 5000], "single symbol"), (["abc" * 20] * 50, "duplicate")],
)
def test_a_corpus_that_cannot_be_split_says_why(make_text, texts, cause):
    with pytest.raises(InputError, match=cause):
        split(make_text(*texts))


def take(sample, context, seed, step, steps):
    """Inputs and targets, in batches of two."""
    index = np.arange(2 * step, 2 * (step + steps), dtype=np.uint64).reshape(steps, 2)
    key = batches.shuffle_key(seed, context)
    positions = batches.window_positions(key, np.uint64(len(sample)), 0, index, context)
    return batches.inputs_and_targets(batches.to_tokens(sample, 1000)[positions])


@given(st.integers(1, 3000), st.integers(0, 2**70))
def test_an_epoch_takes_each_window_once(windows, seed):
    _, targets = take(Sample.of(np.arange(2 * windows) % 1000), 2, seed, 0, windows)
    assert np.array_equal(np.bincount(targets.ravel()), 2 * np.bincount(np.arange(2 * windows) % 1000))


def test_an_epoch_is_well_shuffled():
    index = np.arange(10_000, dtype=np.uint64)
    starts = batches.window_positions(np.uint32(7), np.uint64(80_000), 0, index, 8)[:, 1].astype(int)
    assert abs(np.corrcoef(starts[1:], starts[:-1])[0, 1]) < 0.04
    assert np.mean(np.abs(np.diff(starts)) == 8) < 0.005


@given(st.sets(st.integers(1, 39), max_size=20), st.integers(2, 100))
def test_the_most_segments_in_a_window_is_counted_exactly(starts, window):
    sample = Sample(np.zeros(40, int), np.array([0, *sorted(starts)]), np.zeros(len(starts) + 1, int))
    begins = np.isin(np.arange(200) % 40, sample.starts)
    assert sample.most_segments(window) == max(
        1 + begins[first + 1 : first + window].sum() for first in range(40)
    )


def test_batches_depend_on_seed_and_step_alone():
    sample = Sample(np.arange(640), np.array([0, 100]), np.array([0, 1]))
    inputs, targets = take(sample, 16, 3, 0, 50)
    assert np.array_equal(take(sample, 16, 3, 37, 5)[1], targets[37:42])
    assert not np.array_equal(take(sample, 16, 4, 0, 50)[1], targets)
    assert sorted(targets[:20].ravel()) == sorted(targets[20:40].ravel()) == list(range(640))
    assert not np.array_equal(targets[:20], targets[20:40])
    assert np.array_equal(inputs, np.where(np.isin(targets, [0, 100]), 0, targets))


def test_a_sample_shorter_than_the_context_fills_a_batch():
    _, targets = take(Sample.of(np.arange(5)), 64, 0, 0, 3)
    assert targets.shape == (3, 2, 64)
    assert np.all(np.diff(targets) % 5 == 1)


_TEXTS = st.lists(st.integers(0, 60), min_size=40, max_size=120).filter(lambda texts: len(set(texts)) >= 25)


def held(folder, texts, names=None):
    """The set of texts in each split."""
    names = names or [None] * len(texts)
    documents = [Document([f"{text:03} " * 10], name) for text, name in zip(texts, names, strict=True)]
    splits = split(write_corpus(Folder(folder), documents))
    return [{texts[start // 40] for start in part.starts} for part in vars(splits).values()]


@given(_TEXTS, st.randoms(use_true_random=False))
def test_splits_are_stable_under_reordering_and_keep_duplicates_together(tmp_path_factory, texts, rng):
    parts = held(tmp_path_factory.mktemp("corpus"), texts)
    assert sum(map(len, parts)) == len(set(texts))
    assert held(tmp_path_factory.mktemp("corpus"), rng.sample(texts, len(texts))) == parts


@given(st.integers(0, 10**6), st.integers(100, 200))
def test_named_passages_keep_their_split_in_any_selection_and_equal_ones_never_straddle(
    tmp_path_factory, work, count
):
    names = [f"{work}/{number}" for number in range(200)]
    whole, some = (held(tmp_path_factory.mktemp("corpus"), list(range(n)), names[:n]) for n in (200, count))
    assert some == [part & set(range(count)) for part in whole]
    twice = held(tmp_path_factory.mktemp("corpus"), [number // 2 for number in range(200)], names)
    assert sum(map(len, twice)) == 100
    assert twice[2] == {number // 2 for number in whole[2]}
