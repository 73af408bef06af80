import numpy as np
import pytest
from scipy.special import expit

from scaling.laws import Curve, compare_with_product

U = np.linspace(0, 1, 12)
SMOOTH = 1 - 0.95 * np.exp(-6 * U)
STEEP = expit((U - 0.4) / 0.04)


def curve(truth, seeds=3, noise=0.002):
    rng = np.random.default_rng(list(truth.tobytes()[-16:]))
    runs = truth.repeat(seeds) + noise * rng.standard_normal(12 * seeds)
    return Curve.from_runs((1e3 * 1e4**U).repeat(seeds), runs)


@pytest.mark.parametrize("seeds", [1, 3])
@pytest.mark.parametrize(
    ("step", "task", "bits", "verdict", "agrees"),
    [
        (SMOOTH, SMOOTH**8, 3 - 2 * SMOOTH, "product", True),
        (SMOOTH, 0.9 * expit((U - 0.75) / 0.03), 3 - 2 * SMOOTH, "more", False),
        (SMOOTH, SMOOTH**8, 3 - 2 * STEEP, "more", True),
        (STEEP, STEEP**8, 3 - 2 * U, "more", None),
    ],
)
def test_a_surge_is_put_down_to_the_metric_only_if_nothing_else_shows_it(
    step, task, bits, verdict, agrees, seeds
):
    found = compare_with_product(
        curve(step, seeds), {8: curve(task, seeds)}, surges=True, bits=curve(bits, seeds)
    )
    assert found["verdict"] == verdict
    assert agrees in (None, found["tasks"][0]["agrees"])


def test_the_log_ratio_is_that_of_the_task_to_its_product():
    [task] = compare_with_product(curve(SMOOTH), {4: curve(0.8 * SMOOTH**4)})["tasks"]
    assert task["log_ratio"]["low"] < np.log(0.8) < task["log_ratio"]["high"] < -0.15
    assert task["agrees"] is False


def test_thresholds_rise_with_k_as_the_product_says_or_the_test_says_that_they_do_not():
    exact = compare_with_product(curve(SMOOTH), {k: curve(SMOOTH**k) for k in (2, 8)})
    assert (exact["thresholds_rise"], exact["thresholds_agree"]) == (True, True)
    truth = 1e3 * 1e4 ** (np.log(0.95 / (1 - 0.5 ** (1 / 8))) / 6)
    assert exact["tasks"][1]["predicted_threshold"]["estimate"] == pytest.approx(truth, rel=0.1)
    same = compare_with_product(curve(SMOOTH), {8: curve(SMOOTH + 1e-9)})
    assert (same["thresholds_rise"], same["thresholds_agree"]) == (False, False)


def test_a_task_that_is_never_solved_cannot_be_judged():
    step = 0.2 + 0.1 * U
    assert compare_with_product(curve(step), {8: curve(step**8)})["verdict"] == "undetermined"
