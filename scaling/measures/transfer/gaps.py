"""How far one curve lies above another: red, which began from an alien, above blue, which did not."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from jaxtyping import Float, Integer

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

    A missing run is NaN. The hard tasks have no validation scores.
    """

    x: Float[np.ndarray, "sizes"]
    sums: Mapping[str, Float[np.ndarray, "sizes seeds passages"]]
    counts: Mapping[str, Float[np.ndarray, "passages"]]
    validated: Mapping[str, Float[np.ndarray, "sizes seeds"]]

    def curve(self, metric: str = "accuracy") -> Curve:
        return Curve.from_tallies(self.x, self.sums[metric], self.counts[metric])


@dataclass(frozen=True)
class Gap:
    """Gains in paired seeds and passages. For bits, a gain is a fall.

    The largest of several noisy gains is too large. So it is cross-fitted: each seed is scored at the size
    that the other seeds choose, on validation or, where there is none, on the other half of the test
    passages.
    """

    gains: Float[np.ndarray, "sizes seeds passages"]
    counts: Float[np.ndarray, "passages"]
    curve: Curve
    chosen: Integer[np.ndarray, "seeds passages"]  # the index of the size at which each is scored
    largest: int  # the one that all seeds choose together

    @classmethod
    def between(cls, red: Colour, blue: Colour, metric: str = "accuracy") -> "Gap":
        sign = -1 if metric_named(metric).lower_is_better else 1
        gains, counts = sign * (red.sums[metric] - blue.sums[metric]), red.counts[metric]
        if metric in red.validated:
            evidence = sign * (red.validated[metric] - blue.validated[metric])[..., None]
        else:
            half = np.cumsum(counts > 0) % 2
            evidence = np.stack([gains[..., half != one].sum(2) for one in (0, 1)], 2)[..., half]
        present, evidence = np.isfinite(evidence), np.nan_to_num(evidence)
        totals, seeds = evidence.sum(1, keepdims=True), present.sum(1, keepdims=True)
        by_others = np.where(present, (totals - evidence) / (seeds - 1).clip(1), -np.inf)
        return cls(
            gains,
            counts,
            _paired(red.x, gains, counts),
            np.broadcast_to(by_others.argmax(0), gains.shape[1:]),
            int((totals / seeds).mean((1, 2)).argmax()),
        )

    def at_sizes_of(self, other: "Gap") -> "Gap":
        return replace(self, chosen=other.chosen, largest=other.largest)

    @cached_property
    def interval(self) -> Interval:
        """Seeds that choose differently do not cancel each other's errors: each chose by those of the rest.

        Noise falls steeply with the local size, so no size borrows its variance from a neighbour.
        """
        picked = np.take_along_axis(self.gains, self.chosen[None], 0)[0]
        scored = np.isfinite(picked)
        if not scored.any():
            return self.curve.intervals()[self.largest]
        estimate = picked[scored].sum() / (scored * self.counts).sum()
        sizes, which = np.unique(self.chosen[scored], return_inverse=True)
        alone = [_paired(self.curve.x[[size]], self.gains[[size]], self.counts) for size in sizes]
        errors = np.hstack([curve.replicates - curve.y for curve in alone])
        drawn = errors[np.arange(len(errors)), np.random.default_rng(0).choice(which, len(errors))]
        return Interval.around(estimate, estimate + drawn)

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


def _paired(x: np.ndarray, gains: np.ndarray, counts: np.ndarray) -> Curve:
    """Where both colours chose the same runs they agree exactly, but a score is no finer than one symbol."""
    curve = Curve.from_tallies(x, gains, counts)
    grain = np.random.default_rng(0).uniform(-1, 1, curve.replicates.shape) / counts.sum()
    return replace(curve, replicates=curve.replicates + grain)


def size_at(
    x: np.ndarray, rows: Float[np.ndarray, "rows sizes"], levels: Float[np.ndarray, "rows"]
) -> np.ndarray:
    """The size at which each row first reaches its level, or the nearer end of the ladder."""
    rising = np.maximum.accumulate(rows, 1) + 1e-9 * np.arange(len(x))
    return np.exp([np.interp(level, row, np.log(x)) for row, level in zip(rising, levels, strict=True)])


def matching_sizes(blue: Curve, gap: Curve) -> tuple[np.ndarray, np.ndarray]:
    """The local data that blue needs to match red, and whether blue never does, as rows of a curve."""
    reds = blue.rows + gap.rows
    return np.stack([size_at(blue.x, blue.rows, level) for level in reds.T], 1), reds > blue.rows.max(1)[
        :, None
    ]


def data_saved(blue: Curve, gap: Gap) -> DataSaved:
    """How many times as much local data blue needs to match red, at the largest gap."""
    sizes, beyond = (rows[:, gap.largest] for rows in matching_sizes(blue, gap.curve))
    estimate, low, high = Interval.of_rows(sizes / blue.x[gap.largest])
    bounded = beyond[1:].mean() <= 0.025  # else the ladder gives only a lower bound
    return {"estimate": estimate, "low": low, "high": high if bounded else None, "at_least": bool(beyond[0])}
