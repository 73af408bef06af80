"""A metric against size, with bootstrap replicates for its uncertainty."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, TypedDict

import numpy as np
from jaxtyping import Float
from scipy.ndimage import convolve1d

from scaling.errors import InputError

REPLICATES = 1000
MAX_POINTS = 32
_FEWEST_REPEATS = 3


class IntervalJson(TypedDict):
    estimate: float
    low: float
    high: float


class Interval(NamedTuple):
    """An estimate and its 95% interval."""

    estimate: float
    low: float
    high: float

    @classmethod
    def around(cls, estimate: float, replicates: Float[np.ndarray, "replicates"]) -> "Interval":
        low, high = np.quantile(replicates, [0.025, 0.975], method="nearest")  # which allows infinities
        return cls(float(estimate), float(min(low, estimate)), float(max(high, estimate)))

    def to_json(self) -> IntervalJson:
        return {"estimate": self.estimate, "low": self.low, "high": self.high}


@dataclass(frozen=True)
class Curve:
    """Each replicate is the whole curve as it might have come out with other seeds and test passages.

    Unless `repeated`, no size was run twice, and the replicates lack the noise between runs.
    """

    x: Float[np.ndarray, "points"]
    y: Float[np.ndarray, "points"]
    replicates: Float[np.ndarray, "replicates points"]
    repeated: bool = True

    @classmethod
    def from_runs(
        cls, x: Float[np.ndarray, "runs"], y: Float[np.ndarray, "runs"], errors: np.ndarray | None = None
    ) -> "Curve":
        """The mean at each size. Runs of one size are repeats, and `errors` are any known standard errors.

        Over `MAX_POINTS` sizes, neighbours are taken together.
        """
        x, y = np.asarray(x, float), np.asarray(y, float)
        if not (len(x) and x.shape == y.shape and np.all(np.isfinite(x) & (x > 0) & np.isfinite(y))):
            raise InputError("A curve needs a finite size above zero and a finite score for each run.")
        sizes, point = np.unique(x, return_inverse=True)
        point = point * min(len(sizes), MAX_POINTS) // len(sizes)
        counts = np.bincount(point)
        means = np.bincount(point, y) / counts
        if len(sizes) > MAX_POINTS:
            sizes = np.exp(np.bincount(point, np.log(x)) / counts)
        squares, freedom = np.bincount(point, (y - means[point]) ** 2), len(y) - len(counts)
        repeated = bool(freedom >= _FEWEST_REPEATS and squares.sum() > 1e-20)
        variance = np.zeros(len(counts)) if errors is None else np.bincount(point, errors**2) / counts
        if repeated:  # a few repeats say little, so each size leans on the variance of them all
            variance = np.maximum(variance, (squares + 6 * squares.sum() / freedom) / (counts + 5))
        noise = np.random.default_rng(0).standard_t(
            max(freedom, 4) if repeated else 1000, (REPLICATES, len(means))
        )
        return cls(sizes, means, means + np.sqrt(variance / counts) * noise, repeated)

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
        # Seeds also differ by chance on single passages. Resampling passages has counted that already.
        residuals = sums - np.nanmean(sums, 1, keepdims=True) - (by_seed - y[:, None])[..., None] * counts
        shared = np.nansum(residuals**2, (1, 2)) / counts.sum() ** 2 * n / max(n - 1, 1)
        squares, shared, freedom = convolve1d([squares, shared, seeds - 1.0], np.ones(3), mode="constant")
        freedom = np.maximum(freedom, 1)
        variance = np.maximum(squares - shared, 0) / freedom
        seed_error = np.sqrt(variance / seeds) * rng.standard_t(freedom, (REPLICATES, len(y)))
        return cls(np.asarray(x, float), y, y + passage_error + seed_error, bool(seeds.max() > 1))

    def too_short(self, sizes: int, finding: str) -> str | None:
        """Why the curve cannot show a `finding` that needs so many sizes, if it cannot."""
        if len(self.x) < sizes:
            return f"{finding} needs at least {sizes} distinct sizes, and the curve has {len(self.x)}."
        if self.x[-1] < 2 * self.x[0]:
            return f"{finding} needs sizes that span a factor of 2 or more."
        return None

    def edge(self, index: int) -> str | None:
        """The end of the range of sizes at which a point lies, if it lies at one."""
        return {0: "smallest", len(self.x) - 1: "largest"}.get(index)

    def map(self, function: Callable[[np.ndarray], np.ndarray]) -> "Curve":
        return replace(self, y=function(self.y), replicates=function(self.replicates))

    def intervals(self, least: float = -np.inf, most: float = np.inf) -> list[Interval]:
        """For each point, within the values that the metric can take."""
        columns = self.replicates.clip(least, most).T
        return [Interval.around(y, column) for y, column in zip(self.y, columns, strict=True)]
