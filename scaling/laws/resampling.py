"""Bootstrap errors of scores that share seeds and test passages.

Both are resampled by random multipliers on their residuals (the wild bootstrap). The multipliers are the same
in every call, so that the replicates of two metrics of the same runs are paired too.
"""

from functools import lru_cache

import numpy as np
from jaxtyping import Bool, Float
from scipy.special import chdtri

REPLICATES = 1000
_DISTANT = 1e-6  # a point's weight in the variance of one that is not its neighbour
_DOUBT = 0.15  # of a correlation: a few seeds cannot show that there is none
_MOST_CORRELATION = 0.98
_OWN = 0.85  # quiet neighbours never bring a point below this share of its own variance
_LEAST_FREEDOM = 1.5  # two seeds alone give Cauchy's tails, which are heavier than any runs' are

Sums = Float[np.ndarray, "points seeds passages"]
Counts = Float[np.ndarray, "passages"]
Grid = Float[np.ndarray, "points axes"]
Errors = Float[np.ndarray, "replicates points"]


def resample(sums: Sums, counts: Counts, grid: Grid) -> tuple[Float[np.ndarray, "points"], Errors]:
    """Each point's score, and its error in each replicate. `grid` holds the points' coordinates.

    A sum is NaN where that run is missing or was not scored on that passage. Either all runs share their
    passages, or they are folds and share none. A score is the total of the passages' mean sums, over the
    total of their counts.
    """
    scored = np.isfinite(sums) & (counts > 0)
    sums, scorers = np.where(scored, sums, 0), scored.sum(1)
    means, sizes = sums.sum(1) / scorers.clip(1), counts * (scorers > 0)
    scores = means.sum(1) / sizes.sum(1)
    by_passage = (means - scores[:, None] * sizes) / sizes.sum(1, keepdims=True)
    passages = int(np.count_nonzero(counts))
    errors = _normals(0, len(counts)) @ by_passage.T * _tails(0, max(passages - 1, 1))[:, None]
    errors *= np.sqrt(passages / max(passages - 1, 1))

    seeds = scored.any(2).sum(1)
    if seeds.max() < 2:
        return scores, errors
    # A run's residual is partly its luck on single passages, which resampling those has counted already.
    if scorers.max() == 1:
        residuals = by_passage[:, None] * scored
        luck = by_passage * np.sqrt(passages / (passages - 1) * (1 - 1 / seeds))[:, None]
    else:
        residuals = (sums - means[:, None]) * scored / (seeds * counts.sum())[:, None, None]
        luck = residuals - residuals.sum(2, keepdims=True) * counts / counts.sum()
        luck = luck.reshape(len(sums), -1) * np.sqrt(passages / max(passages - 1, 1))
    by_seed, luck = residuals.sum(2) * seeds[:, None], luck * seeds[:, None]
    return scores, errors + _seed_errors(by_seed, by_seed @ by_seed.T - luck @ luck.T, scored.any(2), grid)


def without_seed_levels(sums: Sums, counts: Counts, groups: np.ndarray) -> Sums:
    """Less what each seed adds to all the points of a group, which cancels in any difference between them."""
    totals, sizes = np.nansum(sums, 2), np.isfinite(sums) @ counts
    residuals = np.ma.array(totals / sizes.clip(1e-30), mask=sizes == 0)
    residuals -= (totals.sum(1) / sizes.sum(1))[:, None]
    levels = {group: np.ma.median(residuals[groups == group], 0).filled(0) for group in np.unique(groups)}
    return sums - np.array([levels[group] for group in groups])[..., None] * counts


def _seed_errors(
    residuals: Float[np.ndarray, "points seeds"],
    squares: Float[np.ndarray, "points points"],
    present: Bool[np.ndarray, "points seeds"],
    grid: Grid,
) -> Errors:
    """Each seed's whole curve of residuals gets one multiplier, so what a seed shifts is shifted together.

    A few seeds span too few directions to hold all the noise. So the multiplier varies along the curve, as
    far as neighbouring points are seen to be independent (the dependent wild bootstrap). To the same extent
    the neighbours add to what is known of a point's variance. `squares` are the residuals' sums of products.
    """
    seeds, own = present.sum(1), np.diag(squares)
    lengths = np.linalg.norm(residuals, axis=1)
    together, near = np.ones_like(squares), np.eye(len(grid), dtype=bool)
    for axis in range(grid.shape[1]):
        adjacent = _adjacent(grid, axis)
        first, second = np.nonzero(adjacent)
        shared, most = squares[first, second].sum(), np.sqrt(own.clip(0)[first] * own.clip(0)[second]).sum()
        correlation = np.clip(shared / max(most, 1e-300), 0, _MOST_CORRELATION)
        correlation = _DOUBT + (1 - _DOUBT) * correlation
        together *= np.where(grid[:, None, axis] == grid[:, axis], 1, np.sqrt(correlation))
        near |= adjacent | adjacent.T

    weights = np.where(near, 1, _DISTANT) * (seeds > 1)
    variances = own / (seeds - 1).clip(1)
    pooled = (weights @ own / (weights @ (seeds - 1))).clip(0)
    # Satterthwaite's degrees of freedom, for a sum of variances whose estimates are correlated.
    terms = weights * np.sqrt(seeds - 1) * (variances.clip(0) + pooled[:, None] + 1e-30)
    freedom = (terms @ np.sqrt(seeds - 1)) ** 2 / np.sum(terms @ together**4 * terms, 1)

    rng = np.random.default_rng(0)
    directions = residuals + present * rng.standard_normal(present.shape) * (1e-9 * lengths[:, None] + 1e-30)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    normals = _normals(1, present.size).reshape(REPLICATES, -1, len(grid))
    multipliers = normals @ np.linalg.cholesky(together + 1e-9 * np.eye(len(grid))).T
    tails = np.stack([_tails(1, max(round(2 * one) / 2, _LEAST_FREEDOM)) for one in freedom], 1)
    spread = np.sqrt(np.maximum(pooled, _OWN * variances) / seeds)
    return np.einsum("rsp,ps->rp", multipliers, directions) * spread * tails


def _adjacent(grid: Grid, axis: int) -> Bool[np.ndarray, "points points"]:
    """Whether the second point is the next after the first along an axis, at the same other coordinates."""
    others = np.delete(grid, axis, 1)
    steps = grid[:, axis] - grid[:, None, axis]
    steps = np.where((others[:, None] == others).all(2) & (steps > 0), steps, np.inf)
    return np.isfinite(steps) & (steps == steps.min(1, keepdims=True))


@lru_cache(maxsize=8)
def _normals(stream: int, count: int) -> Float[np.ndarray, "replicates count"]:
    return np.random.default_rng([stream, 0]).standard_normal((count, REPLICATES)).T.copy()


@lru_cache(maxsize=256)
def _tails(stream: int, freedom: float) -> Float[np.ndarray, "replicates"]:
    """Factors that turn normal draws into Student's t."""
    shares = (np.random.default_rng([stream, 1]).permutation(REPLICATES) + 0.5) / REPLICATES
    return np.sqrt(freedom / chdtri(freedom, shares))
