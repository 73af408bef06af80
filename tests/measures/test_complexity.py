import numpy as np
import pytest

from scaling.laws import Curve
from scaling.measures.compression.complexity import prequential, two_part


def exact(x, y):
    return Curve(np.array(x, float), np.array(y, float), np.tile(y, (10, 1)))


def test_a_worked_two_part_length():
    sizes = [10, 100, 1000]
    found = two_part(
        exact(sizes, [1.5, 1.0, 0.95]), exact(sizes, [0.5, 0.6, 0.7]), np.array([20, 120, 1040]), 2**16, 4
    )
    assert [point["bits"]["estimate"] for point in found["curve"]] == pytest.approx(
        [160 + 98_304, 960 + 65_536, 8320 + 62_259.2]
    )
    assert (found["minimum"]["params"], found["minimum"]["edge"]) == (100, None)
    assert found["ratio"]["estimate"] == pytest.approx(2**17 / 66_496)
    assert (found["rough"]["estimate"], found["rough"]["edge"]) == (
        pytest.approx(1040 + 0.3 * 2**16),
        "largest",
    )


@pytest.mark.parametrize(
    ("losses", "structure"), [([2, 2, 2], 0), ([1.5, 1.25, 1], 100 * 1 + 100 * 0.5 + 200 * 0.25)]
)
def test_a_worked_prequential_split(losses, structure):
    found = prequential(exact([100, 200, 400], losses), 4)
    assert (found["structure"]["estimate"], found["randomness"]["estimate"]) == (structure, 400 * losses[-1])


def test_a_wild_point_does_not_widen_the_minimum_of_another():
    x, noise = np.array([10.0, 100]), np.random.default_rng(0).standard_cauchy((1000, 2)) * [0.5, 0.001]
    bits = Curve(x, np.array([1.5, 1.0]), np.add([1.5, 1.0], noise))
    found = two_part(bits, bits.map(lambda b: 1 - b / 2), x, 2**16, 4)
    assert found["minimum"]["low"] == found["curve"][1]["bits"]["low"] > 0.9 * 2**16
    assert found["curve"][0]["bits"]["low"] == found["curve"][0]["model_bits"]
