"""What a curve of accuracy might look like: families of shapes, each with its prior.

A family maps points of a unit cube to shapes, so a uniform cube is the prior. Shapes are functions of `u`,
log size scaled to run from 0 at the smallest measured size to 1 at the largest. Their level and height are
left open.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

Cube = Float[np.ndarray, "dimensions draws 1"]
Positions = Float[np.ndarray, "positions"]
Shapes = Float[np.ndarray, "draws positions"]


class Family(NamedTuple):
    dimensions: int
    shapes: Callable[[Cube, Positions], Shapes]


class Step(NamedTuple):
    """An S-curve that is half done at `middle`, and goes from 12% to 88% within `span`."""

    middle: np.ndarray
    span: np.ndarray
    skew: np.ndarray  # 1 is a logistic; more gives a sharper start, as in Gompertz's curve

    def __call__(self, u: Positions) -> Shapes:
        z = self._quantile(0.5) + (u - self.middle) * self._rate()
        return np.exp(-self.skew * _softplus(-z))

    def onset(self) -> np.ndarray:
        return self.middle + (self._quantile(0.12) - self._quantile(0.5)) / self._rate()

    def end(self) -> np.ndarray:
        return self.onset() + self.span

    def _rate(self) -> np.ndarray:
        return (self._quantile(0.88) - self._quantile(0.12)) / self.span

    def _quantile(self, share: float) -> np.ndarray:
        return -np.log(share ** (-1 / self.skew) - 1)


def surge_parts(cube: Cube) -> tuple[Step, np.ndarray]:
    """The surge, and its share of the rise within the measured sizes."""
    middle = np.interp(cube[0], [0, 0.05, 0.85, 1], [0.12, 0.2, 0.85, 1.25])
    span = _widest_surge(middle) * np.interp(cube[1], [0, 0.15, 0.7, 1], [0.04, 0.15, 0.6, 1])
    return Step(middle, span, _skew(cube[2])), np.interp(cube[3], [0, 0.25, 0.7], [0.15, 0.5, 1])


def _surge(cube: Cube, u: Positions) -> Shapes:
    """A surge on a slope, which may be curved, and may end or begin with the surge."""
    step, share = surge_parts(cube)
    bend = np.interp(cube[4], [0, 0.1, 0.7, 1], [-1, 0.01, 0.02, 4])
    stop = np.where(cube[5] < 0.25, np.minimum(step.end(), 1), np.inf)
    start = np.where(cube[5] > 0.8, np.minimum(step.middle, 0.8), 0)
    slope = _bent(np.clip(u, start, stop) - start, bend) / _bent(np.minimum(stop, 1) - start, bend)
    return (1 - share) * slope + share * step(u) / step(np.ones(1))


def _smooth(cube: Cube, u: Positions) -> Shapes:
    """Gains that shrink, hold or grow gently; an S too wide to be a surge, or one that began earlier."""
    bent = _bent(u, np.interp(cube[0], [0, 0.15, 0.4, 0.9, 1], [-3.2, -0.3, 0.5, 7, 30]))
    middle = np.interp(cube[1], [0, 0.4, 1], [-0.3, 0.1, 0.9])
    narrowest = np.interp(middle, [0.02, 0.36, 0.5, 0.9], [0.1, 0.6, 0.6, 1.25])
    step = Step(middle, narrowest * 4 ** (cube[2] ** 1.5), _skew(cube[3]))
    wide = (step(u) - step(np.zeros(1))) / np.ptp(step(np.arange(2)), 1, keepdims=True).clip(1e-12)
    power = u.clip(0) ** (0.3 * 7 ** cube[0])
    line = np.interp(cube[5], [0.6, 1], [0, 0.7])
    return line * u + (1 - line) * np.select([cube[4] < 0.5, cube[4] < 0.6], [bent, power], wide)


def _fall(cube: Cube, u: Positions) -> Shapes:
    """A rise and a fall in either order, or a fall alone."""
    up, down = (Step(1.2 * cube[i] - 0.1, 0.05 * 30 ** cube[i + 1], np.ones(1))(u) for i in (0, 2))
    share = np.interp(cube[4], [0, 0.75], [0.1, 1])
    return (1 - share) * up - share * down


def approaches(length: float) -> Family:
    """Ways to near a plateau, over sizes whose natural logs span `length`. The plateau is at 0."""

    def shapes(cube: Cube, u: Positions) -> Shapes:
        t, kind = length * u, cube[0]
        exponent = np.exp(np.interp(cube[1], [0, 0.15, 0.85, 1], np.log([0.1, 0.3, 1.5, 3])))
        knee, width = length * (1.3 * cube[2] - 0.15), 0.1 * 15 ** cube[3]

        def gap(t: np.ndarray) -> np.ndarray:
            power = np.exp(-exponent * t)
            late_power = np.exp(-2 * exponent * width * _softplus((t - knee) / width))
            exponential = np.exp(-np.exp((exponent * (t - knee)).clip(max=5)))
            corner = _softplus((knee - t) / (width / 3)) ** (1 + cube[1])
            # This one fills up as a memory does.
            filling = -np.expm1(-exponent * width / 10 * _softplus(10 * (knee - t) / width))
            kinds = [kind < 0.28, kind < 0.5, kind < 0.72, kind < 0.87]
            return np.select(kinds, [power, late_power, exponential, corner], filling) + 1e-200

        # A quick rise may end in a slow one, which is most often a line in log size.
        slow = np.where(cube[4] < 2 / 3, 0, 0.01 * 100 ** (3 * cube[4] - 2))
        crawl = np.exp(np.interp(cube[5], [0, 0.75, 1], np.log([0.003, 0.03, 0.45])))
        return -gap(t) / gap(np.zeros(1)) - slow * np.exp(-crawl * t) / -np.expm1(-crawl * length)

    return Family(6, shapes)


SURGE, SMOOTH, FALL = Family(6, _surge), Family(6, _smooth), Family(5, _fall)


def _widest_surge(middle: np.ndarray) -> np.ndarray:
    """A surge begins within the range and takes at most half of it; or, after a long flat start, more."""
    return np.interp(middle, [0.06, 0.34, 0.5, 0.9], [0, 0.5, 0.5, 1])


def _skew(unit: np.ndarray) -> np.ndarray:
    return np.exp(np.interp(unit, [0, 0.6, 1], [-1.2, 0.5, 3]))


def _bent(u: np.ndarray, bend: np.ndarray) -> np.ndarray:
    """From 0 to 1, with a slope that falls by the factor exp(bend)."""
    return np.expm1(-bend * u) / np.expm1(-bend)


def _softplus(z: np.ndarray) -> np.ndarray:
    return np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z)))
