import numpy as np
import pytest

from scaling.data import Sample
from scaling.models import Markov


def test_a_worked_example():
    model = Markov(Sample.of(np.array([0, 1, 0, 1, 0, 0])), alphabet=3, order=1)
    order_0 = (np.array([4, 2, 0]) + 2 / 3) / (6 + 2)
    assert model.predict(np.array([0])) == pytest.approx((np.array([1, 2, 0]) + 2 * order_0) / (3 + 2))
    assert model.predict(np.array([2])) == pytest.approx(order_0)


def test_scoring_agrees_with_predicting():
    symbols = np.random.default_rng(0).integers(5, size=300)
    model = Markov(Sample.of(symbols[:250]), alphabet=5, order=3)
    expected = [-np.log2(model.predict(symbols[250:place])[symbols[place]]) for place in range(250, 300)]
    assert model.score(Sample.of(symbols[250:])).bits == pytest.approx(expected)
