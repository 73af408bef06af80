"""Tests of the differences between independent estimates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.special import stdtr, stdtrit

from scaling.laws.curve import Interval

_FREEDOMS = np.geomspace(1000, 1, 40)
_MIDDLE, _TAIL = 0.6, 0.98  # quantiles of an error's size, whose ratio shows how heavy its tails are
_RATIOS = stdtrit(_FREEDOMS, (1 + _TAIL) / 2) / stdtrit(_FREEDOMS, (1 + _MIDDLE) / 2)


class StudentEstimate(NamedTuple):
    """Replicates are too few to show a small p-value, so Student's t is fitted to them."""

    value: float
    scale: float
    freedom: float

    @classmethod
    def of_rows(cls, rows: Float[np.ndarray, "1+replicates"]) -> "StudentEstimate":
        middle, outer, tail = np.quantile(np.abs(rows[1:] - rows[0]), [_MIDDLE, 0.95, _TAIL]) + 1e-9
        freedom = np.interp(tail / middle, _RATIOS, _FREEDOMS)
        return cls(float(rows[0]), float(outer / stdtrit(freedom, 0.975)), float(freedom))


def difference(first: StudentEstimate, second: StudentEstimate) -> tuple[Interval, float]:
    """The first less the second, and the two-sided p-value of Welch's test."""
    value, scale = first.value - second.value, float(np.hypot(first.scale, second.scale))
    freedom = scale**4 / sum(one.scale**4 / one.freedom for one in (first, second))
    reach = float(scale * stdtrit(freedom, 0.975))
    return Interval(value, value - reach, value + reach), float(2 * stdtr(freedom, -abs(value) / scale))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that, with probability 0.95, no true null among them gets one under 0.05."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1).tolist()
