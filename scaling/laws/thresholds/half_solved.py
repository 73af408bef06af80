"""A task's threshold: the size at which it is half solved, between its floor and 100%."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.special import ndtri

from scaling.laws.curve import Curve
from scaling.laws.finding import Details, Finding
from scaling.laws.thresholds import acquisition
from scaling.laws.thresholds.crossing import Rows, crossings, size_interval
from scaling.parsing.sizes import format_size

_TRIVIAL = 0.95  # a floor above this leaves nothing to solve
_BEYOND = np.log(16)  # how far outside the measured sizes an interval may reach
_BANDWIDTH = 3  # in standard errors of the threshold, so that smoothing's bias stays well under them
_WIDEST_BAND = np.log(2)
_LIFT = 0.05  # the share of the way to 100% at which a curve has left its floor


@dataclass(frozen=True)
class HalfSolved:
    """Only the sizes near the crossing decide it, so it does not move with the ends of the ladder."""

    curve: Curve
    floor: float

    @cached_property
    def logs(self) -> Rows:
        """Of the threshold. It is `_BEYOND` the ladder's end in a replicate that never crosses."""
        logs = np.log(self.curve.x)
        plain = self._crossings(self._shares)
        error = np.ptp(np.quantile(plain[1:], [0.16, 0.84])) / 2
        if len(logs) < 3 or error == 0:
            return plain
        return self._crossings(self._shares @ _smoother(logs, min(_BANDWIDTH * error, _WIDEST_BAND)).T)

    @cached_property
    def _shares(self) -> np.ndarray:
        return (self.curve.rows - self.floor) / max(1 - self.floor, 1e-9)

    def _crossings(self, shares: np.ndarray) -> Rows:
        """Past either end the curve goes on at the slope of its last fourfold, or at half that at the top."""
        logs, probits = np.log(self.curve.x), ndtri(shares.clip(0.01, 0.99))
        inner = np.interp([logs[0] + np.log(4), logs[-1] - np.log(4)], logs, probits[0])
        slopes = np.array([inner[0] - probits[0, 0], (probits[0, -1] - inner[1]) / 2]).clip(0) / np.log(4)
        rows = np.c_[probits[:, 0] - _BEYOND * slopes[0], probits, probits[:, -1] + _BEYOND * slopes[1]]
        return crossings(np.r_[logs[0] - _BEYOND, logs, logs[-1] + _BEYOND], rows)

    @cached_property
    def finding(self) -> Finding:
        x, y, half = self.curve.x, self.curve.y, (1 + self.floor) / 2
        finding = partial(Finding, details=Details(floor=self.floor, half_solved=half))
        if reason := self.curve.too_short(2, "A threshold"):
            return finding("undetermined", reason)
        if self.floor > _TRIVIAL:
            return finding(
                "undetermined", f"Guessing already scores {self.floor:.0%}, so the task is not hard."
            )
        size, ends = (
            size_interval(self.logs),
            np.exp(np.log(x[[0, -1]]) + 0.999 * _BEYOND * np.array([-1, 1])),
        )
        way = f"halfway from its floor of {self.floor:.0%} to 100%"
        if size.estimate > x[-1] or size.high > ends[1]:
            if size.low < x[0]:
                return finding("undetermined", f"Accuracy is too near {half:.0%} throughout, or too noisy.")
            low = min(size.low, float(x[-1]))
            if np.quantile(self._shares[1:, -1], 0.025) < 0 or self._shares[0, -1] < _LIFT:
                summary = f"Accuracy is still near its floor of {self.floor:.0%} at {format_size(x[-1])}."
                return finding("beyond_range", summary, low=low)
            summary = (
                f"Accuracy is {y[-1]:.0%} at {format_size(x[-1])}, and not surely past {half:.0%}, {way}."
            )
            advice = f"Add sizes above {format_size(x[-1])}."
            return finding("beyond_range", summary, low=low, advice=advice, acquisition=acquisition.extend(x))
        if size.estimate < x[0] or size.low < ends[0]:
            return finding(
                "below_range",
                f"Accuracy is already {y[0]:.0%} at {format_size(x[0])}, and {half:.0%} is {way}.",
                high=max(size.high, float(x[0])),
                advice="Add smaller sizes.",
                acquisition=acquisition.extend(x, down=True),
            )
        summary = f"Accuracy passes {half:.0%}, {way}, at {format_size(size.estimate, 2)}."
        gains = acquisition.bracket(x, size.estimate) | (acquisition.extend(x) if size.high > x[-1] else {})
        return finding("found", summary, *size, acquisition=gains)


def _smoother(logs: np.ndarray, bandwidth: float) -> np.ndarray:
    """Local linear regression with a Gaussian kernel, as a matrix."""
    offsets = logs - logs[:, None]
    weights = np.exp(-((offsets / bandwidth) ** 2) / 2)
    first, second = (np.sum(weights * offsets**power, 1, keepdims=True) for power in (1, 2))
    weights *= second + 1e-12 - first * offsets
    return weights / weights.sum(1, keepdims=True)
