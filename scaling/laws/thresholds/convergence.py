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
from scaling.laws.thresholds.seed_shifts import with_seed_shifts
from scaling.laws.thresholds.shapes import approaches
from scaling.parsing.sizes import format_size

MIN_SIZES = 4
_MOST_TOLERANCE = 0.01
_SHARE_OF_GAIN = 0.05
_CONFIRMING_SPAN = 4  # sizes that lie closer together than this factor look level on any curve
_HORIZON = 100  # the plateau is the accuracy expected at this many times the largest size
_MISFIT = np.array([0.005, 0.03, 0.15])  # shares of a point's gap to the top: the climb is less regular
_NOISIEST = 0.6  # the standard error of the plateau, in tolerances
_LEAP = 10  # tolerances gained from one size to the next, by which the curve's shape between is unseen
_STILL_TO_COME = 0.6  # in tolerances, from the largest size to the horizon
_CREEP_FROM = 3  # times the size that is found, past which little of the climb is left
_SAG = 1.1  # in tolerances
_ABOVE_NOISE = 2  # standard deviations of a point, by which accuracy must beat guessing
_BARELY = 0.03  # a smaller gain on guessing, in runs that were not repeated, earns no advice to go larger
_SURE, _UNLIKELY = 0.7, 0.35  # probabilities that the plateau is confirmed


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

    def creeps(self, start: float, tolerance: float) -> bool:
        """Whether the points from `start` on surely rise, along a line that would leave the plateau."""
        x, y = self.curve.x, self.curve.y
        if np.sum(tail := x >= start) < 3:
            return False
        logs = np.log(x[tail]) - np.log(x[tail]).mean()
        slope, noise = logs @ y[tail] / (logs @ logs), np.median(self.posterior.noises[:, tail[:-1]])
        return bool(slope * np.log(_HORIZON) > tolerance / 2 and slope > 1.5 * noise / np.linalg.norm(logs))

    def level(self, tolerance: float) -> Bool[np.ndarray, "draws"]:
        """Whether larger sizes confirm each curve's plateau, and little of its rise lies beyond them."""
        x = self.curve.x
        confirmed = self.reach(tolerance) <= min(x[-2], x[-1] / _CONFIRMING_SPAN)
        return confirmed & (self.values[:, -1] - self.end <= _STILL_TO_COME * tolerance)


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

    if decline := find_decline(approach.posterior, max(tolerance, 0.005)):
        return finding("undetermined", f"{decline.reason} So there is no plateau.")
    # The lowest of several noisy points lies below their level, so an unknown baseline needs more margin.
    margin = np.median(approach.posterior.noise) * (_ABOVE_NOISE if baseline else 2 * _ABOVE_NOISE)
    if plateau.low <= guessing or gain < max(margin, 1e-3):
        return _no_better(guessing, baseline).noting(**details)

    reach, level = approach.reach(tolerance), approach.level(tolerance)
    probability = float(level.mean())
    # A size that is found is a confirmed one, so the curves that go on rising are set aside.
    within = reach[level] if probability >= _SURE else reach
    size = Interval.around(np.median(within), within)
    size = with_seed_shifts(size, approach.posterior) if probability >= _SURE else size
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
        in_bits = float(_Approach(like_accuracy).level(tolerance).mean())
        probability = details["probability"] = min(probability, in_bits)
    if probability < _UNLIKELY:
        if gain < _BARELY and not accuracy.repeated:
            return _no_better(guessing, baseline).noting(plateau=plateau.to_json())
        larger = details["sizes_to_try"] = [float(x[-1] * 4), float(x[-1] * 16)]
        what = "Accuracy has" if unsettled else "Accuracy looks level, but the loss has"
        return finding(
            "beyond_range",
            f"{what} not levelled off by the largest size, {format_size(x[-1])}.",
            low=float(np.clip(size.low, x[0], x[-1])),
            advice=f"Add sizes such as {format_size(larger[0], 2)} and {format_size(larger[1], 2)}.",
            acquisition=acquisition.extend(x),
        )
    if capped is not None and capped[x >= size.estimate].any():
        summary = "Accuracy looks level, but runs on that plateau were stopped by the step limit."
        return finding("undetermined", summary, advice="Raise horizon_scale.")
    # In much noise any curve looks level, and the probability would come from the prior alone.
    confirming = int(np.sum(x > size.estimate)) or 1
    noise = np.median(approach.posterior.noises[:, -max(confirming // 2, 1) :]) / np.sqrt(confirming)
    if probability < _SURE or noise > _NOISIEST * tolerance:
        return finding(
            "undetermined",
            f"Accuracy may be level from about {format_size(min(size.estimate, x[-1]), 2)}, but the "
            f"points are too few or too noisy for a tolerance of {100 * tolerance:.2f} points.",
            low=size.low if size.low > x[0] else None,
            advice="Add seeds or larger sizes.",
            acquisition=gains,
        )
    if approach.creeps(_CREEP_FROM * size.estimate, tolerance):
        summary = (
            f"Accuracy nearly levels off from {format_size(size.estimate, 2)}, but goes on rising slowly."
        )
        low, advice = size.low if size.low > x[0] else None, "Add larger sizes."
        return finding("undetermined", summary, low=low, advice=advice, acquisition=acquisition.extend(x))
    if (sag := _sag(y)) > _SAG * tolerance:
        summary = f"Accuracy ends {100 * sag:.1f} points below its peak, so it may be falling and not level."
        return finding("undetermined", summary, advice="Add seeds.", acquisition=gains)
    near = f"within {100 * tolerance:.2f} points of the plateau of {plateau.estimate:.1%}"
    if size.estimate <= x[0]:
        return finding(
            "below_range",
            f"The smallest size, {format_size(x[0])}, is already {near}.",
            high=max(size.high, float(x[0])),
            advice="Add smaller sizes.",
            acquisition=acquisition.extend(x, down=True),
        )
    summary = (
        f"From {format_size(size.estimate, 2)}, accuracy is {near}. {confirming} larger sizes confirm it."
    )
    return finding("found", summary, *size, acquisition=gains)


def _no_better(guessing: float, baseline: Baseline | None) -> Finding:
    if baseline:
        return Finding("undetermined", f"No size is clearly better than guessing, at {guessing:.1%}.")
    summary = f"No size is clearly better than {guessing:.1%}, which may be chance."
    return Finding("undetermined", summary, advice="Give the chance level.")


def _sag(y: np.ndarray) -> float:
    """How far the last point lies below the best two neighbours: one alone would peak by chance."""
    return float(np.max(y[:-2] + y[1:-1]) / 2 - y[-1])
