"""A quick, seeded part of benchmarks/calibration.py, held to the same rates."""

import calibration
import pandas as pd
import pytest
import simulated
import simulated_sweeps as sweeps

SEED = 3


def rates(kind, count):
    return calibration.findings(kind, count, SEED)


@pytest.mark.slow
def test_surges_and_plateaus_are_found_and_their_intervals_cover_the_truth():
    surges, plateaus = rates(simulated.surge, 80), rates(simulated.plateau, 80)
    assert surges.found.mean() >= 0.8
    assert plateaus.found.mean() >= 0.8
    both = pd.concat([surges, plateaus])
    assert both.covered.mean() >= 0.9
    # A few misses cannot show that intervals are too wide, but their inner thirds can: about 60% of those
    # cover, with a standard error of 4%, and nearly 90% would if the intervals were twice as wide.
    assert 0.4 <= both["inner third"].mean() <= 0.75
    assert max(surges.width.median(), plateaus.width.median()) < 3.5


@pytest.mark.slow
def test_smooth_curves_are_seldom_called_emergent():
    smooth = rates(simulated.smooth, 60)
    assert smooth.found.mean() <= 0.05
    assert smooth["ruled out"].mean() >= 0.8


@pytest.mark.slow
def test_rising_curves_are_seldom_called_converged():
    assert rates(simulated.rising, 60).found.mean() <= 0.05


def test_thresholds_sizes_and_growth_cover_the_truth():
    tasks, sizes = rates(sweeps.task, 60), rates(sweeps.growing, 30)
    assert (
        min(tasks.found.mean(), tasks.covered.mean(), sizes.covered.mean(), sizes["growth covered"].mean())
        >= 0.9
    )
    assert max(tasks.width.median(), sizes.width.median()) < 3
    assert sizes["growth's width"].median() < 0.4


def test_an_exact_product_is_recognised_and_no_other():
    assert rates(sweeps.product, 15)["product"].mean() >= 0.8
    assert rates(sweeps.no_product, 15)["more"].mean() >= 0.8


@pytest.mark.parametrize("form", ["power", "power-floor"])
def test_a_laws_intervals_cover_the_truth(form):
    laws = calibration.laws(form, 60, SEED)
    assert min(laws["alpha"].mean(), laws["new run"].mean()) >= 0.9
    assert max(laws["alpha's width"].median(), laws["new run's width"].median()) < 1.15
