import numpy as np
import pytest
from scipy.stats import ttest_ind

from scaling.laws.differences import StudentEstimate, difference, holm


def test_the_test_is_welchs():
    samples = [1.0, 2.2, 1.7, 1.1], [2.9, 2.4, 3.3, 2.6, 3.0, 2.2]
    interval, p = difference(
        *(StudentEstimate(np.mean(s), np.std(s, ddof=1) / len(s) ** 0.5, len(s) - 1) for s in samples)
    )
    theirs = ttest_ind(*samples, equal_var=False)
    assert (p, *interval[1:]) == pytest.approx((theirs.pvalue, *theirs.confidence_interval()))


def test_heavy_tails_are_recovered_from_replicates():
    found = StudentEstimate.of_rows(np.r_[5, 5 + 0.1 * np.random.default_rng(0).standard_t(3, 20_000)])
    assert found == pytest.approx((5, 0.1, 3), rel=0.1)


def test_a_worked_holm_correction():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.7]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.7])
    assert holm([]) == []
