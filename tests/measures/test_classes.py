"""Constructed red and blue curves, with noise from seeds and passages."""

import numpy as np
import pytest
from scipy.special import expit

from scaling.measures.transfer.classes import Blue, classify
from scaling.measures.transfer.gaps import Colour, Gap, data_saved
from scaling.measures.transfer.worth import worth

X = 1000 * 2.0 ** np.arange(10)
STEPS = np.arange(10)
FLOORS = {"accuracy": 0.2, "proofreading": 0.0}


def rise(shift=0.0):
    """Blue surges at 8k and has levelled off by 64k. `shift` doublings of data are saved."""
    return 0.3 + 0.4 * expit(2 * (STEPS + shift - 3))


def colour(accuracy, rng, seeds=4, noise=0.002, x=X, learning=0.0):
    """A seed's luck shows on validation and on test alike."""
    by_seed = accuracy[:, None] + noise * rng.standard_normal((len(x), seeds))
    scores = {
        "accuracy": by_seed,
        "accuracy_4": by_seed**4,
        "proofreading": 0.85 * expit(25 * (by_seed - 0.5)),
        "bits_per_symbol": 4 - 2 * by_seed - learning * STEPS[: len(x), None],
    }
    sums = {m: 1000 * (s[..., None] + 0.002 * rng.standard_normal((*s.shape, 20))) for m, s in scores.items()}
    return Colour(
        x,
        sums,
        dict.fromkeys(scores, np.full(20, 1000)),
        {m: scores[m] for m in scores if m != "proofreading"},
    )


def classed(red, blue, seed=0, **options):
    rng = np.random.default_rng(seed)
    return classify(colour(red, rng, **options), Blue(colour(blue, rng, **options), FLOORS))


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
    blue = 0.3 + 0.02 * STEPS
    found = classed(blue + 0.2, blue)
    assert (found["class"], found["at_least"]) == ("medium", True)
    assert "(it has no threshold)" in found["reason"]
    assert classed(np.full(10, 0.8), blue)["class"] == "identical"


def test_a_flat_red_that_still_learns_in_bits_is_not_identical():
    assert classed(np.full(10, 0.8), 0.3 + 0.02 * STEPS, learning=0.02)["class"] == "medium"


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


def test_blues_threshold_is_where_its_hard_task_is_half_solved():
    found = Blue(colour(rise(), np.random.default_rng(0)), FLOORS).to_json()
    assert (found["task"], found["stand_ins"]) == ("proofreading", [])
    assert found["threshold"] == pytest.approx(8400, rel=0.1)


@pytest.mark.parametrize("metric", ["accuracy", "proofreading"])
def test_the_largest_of_gaps_that_are_only_luck_is_not_above_zero(metric):
    rng = np.random.default_rng(0)
    pairs = ([colour(np.full(10, 0.5), rng, 3, 0.01) for _ in range(2)] for _ in range(200))
    gaps = [Gap.between(*pair, metric) for pair in pairs]
    assert abs(np.mean([gap.interval.estimate for gap in gaps])) < 0.15 * np.mean(
        [gap.curve.y.max() for gap in gaps]
    )
    assert np.mean([gap.interval.low < 0 < gap.interval.high for gap in gaps]) >= 0.92


def test_the_law_of_an_aliens_worth_has_the_planted_exponents():
    rng = np.random.default_rng(0)

    def learnt(data):
        return colour(0.1 + 0.04 * np.log(data), rng, noise=0.0003)

    law = worth(
        {n: (learnt(X + 5000 * (X / 1000) ** 0.4 * (n / 100) ** 0.3), learnt(X)) for n in (100, 1000)}
    )
    assert law["symbols"]["estimate"] == pytest.approx(5000, rel=0.05)
    exponents = [law[name]["estimate"] for name in ("data_exponent", "params_exponent")]
    assert exponents == pytest.approx([0.4, 0.3], abs=0.03)
    assert worth({100: (learnt(X), learnt(X))}) is None
