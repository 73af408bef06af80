import numpy as np
import pytest
from scipy.special import expit

from scaling.laws import Curve, explain_surge

U = np.linspace(0, 1, 12)
SMOOTH = 1 - 0.95 * np.exp(-6 * U)


def curve(truth):
    noise = 0.002 * np.random.default_rng(0).standard_normal(36)
    return Curve.from_runs((1e3 * 1e4**U).repeat(3), truth.repeat(3) + noise)


@pytest.mark.parametrize(
    ("step", "task", "bits", "verdict", "agrees"),
    [
        (SMOOTH, SMOOTH**8, 3 - 2 * SMOOTH, "product", True),
        (SMOOTH, 0.9 * expit((U - 0.75) / 0.03), 3 - 2 * SMOOTH, "more", False),
        (SMOOTH, SMOOTH**8, 3 - 2 * expit((U - 0.4) / 0.04), "more", True),
        (expit((U - 0.4) / 0.04), expit((U - 0.4) / 0.04) ** 8, 3 - 2 * U, "more", True),
    ],
)
def test_a_surge_is_put_down_to_the_metric_only_if_nothing_else_shows_it(step, task, bits, verdict, agrees):
    found = explain_surge(curve(step), {8: curve(task)}, curve(bits))
    assert (found["verdict"], found["tasks"][0]["agrees"]) == (verdict, agrees)


def test_a_product_that_cannot_be_judged_is_not_said_to_be_smooth():
    too_few = Curve.from_runs(1e3 * 1e4 ** U[::3], SMOOTH[::3])
    found = explain_surge(too_few, {8: curve(SMOOTH**8)})
    assert found["verdict"] == "undetermined"
    assert " may or may not." in found["reason"]


def test_without_a_surge_there_is_nothing_to_explain():
    assert explain_surge(curve(0.5 + 0.2 * U), {2: curve((0.5 + 0.2 * U) ** 2)})["verdict"] == "none"
