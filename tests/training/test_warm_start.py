from dataclasses import replace
from string import ascii_letters

import numpy as np
import pytest

from scaling.data import Sample, load_corpus, split
from scaling.models import TransformerConfig
from scaling.runner.single_run import train
from scaling.storage.folder import Folder
from scaling.training import Run, Scoring, Tuning
from scaling.training.run import Start
from scaling.training.warm_start import (
    AS_WRITTEN,
    ENCIPHERED,
    FEW_SHARED,
    Candidate,
    shared_symbols,
    warm_start,
)

SHAPE, SCORING = TransformerConfig.of_size(800), Scoring(validation=4000, test=8000)


@pytest.fixture(scope="module")
def pretrained(chain_corpus):
    run = Run.plan(split(chain_corpus), SHAPE, tokens=200_000, scoring=SCORING)
    return run, train(run, chain_corpus)[1]


def test_symbols_are_shared_by_what_they_are(saved):
    text, other = load_corpus(saved("a.txt", "abé")), load_corpus(saved("b.txt", "écb"), unit="character")
    theirs, ours = shared_symbols(text, other)
    assert [(text.alphabet[a], other.alphabet[b]) for a, b in zip(theirs, ours, strict=True)] == [
        (ord("b"), "b")
    ]
    assert not len(shared_symbols(text, load_corpus(saved("c.txt", "a b"), unit="label"))[0])


def test_embeddings_follow_their_symbols_and_keeping_nothing_is_a_fresh_start(pretrained):
    alien, order = pretrained[1], np.array([7, 2, 9, 0])
    fresh, symbols = type(alien).fresh(SHAPE, 20, seed=1), np.random.default_rng(0).integers(4, size=200)
    fresh.weights["embed_VxD"][0] = alien.weights["embed_VxD"][0]  # the tag, which pads every window
    whole, nothing = (
        warm_start(fresh, alien, (np.arange(4), order), Candidate(keep, True, 1)) for keep in (1, 0)
    )
    theirs, ours = alien.predict(symbols), whole.predict(order[symbols])[order]
    assert ours / ours.sum() == pytest.approx(theirs, abs=1e-4)
    assert np.array_equal(nothing.score(Sample.of(symbols)).bits, fresh.score(Sample.of(symbols)).bits)


def test_an_enciphered_run_cannot_recognise_symbols_by_their_first_embeddings(make_text):
    """It has its parent's seed and alphabet, and here learns too slowly to move from its start."""
    corpus = make_text("".join(np.random.default_rng(0).choice(list(ascii_letters), 20_000)))
    first = Run.plan(split(corpus), SHAPE, tokens=20_000, scoring=SCORING)
    alien = train(first, corpus)[1]
    still = Run.plan(split(corpus), SHAPE, tokens=20_000, tuning=Tuning(learning_rate_scale=1e-6))

    def likeness(candidates):
        red = train(replace(still, start=Start(first, candidates)), corpus, parent=(alien, corpus))[1]
        return np.corrcoef(red.embeddings("input").ravel(), alien.embeddings("input").ravel())[0, 1]

    assert abs(likeness(tuple(one for one in ENCIPHERED if not one.keyed))) < 0.2
    assert likeness(AS_WRITTEN) > 0.8


def test_a_race_keeps_a_good_parent_costs_little_and_resumes(pretrained, chain_corpus, tmp_path):
    plain = Run.plan(split(chain_corpus), SHAPE, unique_tokens=250, scoring=SCORING)
    red, parent = replace(plain, start=Start(pretrained[0], AS_WRITTEN, True)), (pretrained[1], chain_corpus)
    (blue, _), (record, _) = train(plain, chain_corpus), train(red, chain_corpus, parent=parent)
    assert len(AS_WRITTEN) == len(ENCIPHERED) == len(FEW_SHARED) == len(record.trials)
    assert record.trials[0].candidate.keep == 1
    assert record.validated["bits_per_symbol"] < blue.validated["bits_per_symbol"] - 0.05
    assert sum(record.untrained["accuracy"][0]) == pytest.approx(sum(record.tallies["accuracy"][0]), rel=0.03)
    assert record.flops < 2 * blue.flops

    def interrupt(progress):
        if len(progress.checks) > 7:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(red, chain_corpus, Folder(tmp_path), parent=parent, checkpoint_seconds=0, on_progress=interrupt)
    resumed, _ = train(red, chain_corpus, Folder(tmp_path), parent=parent)
    assert (resumed.tallies, resumed.trials, resumed.validation) == (
        record.tallies,
        record.trials,
        record.validation,
    )
