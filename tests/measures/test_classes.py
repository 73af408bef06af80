"""Constructed red and blue curves, with noise from seeds and passages."""

import numpy as np
import pytest
from scipy.special import expit

from scaling.laws import Baseline
from scaling.measures.transfer.classes import Blue, classify
from scaling.measures.transfer.gaps import Colour, Gap, data_saved

X = 1000 * 2.0 ** np.arange(10)
STEPS = np.arange(10)


def rise(shift=0.0):
    """Blue surges at 8k and has levelled off by 64k. `shift` doublings of data are saved."""
    return 0.3 + 0.4 * expit(2 * (STEPS + shift - 3))


def colour(accuracy, rng, seeds=4, noise=0.002, x=X, learning=0.0):
    """A seed's luck shows on validation and on test alike."""
    by_seed = accuracy[:, None] + noise * rng.standard_normal((len(x), seeds))
    scores = {
        "accuracy": by_seed,
        "accuracy_4": by_seed**4,
        "bits_per_symbol": 4 - 2 * by_seed - learning * STEPS[: len(x), None],
    }
    sums = {m: 1000 * (s[..., None] + 0.002 * rng.standard_normal((*s.shape, 20))) for m, s in scores.items()}
    return Colour(x, sums, dict.fromkeys(scores, np.full(20, 1000)), scores)


def classed(red, blue, seed=0, **options):
    rng = np.random.default_rng(seed)
    return classify(colour(red, rng, **options), Blue(colour(blue, rng, **options), Baseline(0.2)))


@pytest.mark.parametrize(
    ("name", "red"),
    [
        ("none", rise()),
        ("weak", rise() + 0.06 * (STEPS < 2)),
        ("medium", rise(1)),
        ("equal", rise(3.5)),
        ("identical", np.full(10, 0.7)),
        ("stronger", rise(1) + 0.05),
    ],
)
def test_each_class(name, red):
    found = [classed(red, rise(), seed) for seed in range(4)]
    assert [(one["class"], one["at_least"]) for one in found] == [(name, False)] * 4


def test_stand_ins_give_neither_equal_nor_stronger_and_an_open_gap_is_a_lower_bound():
    blue = 0.5 + 0.02 * STEPS
    found = classed(blue + 0.2, blue)
    assert (found["class"], found["at_least"]) == ("medium", True)
    assert "(it has no surge)" in found["reason"]
    assert classed(np.full(10, 0.8), blue)["class"] == "identical"


def test_a_flat_red_that_still_learns_in_bits_is_not_identical():
    assert classed(np.full(10, 0.8), 0.5 + 0.02 * STEPS, learning=0.02)["class"] == "medium"


def test_wide_intervals_name_the_classes_that_they_allow():
    found = classed(rise() + 0.005, rise(), seeds=2, noise=0.02)
    assert found["class"] == "undetermined"
    assert found["allowed"][0] == "none" != found["allowed"][-1]


@pytest.mark.parametrize(
    ("seeds", "noise", "sizes"), [(2, 0.02, 4), (3, 0.005, 5), (3, 0.03, 10), (8, 0.02, 7)]
)
def test_equal_curves_seldom_show_a_gain(seeds, noise, sizes):
    rng = np.random.default_rng(0)
    pairs = ([colour(rise()[:sizes], rng, seeds, noise, X[:sizes]) for _ in range(2)] for _ in range(400))
    assert np.mean([Gap.between(*pair).claimed for pair in pairs]) <= 0.05


def test_validation_picks_the_size_and_data_saved_is_the_planted_shift():
    rng = np.random.default_rng(0)
    red, blue = colour(rise(1), rng), colour(rise(), rng)
    red.validated["accuracy"][1] += 1
    gap = Gap.between(red, blue)
    assert gap.to_json()["data"] == X[1]
    assert gap.interval.low < rise(1)[1] - rise()[1] < gap.interval.high
    assert data_saved(blue.curve(), gap)["estimate"] == pytest.approx(2, rel=0.1)
