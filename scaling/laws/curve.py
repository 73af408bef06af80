"""A metric against size, with bootstrap replicates for its uncertainty."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, TypedDict

import numpy as np
from jaxtyping import Float

from scaling.errors import InputError
from scaling.laws.resampling import Counts, Grid, Sums, resample

MAX_POINTS = 32
_FEWEST_REPEATS = 3
_MOST_SEEDS = 64  # more are averaged into this many


class IntervalJson(TypedDict):
    estimate: float
    low: float
    high: float


class AtSize(IntervalJson):
    size: float


class Interval(NamedTuple):
    """An estimate and its 95% interval."""

    estimate: float
    low: float
    high: float

    @classmethod
    def around(cls, estimate: float, replicates: Float[np.ndarray, "replicates"]) -> "Interval":
        low, high = np.quantile(replicates, [0.025, 0.975], method="nearest")  # which allows infinities
        return cls(float(estimate), float(min(low, estimate)), float(max(high, estimate)))

    @classmethod
    def of_rows(cls, rows: Float[np.ndarray, "1+replicates"]) -> "Interval":
        return cls.around(rows[0], rows[1:])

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
    tallies: tuple[Sums, Counts] | None = field(
        default=None, repr=False
    )  # if the replicates are of those alone

    @classmethod
    def from_runs(
        cls,
        x: Float[np.ndarray, "runs"],
        y: Float[np.ndarray, "runs"],
        errors: np.ndarray | None = None,
        seeds: Sequence[Hashable] | np.ndarray | None = None,
    ) -> "Curve":
        """The mean at each size. Runs of one size are repeats, and `errors` are any known standard errors.

        Runs with the same one of `seeds` are resampled as a whole curve. Without those, the first run of each
        size is taken for the first seed, and so on. Over `MAX_POINTS` sizes, neighbours are taken together.
        """
        x, y = np.asarray(x, float), np.asarray(y, float)
        if not (len(x) and x.shape == y.shape and np.all(np.isfinite(x) & (x > 0) & np.isfinite(y))):
            raise InputError("A curve needs a finite size above zero and a finite score for each run.")
        sizes, point = np.unique(x, return_inverse=True)
        point = point * min(len(sizes), MAX_POINTS) // len(sizes)
        counts = np.bincount(point)
        if len(sizes) > MAX_POINTS:
            sizes = np.exp(np.bincount(point, np.log(x)) / counts)
        table = _by_seed(point, y, seeds)
        means, noise = resample(table[..., None], np.ones(1), sizes[:, None])
        freedom = np.isfinite(table).sum() - len(table)
        repeated = bool(freedom >= _FEWEST_REPEATS and np.nanvar(table, 1).max() > 1e-20)
        noise, tallies = (
            noise * repeated,
            (table[..., None], np.ones(1)) if repeated and errors is None else None,
        )
        if errors is not None:  # as far as the repeats do not show them
            shown = np.quantile(np.abs(noise), 0.68, 0) ** 2
            unshown = (np.bincount(point, errors**2) / counts**2 - shown).clip(0)
            noise = noise + np.sqrt(unshown) * np.random.default_rng(0).standard_normal(noise.shape)
        return cls(sizes, means, means + noise, repeated, tallies)

    @classmethod
    def from_tallies(
        cls, x: Float[np.ndarray, "points"], sums: Sums, counts: Counts, grid: Grid | None = None
    ) -> "Curve":
        """The mean over seeds of sum(sums) / sum(counts), as `resample` takes them.

        Points that differ in more than `x` need a `grid` of their coordinates.
        """
        x = np.asarray(x, float)
        y, errors = resample(sums, counts, x[:, None] if grid is None else grid)
        return cls(x, y, y + errors, bool(np.isfinite(sums).any(2).sum(1).max() > 1), (sums, counts))

    def __getitem__(self, points: Sequence[int] | np.ndarray | slice) -> "Curve":
        tallies = self.tallies and (self.tallies[0][points], self.tallies[1])
        return Curve(self.x[points], self.y[points], self.replicates[:, points], self.repeated, tallies)

    @cached_property
    def rows(self) -> Float[np.ndarray, "1+replicates points"]:
        """The curve itself, and then its replicates."""
        return np.vstack([self.y, self.replicates])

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
        return replace(self, y=function(self.y), replicates=function(self.replicates), tallies=None)

    def intervals(self, least: float = -np.inf, most: float = np.inf) -> list[Interval]:
        """For each point, within the values that the metric can take."""
        return [
            Interval.of_rows(column) for column in np.vstack([self.y, self.replicates.clip(least, most)]).T
        ]

    def to_json(self, most: float = 1) -> list[AtSize]:
        points = zip(self.x.tolist(), self.intervals(0, most), strict=True)
        return [AtSize(size=size, **interval.to_json()) for size, interval in points]


def _by_seed(
    point: np.ndarray, y: np.ndarray, seeds: Sequence[Hashable] | np.ndarray | None
) -> Float[np.ndarray, "points seeds"]:
    """Each seed's mean at each point, or NaN. Labels that do not recur along the curve only name repeats."""
    order, seed = np.argsort(point, kind="stable"), np.empty_like(point)
    seed[order] = np.arange(len(point)) - np.searchsorted(point[order], point[order])
    if seeds is not None:
        names, named = np.unique(np.asarray(seeds), return_inverse=True)
        seed = named if 1 < len(names) <= len(point) / 2 else seed
    seed = seed % _MOST_SEEDS
    sums, counts = np.zeros((2, point.max() + 1, seed.max() + 1))
    np.add.at(sums, (point, seed), y)
    np.add.at(counts, (point, seed), 1)
    return sums / np.where(counts, counts, np.nan)
