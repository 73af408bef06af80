"""A metric against size, with replicates that stand for its uncertainty."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.ndimage import convolve1d

REPLICATES = 1000


class Interval(NamedTuple):
    """An estimate and its 95% interval."""

    estimate: float
    low: float
    high: float

    @classmethod
    def around(cls, estimate: float, replicates: Float[np.ndarray, "replicates"]) -> "Interval":
        low, high = np.quantile(replicates, [0.025, 0.975])
        return cls(float(estimate), float(min(low, estimate)), float(max(high, estimate)))


@dataclass(frozen=True)
class Curve:
    """Each replicate is the whole curve as it might have come out with other seeds and test passages."""

    x: Float[np.ndarray, "points"]
    y: Float[np.ndarray, "points"]
    replicates: Float[np.ndarray, "replicates points"]

    @classmethod
    def from_tallies(
        cls,
        x: Float[np.ndarray, "points"],
        sums: Float[np.ndarray, "points seeds passages"],
        counts: Float[np.ndarray, "passages"],
    ) -> "Curve":
        """The mean over seeds of sum(sums) / sum(counts). A missing run is a row of NaN.

        Passages are resampled together for all points, so differences along the curve stay paired.
        A few seeds say little of their own variance, so each point pools its neighbours'. Both kinds
        of error get Student's tails for the few values that they rest on.
        """
        rng = np.random.default_rng(0)
        sums, counts = sums[..., counts > 0], counts[counts > 0]
        by_seed = sums.sum(-1) / counts.sum()
        y = np.nanmean(by_seed, 1)

        n = len(counts)
        weights = rng.multinomial(n, np.full(n, 1 / n), REPLICATES)
        resampled = weights @ np.nanmean(sums, 1).T / (weights @ counts)[:, None]
        passage_error = (resampled - y) * np.sqrt(n / rng.chisquare(max(n - 1, 1), (REPLICATES, 1)))

        seeds = np.isfinite(by_seed).sum(1)
        squares = np.nansum((by_seed - y[:, None]) ** 2, 1)
        # Seeds also differ by luck on single passages. Resampling passages has counted that already.
        luck = sums - np.nanmean(sums, 1, keepdims=True) - (by_seed - y[:, None])[..., None] * counts
        shared = np.nansum(luck**2, (1, 2)) / counts.sum() ** 2 * n / max(n - 1, 1)
        squares, shared, freedom = convolve1d([squares, shared, seeds - 1.0], np.ones(3), mode="constant")
        freedom = np.maximum(freedom, 1)
        variance = np.maximum(squares - shared, 0) / freedom
        seed_error = np.sqrt(variance / seeds) * rng.standard_t(freedom, (REPLICATES, len(y)))
        return cls(np.asarray(x, float), y, y + passage_error + seed_error)

    def intervals(self, least: float = -np.inf, most: float = np.inf) -> list[Interval]:
        """For each point, within the values that the metric can take."""
        columns = self.replicates.clip(least, most).T
        return [Interval.around(y, column) for y, column in zip(self.y, columns, strict=True)]
