"""A law's bootstrap: the same fit, to runs as they might have come out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float

from scaling.laws.fitting.runs import Runs
from scaling.laws.fitting.search import Search, Vectors

_LEAST_SCATTER = 1e-4  # of the loss: no measurement is exact, so no interval has width zero
_MANY_POINTS = 10  # for each parameter


@dataclass(frozen=True)
class Bootstrap:
    search: Search
    runs: Runs
    best: Vectors
    fitted: Float[np.ndarray, "runs"]
    weights: Float[np.ndarray, "runs"]
    count: int

    @cached_property
    def scatter(self) -> Float[np.ndarray, "draws"]:
        """Draws of how far a point lies from the law. Its repeats share their misfit, so they count once."""
        point, used = self.runs.point, len(self.search.free)
        residuals, weights = (
            np.bincount(point, v) / np.bincount(point)
            for v in (np.log(self.runs.loss / self.fitted), self.weights)
        )
        if self.search.objective == "huber":
            # It passes almost exactly through as many points as it has parameters.
            kept = np.argsort(np.abs(residuals))[used:]
            residuals, weights = residuals[kept], weights[kept]
        else:
            residuals = residuals * np.sqrt(len(residuals) / (len(residuals) - used))
        rng = np.random.default_rng(0)
        drawn = rng.choice(residuals, 10_000, p=weights / weights.sum()) * rng.choice([-1, 1], 10_000)
        # A few residuals are too coarse a sample, so half of the variance is made normal.
        smooth = max(np.sqrt(np.mean(drawn**2)), 2 * _LEAST_SCATTER) * rng.standard_normal(10_000)
        if self._many:
            return drawn + _LEAST_SCATTER * rng.standard_normal(10_000)
        return (drawn + smooth) / 2**0.5

    @property
    def _many(self) -> bool:
        return self.runs.points >= _MANY_POINTS * len(self.search.free) and np.ptp(self.weights) == 0

    @cached_property
    def _scatter_factor(self) -> Float[np.ndarray, "refits 1"]:
        """For each refit, by what factor the true scatter exceeds the one seen. It gives Student's tails."""
        freedom = self.runs.points - len(self.search.free)
        return np.sqrt(freedom / np.random.default_rng(1).chisquare(freedom, (self.count, 1)))

    @cached_property
    def residual_draws(self) -> Float[np.ndarray, "2 1+refits 1"]:
        """For each refit: how far a new run misses, and which way the loss drifts. The fit has neither."""
        rng = np.random.default_rng(2)
        scatter = rng.choice(self.scatter, self._scatter_factor.shape) * self._scatter_factor
        drift = rng.standard_t(2 + self.runs.points // 5, self._scatter_factor.shape)
        return np.pad([scatter, drift], [(0, 0), (1, 0), (0, 0)])

    @cached_property
    def values(self) -> dict[str, Float[np.ndarray, "1+refits 1"]]:
        """The fit's parameters and then each refit's, from a global search of its own.

        Many points are resampled themselves. A few would too often leave a parameter undecided, so
        their residuals are resampled instead.
        """
        runs, rng = self.runs, np.random.default_rng(3)
        shape = (self.count, runs.points)
        weights = np.broadcast_to(self.weights, (self.count, len(runs.loss)))
        if self._many:
            taken = rng.multinomial(runs.points, np.full(runs.points, 1 / runs.points), self.count)
            weights = weights * taken[:, runs.point]
            losses = runs.loss * np.exp(_LEAST_SCATTER * rng.standard_normal(weights.shape))
        else:
            misfit = (rng.choice(self.scatter, shape) * self._scatter_factor).clip(-1, 1)
            losses = self.fitted * np.exp(misfit[:, runs.point])
        if runs.replicates is not None:
            losses = losses * np.resize(runs.replicates / runs.loss, losses.shape).clip(0.1)
        starts = 5 if self.search.form.rugged else 2
        vectors, _ = self.search.minimise(losses, weights, starts, 1e-6)
        draws = self.search.values(np.vstack([self.best, vectors]))

        # A parameter that moves no run's loss may still move a prediction, and could have any value.
        [slopes] = np.abs(self.search.jacobian(self.best) / runs.loss).max(-1)
        for (name, parameter), slope in zip(self.search.free.items(), slopes, strict=True):
            if parameter.log and parameter.search and slope < 1e-6:
                draws[name][1:] = np.exp(
                    rng.uniform(np.log(parameter.low), np.log(parameter.high), self._scatter_factor.shape)
                )
        return draws
