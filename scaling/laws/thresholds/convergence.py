"""The smallest model at which accuracy converges."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy.optimize import isotonic_regression

from scaling.errors import InputError
from scaling.laws.curve import Curve, Interval
from scaling.laws.finding import Details, Finding
from scaling.laws.thresholds import acquisition
from scaling.laws.thresholds.monotonicity import find_decline
from scaling.laws.thresholds.posterior import Evidence, Posterior
from scaling.laws.thresholds.shapes import approaches
from scaling.parsing.sizes import format_size

MIN_SIZES = 4
_MOST_TOLERANCE = 0.01
_SHARE_OF_GAIN = 0.05
_CONFIRMING_SPAN = 4  # sizes that lie closer together than this factor look level on any curve
_HORIZON = 100  # the plateau is the accuracy expected at this many times the largest size
_MISFIT = np.array([0.005, 0.03, 0.15])  # shares of a point's gap to the top: the climb is less regular
_NOISIEST = 0.5  # the standard error of the plateau, in tolerances
_LEAP = 10  # tolerances gained from one size to the next, by which the curve's shape between is unseen
_SURE, _UNLIKELY = 0.85, 0.35  # probabilities that the plateau is confirmed


class Baseline(NamedTuple):
    """What guessing scores: the most frequent symbol, or chance."""

    accuracy: float
    bits: float | None = None


@dataclass(frozen=True)
class _Approach:
    """The ways in which a curve may be nearing its plateau."""

    curve: Curve

    @cached_property
    def posterior(self) -> Posterior:
        x, rising = self.curve.x, isotonic_regression(self.curve.y).x
        evidence = Evidence(self.curve, np.outer(_MISFIT, rising[-1] - rising))
        return evidence.weigh(approaches(np.log(x[-1] / x[0])))

    @cached_property
    def sizes(self) -> Float[np.ndarray, "sizes"]:
        return np.geomspace(self.curve.x[0] / 1.001, _HORIZON * self.curve.x[-1], 160)

    @cached_property
    def values(self) -> Float[np.ndarray, "draws sizes"]:
        return self.posterior(self.sizes).clip(max=max(1, self.curve.y.max()))

    @cached_property
    def end(self) -> Float[np.ndarray, "draws"]:
        return self.posterior(self.curve.x[-1:])[:, 0]

    def reach(self, tolerance: float) -> Float[np.ndarray, "draws"]:
        """The size from which each curve is within `tolerance` of its plateau."""
        gaps, draws = self.values[:, -1:] - self.values, np.arange(len(self.values))
        first = np.argmax(gaps <= tolerance, 1)
        before = np.maximum(first - 1, 0)
        share = (gaps[draws, before] - tolerance) / (gaps[draws, before] - gaps[draws, first]).clip(1e-15)
        return self.sizes[before] * (self.sizes[first] / self.sizes[before]) ** share.clip(0, 1)


def find_convergence(
    accuracy: Curve,
    baseline: Baseline | None = None,
    *,
    bits: Curve | None = None,
    capped: Bool[np.ndarray, "points"] | None = None,
    tolerance: float | None = None,
) -> Finding:
    """The size at which accuracy comes within a tolerance of its plateau, confirmed by two larger sizes.

    By default the tolerance is the lesser of 1 point and 5% of the gain over the baseline. An unknown
    baseline is taken as high as it could be: the lowest accuracy, or a half. Where `bits` are known they
    must level off too, within the same share of their gain. No plateau rests on `capped` points.
    """
    x, y = accuracy.x, accuracy.y
    if tolerance is not None and not 0 < tolerance < 0.1:
        raise InputError(f"A tolerance lies between 0 and 0.1, like 0.01 for one point. It is {tolerance:g}.")
    if reason := accuracy.too_short(MIN_SIZES, "A plateau"):
        return Finding("undetermined", reason, acquisition=acquisition.fill(x))
    approach = _Approach(accuracy)
    guessing = baseline.accuracy if baseline else min(float(y.min()), 0.5)
    # The curves pool the last points, but only the replicates know the error that all points share.
    end = approach.end + np.resize(accuracy.replicates[:, -1] - y[-1], len(approach.end)) * accuracy.repeated
    plateau = Interval.around(np.median(approach.end), end.clip(0, 1))
    gain = plateau.estimate - guessing
    tolerance = tolerance or min(_MOST_TOLERANCE, _SHARE_OF_GAIN * gain)
    details: Details = {"plateau": plateau.to_json()}
    finding = partial(Finding, details=details)

    if decline := find_decline(approach.posterior, max(2 * tolerance, 0.005)):
        return finding(
            "undetermined", f"{decline.reason} So there is no plateau; large models may need more data."
        )
    if plateau.low <= guessing or gain < 1e-3:
        if baseline:
            return finding("undetermined", f"No size is clearly better than guessing, at {guessing:.1%}.")
        reason = f"No size is clearly better than {guessing:.1%}, which may be chance. Give the chance level."
        return finding("undetermined", reason)

    reach = approach.reach(tolerance)
    confirming = min(x[-2], x[-1] / _CONFIRMING_SPAN)
    probability = float(np.mean(reach <= confirming))
    # A size that is found lies within the ladder, so the curves that say otherwise are set aside.
    within = reach[reach <= x[-1]] if probability >= _SURE else reach
    size = Interval.around(np.median(within), within)
    if (leap := np.flatnonzero((y[:-1] < y[-1] - _LEAP * tolerance) & (y[1:] > y[-1] - tolerance / 2))).size:
        # It could land anywhere up to the size after the leap.
        size = size._replace(high=max(size.high, float(x[leap[-1] + 1])))
    details |= {
        "tolerance": tolerance,
        "probability": probability,
        "within_tolerance": size.to_json(),
        "at_half_tolerance": float(np.median(approach.reach(tolerance / 2))),
        "at_double_tolerance": float(np.median(approach.reach(tolerance * 2))),
        "fit": approach.posterior.line(),
    }
    sizes = acquisition.candidates(x)
    gains = acquisition.variance_explained(
        sizes, approach.posterior(sizes), approach.posterior.noise, np.log(reach)
    )

    unsettled = probability < _UNLIKELY
    if bits is not None and not unsettled:
        bits_gain = ((baseline and baseline.bits) or bits.y.max()) - bits.y.min()
        # Bits become a curve that rises by as much as accuracy does, so the same tolerance applies.
        like_accuracy = bits.map(
            lambda b: plateau.estimate + (bits.y.min() - b) * gain / max(bits_gain, 1e-9)
        )
        in_bits = float(np.mean(_Approach(like_accuracy).reach(tolerance) <= confirming))
        probability = details["probability"] = min(probability, in_bits)
    if probability < _UNLIKELY:
        larger = details["sizes_to_try"] = [float(x[-1] * 4), float(x[-1] * 16)]
        what = "Accuracy has" if unsettled else "Accuracy looks level, but the loss has"
        reason = (
            f"{what} not levelled off by the largest size, {format_size(x[-1])}. "
            f"Add sizes such as {format_size(larger[0], 2)} and {format_size(larger[1], 2)}."
        )
        low = float(np.clip(size.low, x[0], x[-1]))
        return finding("beyond_range", reason, low=low, acquisition=acquisition.extend(x))
    if capped is not None and capped[x >= size.estimate].any():
        return finding(
            "undetermined",
            "Accuracy looks level, but runs on that plateau were stopped by the step limit while still "
            "improving. Raise horizon_scale.",
        )
    # In much noise any curve looks level, and the probability would come from the prior alone.
    level = int(np.sum(x > size.estimate)) or 1
    noise = np.median(approach.posterior.noises[:, -max(level - 1, 1) :]) / np.sqrt(level)
    if probability < _SURE or noise > _NOISIEST * tolerance:
        reason = (
            f"Accuracy may be level from about {format_size(min(size.estimate, x[-1]), 2)}, but the "
            f"points are too few or too noisy for a tolerance of {100 * tolerance:.2f} points. "
            "Add seeds or larger sizes."
        )
        return finding("undetermined", reason, low=size.low if size.low > x[0] else None, acquisition=gains)
    near = f"within {100 * tolerance:.2f} points of the plateau of {plateau.estimate:.1%}"
    if size.estimate <= x[0]:
        reason = f"The smallest size, {format_size(x[0])}, is already {near}. Add smaller sizes."
        high = max(size.high, float(x[0]))
        return finding("below_range", reason, high=high, acquisition=acquisition.extend(x, down=True))
    reason = f"From {format_size(size.estimate, 2)}, accuracy is {near}. "
    reason += f"{np.count_nonzero(x > size.estimate)} larger sizes confirm it."
    return finding("found", reason, *size, acquisition=gains)


def moves(finding: Finding, with_less: Finding) -> bool | None:
    """Whether the answer differs with less data or context. None if either has no plateau to compare.

    It does if the size that reaches the plateau differs by more than twofold and leaves the other's
    interval, or if the plateau itself is lower by more than the tolerance.
    """
    if "tolerance" not in finding.details or "plateau" not in with_less.details:
        return None
    if "tolerance" not in with_less.details:  # with less, nothing is learnt at all
        return True
    size, other = (Interval(**one.details["within_tolerance"]) for one in (finding, with_less))
    size_moves = (
        abs(np.log2(size.estimate / other.estimate)) > 1 and not size.low <= other.estimate <= size.high
    )
    drop = finding.details["plateau"]["estimate"] - with_less.details["plateau"]["estimate"]
    return bool(size_moves or drop > finding.details["tolerance"])
