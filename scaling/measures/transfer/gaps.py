"""How far one curve lies above another: red, which began from an alien, above blue, which did not."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float

from scaling.evaluation.metrics import metric_named
from scaling.laws import Curve, Interval
from scaling.laws.curve import IntervalJson
from scaling.laws.finding import Bounds

TOLERANCE = 0.01  # curves within a point coincide


class GapJson(IntervalJson):
    data: int
    edge: str | None


class DataSaved(Bounds):
    at_least: bool


@dataclass(frozen=True)
class Colour:
    """One curve's runs. For each metric: test sums for each size, seed and passage, and validation scores.

    A missing run is NaN.
    """

    x: Float[np.ndarray, "sizes"]
    sums: Mapping[str, Float[np.ndarray, "sizes seeds passages"]]
    counts: Mapping[str, Float[np.ndarray, "passages"]]
    validated: Mapping[str, Float[np.ndarray, "sizes seeds"]]

    def curve(self, metric: str = "accuracy") -> Curve:
        return Curve.from_tallies(self.x, self.sums[metric], self.counts[metric])


@dataclass(frozen=True)
class Gap:
    """Gains in paired seeds and passages. For bits, a gain is a fall."""

    curve: Curve
    largest: int  # the index of the largest gap on validation: choosing it on test would bias it

    @classmethod
    def between(cls, red: Colour, blue: Colour, metric: str = "accuracy") -> "Gap":
        sign = -1 if metric_named(metric).lower_is_better else 1
        curve = Curve.from_tallies(red.x, sign * (red.sums[metric] - blue.sums[metric]), red.counts[metric])
        # Where both chose the same runs they agree exactly, but a score is no finer than one symbol.
        grain = np.random.default_rng(0).uniform(-1, 1, curve.replicates.shape) / red.counts[metric].sum()
        on_validation = np.nanmean(sign * (red.validated[metric] - blue.validated[metric]), 1)
        return cls(replace(curve, replicates=curve.replicates + grain), int(on_validation.argmax()))

    @property
    def interval(self) -> Interval:
        return self.curve.intervals()[self.largest]

    @property
    def claimed(self) -> bool:
        """Whether there is a gain of over a point, and surely above zero, at some size.

        A seed's noise is shared by validation and test, so the level is Bonferroni-corrected over the sizes.
        """
        surely = np.quantile(self.curve.replicates, 0.025 / len(self.curve.x), 0) > 0
        return bool(np.any(surely & (self.curve.y > TOLERANCE)))

    def to_json(self) -> GapJson:
        edge = self.curve.edge(self.largest)
        return {**self.interval.to_json(), "data": int(self.curve.x[self.largest]), "edge": edge}


def size_at(
    x: np.ndarray, rows: Float[np.ndarray, "rows sizes"], levels: Float[np.ndarray, "rows"]
) -> np.ndarray:
    """The size at which each row first reaches its level, or the nearer end of the ladder."""
    rising = np.maximum.accumulate(rows, 1) + 1e-9 * np.arange(len(x))
    return np.exp([np.interp(level, row, np.log(x)) for row, level in zip(rising, levels, strict=True)])


def data_saved(blue: Curve, gap: Gap) -> DataSaved:
    """How many times as much local data blue needs to match red, at the largest gap."""
    blues = np.vstack([blue.y, blue.replicates])
    reds = (blues + np.vstack([gap.curve.y, gap.curve.replicates]))[:, gap.largest]
    times = size_at(blue.x, blues, reds) / blue.x[gap.largest]
    estimate, low, high = Interval.around(times[0], times[1:])
    beyond = reds > blues.max(1)  # blue never gets there, so the ladder gives only a lower bound
    bounded = beyond[1:].mean() <= 0.025
    return {"estimate": estimate, "low": low, "high": high if bounded else None, "at_least": bool(beyond[0])}
