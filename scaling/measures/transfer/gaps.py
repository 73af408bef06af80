"""How far one curve lies above another: red, which began from an alien, above blue, which did not."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from jaxtyping import Float

from scaling.evaluation.metrics import metric_named
from scaling.laws import Curve, Interval

TOLERANCE = 0.01  # curves within a point coincide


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
    largest: int  # the place of the largest gap on validation: the largest on test would flatter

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

        A lucky seed is lucky on validation and on test alike, so the doubt is shared out among the sizes.
        """
        surely = np.quantile(self.curve.replicates, 0.025 / len(self.curve.x), 0) > 0
        return bool(np.any(surely & (self.curve.y > TOLERANCE)))

    def to_json(self) -> dict[str, Any]:
        edge = {0: "smallest", len(self.curve.x) - 1: "largest"}.get(self.largest)
        return {**self.interval._asdict(), "data": int(self.curve.x[self.largest]), "edge": edge}


def size_at(
    x: np.ndarray, rows: Float[np.ndarray, "rows sizes"], levels: Float[np.ndarray, "rows"]
) -> np.ndarray:
    """The size at which each row first reaches its level, or the nearer end of the ladder."""
    rising = np.maximum.accumulate(rows, 1) + 1e-9 * np.arange(len(x))
    return np.exp([np.interp(level, row, np.log(x)) for row, level in zip(rising, levels, strict=True)])


def data_saved(blue: Curve, gap: Gap) -> dict[str, Any]:
    """How many times as much local data blue needs to match red, at the largest gap."""
    blues = np.vstack([blue.y, blue.replicates])
    reds = (blues + np.vstack([gap.curve.y, gap.curve.replicates]))[:, gap.largest]
    times = size_at(blue.x, blues, reds) / blue.x[gap.largest]
    estimate, low, high = Interval.around(times[0], times[1:])
    beyond = reds > blues.max(1)  # blue never gets there, so the ladder gives only a lower bound
    return {
        "estimate": estimate,
        "low": low,
        "high": None if beyond[1:].mean() > 0.025 else high,
        "at_least": bool(beyond[0]),
    }
