"""Synthetic curves whose true answers are known. A star marks a shape that no fitted family holds."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, ndtr

from scaling.laws import Curve

TOLERANCE = 0.01  # the default, since every curve here gains over 20 points on a baseline of zero

# Each is half done at 0, and goes from about 12% to 88% between -1 and 1.
STEPS = {
    "logistic": lambda z: expit(2 * z),
    "Gompertz": lambda z: 2.0 ** -np.exp(-1.4 * z),
    "normal*": lambda z: ndtr(1.17 * z),
    "ramp*": lambda z: np.clip(0.5 + 0.38 * z, 0, 1),
    "algebraic*": lambda z: 0.5 + 0.5 * z / np.sqrt(z**2 + 0.73),
}
# Of log size from 0 to 1, and a number from 0 to 1 that varies the shape.
SMOOTH = {
    "line": lambda u, _: u,
    "power law": lambda u, v: np.expm1(-(0.5 + 5 * v) * u) / np.expm1(-(0.5 + 5 * v)),
    "wide S": lambda u, v: expit((2 + 2 * v) * (u - 0.5)),
    "flat": lambda u, _: 0 * u,
    "root*": lambda u, v: u ** (0.4 + 0.4 * v),
    "logarithm*": lambda u, v: np.log1p((2 + 20 * v) * u) / np.log(3 + 20 * v),
    "parabola*": lambda u, v: u + (1.4 * v - 0.7) * u * (1 - u),
}
# The gap to the plateau, of log size over the log size at which the gap is a share `e` of the first.
GAPS = {
    "power law": lambda s, e: e**s,
    "exponential": lambda s, e: e ** (np.expm1(3 * s) / np.expm1(3)),
    "Hill": lambda s, e: 1.2 / (1 + 0.2 * ((1.2 / e - 1) / 0.2) ** s),
    "Gaussian*": lambda s, e: e ** (s**2),
    "cosine*": lambda s, e: np.cos(np.minimum(s * np.arccos(np.sqrt(e)), np.pi / 2)) ** 2,
}
# Accuracy that ends at least a tolerance below where it is going.
RISING = {
    "line": lambda u, v: 0.3 + (0.05 + 0.4 * v) * u,
    "power law": lambda u, v: 0.9 - 0.5 * (0.025 + 0.3 * v**2) ** u,
    "knee, then a line": lambda u, v: 0.6 - 0.3 * np.exp(-12 * u) + (0.04 + 0.1 * v) * u,
    "logarithm*": lambda u, v: 0.3 + (0.05 + 0.1 * v) * np.log1p(20 * u),
    "false plateau*": lambda u, v: (
        0.6 - 0.3 * np.exp(-10 * u) + (0.03 + 0.1 * v) * np.maximum(u - 0.7, 0) / 0.3
    ),
}


@dataclass(frozen=True)
class Case:
    """`noise` is the standard deviation of a point: with several seeds, that of their mean."""

    shape: str
    noise: float
    seeds: int
    curve: Curve
    truth: float | None = None


def surge(rng: np.random.Generator, times_noise: float = 10) -> Case:
    """A surge on a flat, straight or curved slope."""
    shape, (x, u) = rng.choice(list(STEPS)), _sizes(rng)
    height, middle, span = rng.uniform([0.1, 0.3, 0.05], [0.5, 0.7, 0.3])
    slope = rng.choice([0, rng.uniform(0, 0.5)]) * height * u ** rng.choice([1, 0.7])
    accuracy = 0.15 + slope + height * STEPS[shape](2 * (u - middle) / span)
    return _measured(rng, shape, x, accuracy, height / times_noise, x[0] * (x[-1] / x[0]) ** middle)


def clear_surge(rng: np.random.Generator) -> Case:
    return surge(rng, rng.choice([20, 50]))


def smooth(rng: np.random.Generator) -> Case:
    shape, (x, u) = rng.choice(list(SMOOTH)), _sizes(rng)
    accuracy = 0.15 + rng.uniform(0.1, 0.7) * SMOOTH[shape](u, rng.random())
    return _measured(rng, shape, x, accuracy, rng.choice([0.002, 0.005, 0.01, 0.02]))


def plateau(rng: np.random.Generator) -> Case:
    """A clear plateau: three sizes or more, over a factor of ten, with noise under half the tolerance."""
    shape, (x, u) = rng.choice(list(GAPS)), _sizes(rng)
    gain, top = rng.uniform([0.1, 0.6], [0.5, 0.95])
    position = rng.uniform(0.2, max(0.21, min(u[-3], 0.7, 1 - np.log(10) / np.log(x[-1] / x[0]))))

    def gap(u: np.ndarray) -> np.ndarray:
        return gain * GAPS[shape](u / position, TOLERANCE / gain)

    truth = x[0] * (x[-1] / x[0]) ** brentq(lambda u: gap(u) - TOLERANCE, 0, 1)
    return _measured(rng, shape, x, top - gap(u), rng.choice([0.001, 0.002, 0.004]), truth)


def rising(rng: np.random.Generator) -> Case:
    shape, (x, u) = rng.choice(list(RISING)), _sizes(rng)
    return _measured(rng, shape, x, RISING[shape](u, rng.random()), rng.choice([0.001, 0.003, 0.01]))


def cases(kind: Callable[[np.random.Generator], Case], count: int, seed: int) -> list[Case]:
    return [kind(np.random.default_rng([seed, number, *kind.__name__.encode()])) for number in range(count)]


def _sizes(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """6 to 14 sizes over 2 to 4.5 decades, spaced a little unevenly, and their positions from 0 to 1."""
    count = rng.integers(6, 15)
    u = np.linspace(0, 1, count)
    u[1:-1] += rng.uniform(-0.2, 0.2, count - 2) / (count - 1)
    return 1e3 * 10 ** (rng.uniform(2, 4.5) * u), u


def _measured(
    rng: np.random.Generator,
    shape: str,
    x: np.ndarray,
    accuracy: np.ndarray,
    noise: float,
    truth: float | None = None,
) -> Case:
    """One run at each size, so that the noise must be judged from the curve itself, or three."""
    seeds = int(rng.choice([1, 3]))
    scores = accuracy.repeat(seeds) + noise * np.sqrt(seeds) * rng.standard_normal(seeds * len(x))
    return Case(str(shape), float(noise), seeds, Curve.from_runs(x.repeat(seeds), scores.clip(0, 1)), truth)
