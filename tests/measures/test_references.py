import numpy as np
import pytest

from scaling.data import Sample, split
from scaling.evaluation.baselines import baselines
from scaling.measures.screening.overlap import overlap


def test_the_markov_baseline_finds_a_planted_order_and_its_entropy(chain, chain_corpus):
    splits = split(chain_corpus)
    samples = (
        splits.training_sample(100_000, 0),
        splits.validation_sample(20_000),
        splits.test_sample(50_000),
    )
    found = baselines(chain_corpus, *samples)
    assert found["markov"]["order"] == 2
    assert found["markov"]["bits_per_symbol"] == pytest.approx(chain.entropy_rate(), rel=0.015)
    assert found["most_frequent"]["accuracy"] == np.mean(
        samples[2].symbols == np.bincount(samples[0].symbols).argmax()
    )
    assert found["ctw"]["bits_per_symbol"] == pytest.approx(chain.entropy_rate(), rel=0.015)
    assert found["best"] in ("ctw", "markov")
    assert found["lz78"]["bits_per_symbol"] > found[found["best"]]["bits_per_symbol"]
    assert found["chance"] == {"accuracy": 0.25, "bits_per_symbol": 2}


def test_overlap_counts_long_runs_and_whole_short_stretches():
    rng = np.random.default_rng(0)
    old, new = rng.integers(50, size=500), rng.integers(50, 100, size=200)
    train = Sample(np.r_[old, 7, 8, 9], np.array([0, 500]), np.arange(2))
    test = Sample(
        np.r_[new[:60], old[100:140], new[60:126], old[:31], 7, 8, 9], np.array([0, 197]), np.arange(2)
    )
    assert overlap(train, test) == (40 + 3) / 200
