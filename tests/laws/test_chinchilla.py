import numpy as np
import pytest

from scaling import InputError
from scaling.laws import fit_chinchilla

PARAMS, DATA = (grid.ravel() for grid in np.meshgrid(np.geomspace(1e3, 1e7, 6), np.geomspace(1e4, 1e8, 6)))
TRUTH = {"E": 1.7, "A": 40.0, "alpha": 0.34, "B": 50.0, "beta": 0.28}
LOSS = 1.7 + 40 / PARAMS**0.34 + 50 / DATA**0.28


def test_a_planted_law_is_recovered_despite_an_outlier():
    law = fit_chinchilla(PARAMS, DATA, LOSS * np.where(np.arange(36) == 14, 1.5, 1))
    assert {name: value.estimate for name, value in law.parameters.items()} == pytest.approx(TRUTH, rel=0.01)
    assert law.predict(1e8, 1e9) == pytest.approx(1.7 + 40 / 1e8**0.34 + 50 / 1e9**0.28, rel=0.002)


def test_intervals_cover_the_truth_and_are_narrow():
    rng, covered = np.random.default_rng(0), []
    for _ in range(4):
        law = fit_chinchilla(PARAMS, DATA, LOSS * np.exp(0.005 * rng.standard_normal(36)))
        covered += [low <= TRUTH[name] <= high for name, (_, low, high) in law.parameters.items()]
        assert 0 < law.parameters["alpha"].high - law.parameters["alpha"].low < 0.05
        assert not law.unidentified
    assert np.mean(covered) >= 0.8


def test_an_exponent_that_the_data_cannot_show_is_named():
    loss = (2 + 50 / DATA**0.28) * np.exp(0.005 * np.random.default_rng(0).standard_normal(36))
    unidentified = fit_chinchilla(PARAMS, DATA, loss).unidentified
    assert "alpha" in unidentified
    assert "beta" not in unidentified


def test_too_few_sizes_are_refused():
    with pytest.raises(InputError, match="3 data sizes"):
        fit_chinchilla(PARAMS[:12], DATA[:12], LOSS[:12])
