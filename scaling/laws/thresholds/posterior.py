"""Which shapes of a family a measured curve allows, and how well the family explains it.

A curve has few points and its noise is often unknown, so one best fit would be a guess. Instead every
shape, level, height and size of noise is weighed by how likely it makes the points.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float
from scipy.special import log_ndtr, logsumexp, ndtri

from scaling.laws.curve import Curve
from scaling.laws.thresholds.shapes import Cube, Family

DRAWS = 1500
_MOVES = 3
# Standard deviations of accuracy, and how likely each is beforehand: noise of over five points is rare.
_HIDDEN = np.geomspace(2e-4, 0.15, 20)
_HIDDEN_PRIOR = 1 / (1 + (_HIDDEN / 0.05) ** 3)
_BINOMIAL_SHARE = 0.4
_EXPLAINED_SHARE = 0.8  # where runs are repeated, how likely it is that their scatter is all the noise


@dataclass(frozen=True)
class Evidence:
    """A curve with its possible noise. No shape is exact: each point may miss by one of `misfits`."""

    curve: Curve
    misfits: Float[np.ndarray, "kinds points"]

    def position(self, size: np.ndarray) -> np.ndarray:
        x = self.curve.x
        return np.log(size / x[0]) / np.log(x[-1] / x[0])

    def size(self, position: np.ndarray) -> np.ndarray:
        x = self.curve.x
        digits = 9 - int(np.log10(x[0]))  # so that a measured size comes back whole
        return np.round(x[0] * (x[-1] / x[0]) ** position, digits)

    def weigh(self, family: Family) -> "Posterior":
        rng = np.random.default_rng(0)
        cube, weight = _temper(lambda cube: self._fit(family, cube)[0], family.dimensions + 2, rng)
        _, noise, (level, by_height, level_error), (height, height_error) = self._fit(family, cube)
        # The height is normal, cut off at zero.
        above = np.exp(log_ndtr(height / height_error)) * (1 - rng.random(DRAWS))
        height = (height - height_error * ndtri(above.clip(1e-300, 1 - 1e-16))).clip(0)
        level = level - by_height * height + level_error * rng.standard_normal(DRAWS)
        start, extent = _extent(family.shapes(cube, self.position(self.curve.x)))
        scale = height[:, None] / extent
        return Posterior(self, family, cube, level[:, None] - scale * start, scale, noise, weight)

    @cached_property
    def _noise(self) -> tuple[np.ndarray, ...]:
        """For each kind of noise: its whitener, log determinant, size without misfit, and cumulative prior.

        Noise that the replicates do not show is either the same everywhere or binomial.
        """
        curve = self.curve
        errors = curve.replicates - curve.y
        reach = np.quantile(np.abs(errors), 0.99, 0)  # Student's tails can have no variance
        errors = errors.clip(-reach, reach)
        known = errors.T @ errors / len(errors)
        spread = 4 * curve.y.clip(0.005, 0.995) * (1 - curve.y.clip(0.005, 0.995))
        hidden = [size**2 * pattern for size in _HIDDEN for pattern in (spread**0, spread)]
        kinds = [known + np.diag(variances) for variances in hidden]
        prior = np.outer(_HIDDEN_PRIOR / _HIDDEN_PRIOR.sum(), [1 - _BINOMIAL_SHARE, _BINOMIAL_SHARE]).ravel()
        if curve.repeated:
            kinds = [*(known * scale**2 for scale in (0.8, 1, 1.25)), *kinds]
            prior = np.r_[np.full(3, _EXPLAINED_SHARE / 3), (1 - _EXPLAINED_SHARE) * prior]
        covariances = np.array(kinds)[:, None] + (self.misfits[..., None] ** 2 + 1e-10) * np.eye(len(known))
        factors = np.linalg.cholesky(covariances)
        steps = np.diff(np.eye(len(known)), axis=0)
        sizes = np.sqrt(np.diagonal(steps @ kinds @ steps.T, 0, 1, 2) / 2)
        log_determinants = 2 * np.log(np.diagonal(factors, 0, 2, 3)).sum(-1)
        return np.linalg.inv(factors).reshape(-1, *known.shape), log_determinants, sizes, prior.cumsum()

    @cached_property
    def _whitened(self) -> tuple[np.ndarray, ...]:
        """For each kind of noise and misfit: a constant and the points, whitened, and their products."""
        ones, y = self._noise[0].sum(2), self._noise[0] @ self.curve.y
        return ones, y, np.sum(ones**2, 1), np.sum(ones * y, 1), np.sum(y**2, 1)

    def _fit(self, family: Family, cube: Cube) -> tuple[np.ndarray, np.ndarray, tuple, tuple]:
        """The log likelihood of each draw, with level and height integrated out; its noise; and those two."""
        whiteners, log_determinants, sizes, prior = self._noise
        kind = np.searchsorted(prior[:-1], cube[-1, :, 0])
        misfit = (cube[-2, :, 0] * (len(self.misfits) - 1e-9)).astype(int)
        shapes = family.shapes(cube, self.position(self.curve.x))
        start, extent = _extent(shapes)
        chosen = kind * len(self.misfits) + misfit
        shape = np.einsum("dij,dj->di", whiteners[chosen], (shapes - start) / extent)
        white_ones, white_y, ones, one_y, y_y = (part[chosen] for part in self._whitened)
        one_shape, shape_y, squares = (
            np.einsum("di,di->d", shape, other) for other in (white_ones, white_y, shape)
        )
        squares = (squares - one_shape**2 / ones).clip(1e-12)
        height, error = (shape_y - one_shape * one_y / ones) / squares, squares**-0.5
        left = y_y - one_y**2 / ones - height**2 * squares
        likelihood = (
            log_ndtr(height / error) - (left + log_determinants[kind, misfit] + np.log(ones * squares)) / 2
        )
        return likelihood, sizes[kind], (one_y / ones, one_shape / ones, ones**-0.5), (height, error)


@dataclass(frozen=True)
class Posterior:
    """Equally likely curves. `weight` is the log marginal likelihood of the whole family."""

    evidence: Evidence
    family: Family
    cube: Cube
    level: Float[np.ndarray, "draws 1"]
    scale: Float[np.ndarray, "draws 1"]
    noises: Float[np.ndarray, "draws points-1"]  # of a point, as its difference from the next one shows it
    weight: float

    @property
    def noise(self) -> Float[np.ndarray, "draws"]:
        return np.median(self.noises, 1)

    def __call__(self, sizes: Float[np.ndarray, "sizes"]) -> Float[np.ndarray, "draws sizes"]:
        return self.level + self.scale * self.family.shapes(self.cube, self.evidence.position(sizes))

    def line(self) -> dict[str, list[float]]:
        """The median accuracy over the measured sizes, to draw."""
        sizes = self.evidence.size(np.linspace(0, 1, 60))
        return {"x": sizes.tolist(), "y": np.median(self(sizes), 0).clip(0, 1).tolist()}


def _extent(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return shapes[:, :1], np.ptp(shapes, 1, keepdims=True).clip(1e-9)


def _temper(
    log_likelihood: Callable[[Cube], np.ndarray], dimensions: int, rng: np.random.Generator
) -> tuple[Cube, float]:
    """Sequential Monte Carlo on the unit cube: draws from the posterior, and the log marginal likelihood.

    The likelihood is brought in by steps that keep a third of the effective sample size. After each,
    the draws are resampled and moved by differences between other draws, which need no tuning.
    """
    cube = rng.random((dimensions, 4 * DRAWS, 1))
    logs, inverse_temperature, log_evidence = log_likelihood(cube), 0.0, 0.0
    while inverse_temperature < 1:
        step = 1 - inverse_temperature
        while _effective_sample_size(weights := np.exp(step * (logs - logs.max()))) < DRAWS / 3:
            step *= 0.7
        log_evidence += logsumexp(step * logs) - np.log(len(logs))
        inverse_temperature = 1 if step == 1 - inverse_temperature else inverse_temperature + step
        kept = np.searchsorted(np.cumsum(weights), (np.arange(DRAWS) + 0.5) / DRAWS * weights.sum())
        cube, logs = cube[:, kept], logs[kept]
        for _ in range(_MOVES):
            difference = cube[:, rng.permutation(DRAWS)] - cube[:, rng.permutation(DRAWS)]
            trial = cube + difference * rng.random((DRAWS, 1)) * (rng.random(cube.shape) < 0.5)
            trial = 1 - np.abs(1 - np.abs(trial))  # reflected at the walls
            trial_logs = log_likelihood(trial)
            taken = -rng.exponential(size=DRAWS) < inverse_temperature * (trial_logs - logs)
            cube[:, taken], logs[taken] = trial[:, taken], trial_logs[taken]
    return cube[:, rng.permutation(DRAWS)], float(log_evidence)


def _effective_sample_size(weights: np.ndarray) -> float:
    return float(weights.sum() ** 2 / np.sum(weights**2))
