"""Whether a curve surges, and where."""

from typing import Any

import numpy as np
from scipy.special import expit

from scaling.laws.curve import Curve, Interval
from scaling.laws.finding import Finding
from scaling.laws.thresholds import acquisition
from scaling.laws.thresholds.monotonicity import find_decline
from scaling.laws.thresholds.posterior import DRAWS, Evidence, Posterior
from scaling.laws.thresholds.seed_shifts import with_seed_shifts
from scaling.laws.thresholds.shapes import SMOOTH, SURGE, surge_parts
from scaling.parsing.sizes import format_size

MIN_SIZES = 6
_FOUND, _NONE = 0.65, 0.55  # probabilities of a surge
_ENDED = 0.6  # the probability that it has ended, without which its midpoint is only bounded
_MISFIT = np.array([0.003, 0.008, 0.02])  # shares of the curve's range
_FLAT = 0.02  # a surge of less than two points is no ability
_STEEPER = 2  # a surge is this many times as steep as the curve's start, or it was not seen to begin
_UNSEEN = 0.97  # a share of the surge
_UNDER_WAY = 0.1  # a surge that has not ended counts once it has gained this much
_MASTERED = 0.9
_LATER_START = 4  # the factor by which the smallest size is raised, to see if a surge depends on it
_LARGE_RISE = 0.2


class _Rivals:
    """Smooth curves and curves with a surge, weighed on the same points."""

    def __init__(self, curve: Curve) -> None:
        self.curve, x = curve, curve.x
        evidence = Evidence(curve, np.outer(_MISFIT, np.full(len(x), np.ptp(curve.y))))
        self.smooth, self.surge = evidence.weigh(SMOOTH), evidence.weigh(SURGE)
        self.step, share = surge_parts(self.surge.cube)
        self.gained = (self.surge.scale * share)[:, 0]
        self.height = self.gained / self.step(np.ones(1))[:, 0]
        # No accuracy exceeds 1, which bounds a surge that has not ended.
        room = 1.02 - self.surge(x[-1:])[:, 0].clip(max=1)
        slopes = np.diff(self.surge(x)) / np.diff(np.log(x))
        seen = (self.gained >= _FLAT) & (slopes.max(1) >= _STEEPER * slopes[:, 0])
        self.possible = seen & (self.height - self.gained <= room)
        self.surging = expit(self.surge.weight - self.smooth.weight)
        impossible = self.surging * np.mean(seen & ~self.possible)
        self.probability = float(self.surging * self.possible.mean() / max(1 - impossible, 1e-12))


def find_emergence(curve: Curve, chance: float | None = None) -> Finding:
    """Weigh smooth curves in log size against those with a surge. The estimate is the surge's midpoint.

    `details["shape"]` reads the curve in a word: surges, smooth, flat, declines, non-monotone or unclear.
    """
    x, y = curve.x, curve.y
    if reason := curve.too_short(MIN_SIZES, "A surge"):
        return _unclear(reason, acquisition=acquisition.fill(x))
    rivals = _Rivals(curve)
    likelier = rivals.surge if rivals.surging > 0.5 else rivals.smooth
    if decline := find_decline(likelier, _FLAT):
        if decline.shape == "declines":
            return Finding("none", decline.reason).noting(shape=decline.shape)
        i = int(np.diff(y).argmax())
        jump = f"{100 * (y[i + 1] - y[i]):.1f} points from {format_size(x[i])} to {format_size(x[i + 1])}"
        return Finding("undetermined", decline.reason).noting(
            f"Its steepest gain is {jump}.", shape=decline.shape
        )
    finding = _surge(rivals) if rivals.probability >= _FOUND else _no_surge(rivals, chance)
    return finding.noting(probability=rivals.probability, fit=likelier.line())


def _unclear(summary: str, advice: str = "", **more: Any) -> Finding:
    return Finding("undetermined", summary, advice=advice, details={"shape": "unclear"}, **more)


def _surge(rivals: _Rivals) -> Finding:
    surge, possible, x = rivals.surge, rivals.possible, rivals.curve.x
    middles, middle = _middle(surge, possible)
    onsets = surge.evidence.size(rivals.step.onset()[possible, 0])
    onset = Interval.around(np.median(onsets), onsets)
    begins = f"near {format_size(onset.estimate, 2)}"
    if np.mean(rivals.step.end()[possible] <= 1) < _ENDED:
        line = surge.line()  # it could end at the very next size
        low = min(middle.low, float(np.interp((line["y"][0] + line["y"][-1]) / 2, line["y"], line["x"])))
        advice, upward = f"Add sizes above {format_size(x[-1])}.", acquisition.extend(x)
        if np.median(rivals.gained[possible]) < _UNDER_WAY:
            summary = f"Accuracy starts to rise {begins}, but has gained too little to call it a surge."
            return _unclear(summary, advice, low=low, acquisition=upward)
        summary = (
            f"Accuracy steepens {begins} and has not levelled off, so a surge's midpoint is only bounded."
        )
        bound = Finding("beyond_range", summary, low=low, advice=advice, acquisition=upward)
        return bound.noting(shape="surges", onset=onset.to_json(), ended=False)

    sizes = acquisition.candidates(x)
    gains = acquisition.variance_explained(
        sizes, surge(sizes)[possible], surge.noise[possible], np.log(middles)
    )
    summary = f"Accuracy surges around {format_size(middle.estimate, 2)}, beginning {begins}; "
    finding = Finding(
        "found",
        summary + "smooth curves fit clearly worse.",
        *with_seed_shifts(middle, surge),
        acquisition=gains,
    )
    height = float(np.median(rivals.height[possible]))
    finding = finding.noting(shape="surges", onset=onset.to_json(), height=height, ended=True, depends_on=[])
    start = int(np.clip(np.sum(x < 0.99 * _LATER_START * x[0]), 1, len(x) - MIN_SIZES + 1))
    if _Rivals(rivals.curve[start:]).probability <= _NONE:
        sentence = f"This depends on the range: from {format_size(x[start])} on, the curve shows no surge."
        return finding.noting(sentence, depends_on=["range"])
    return finding


def _no_surge(rivals: _Rivals, chance: float | None) -> Finding:
    x, y, smooth = rivals.curve.x, rivals.curve.y, rivals.smooth
    span, fitted = f"from {format_size(x[0])} to {format_size(x[-1])}", smooth(x)
    rise = fitted[:, -1] - fitted[:, 0]
    if y[0] > _MASTERED:
        summary = f"Accuracy is already {y[0]:.0%} at {format_size(x[0])}, the smallest size."
        return _unclear(
            summary, "Add smaller sizes.", high=float(x[0]), acquisition=acquisition.extend(x, down=True)
        )
    if rivals.probability > _NONE or np.quantile(smooth.noise, 0.1) > max(np.median(rise) / 4, _FLAT):
        summary = f"The points {span} allow both a surge and a smooth curve."
        return _unclear(summary, "Add seeds, or sizes between these.", acquisition=_deciding(rivals))
    if chance is not None and max(np.median(fitted[:, -1]), y[-1]) < chance + _FLAT:
        return Finding("none", f"Accuracy stays at or below chance, {chance:.1%}, {span}.").noting(
            shape="flat"
        )
    if rivals.surging * np.mean((rivals.step.end()[:, 0] > 1) & (rivals.gained > _FLAT / 10)) > _FOUND:
        summary = f"Accuracy is low {span} but steepening, so a surge may lie ahead."
        return _unclear(summary, f"Add sizes above {format_size(x[-1])}.", acquisition=acquisition.extend(x))
    if np.quantile(rise, 0.25) < 1.5 * _FLAT:
        return Finding("none", f"Accuracy stays near {np.mean(y):.1%} {span}.").noting(shape="flat")
    finding = Finding("none", f"A smooth curve fits accuracy {span}, with no surge.")
    slopes = np.diff(np.median(fitted, 0)) / np.diff(np.log(x))
    if np.median(rise) > _LARGE_RISE and _STEEPER * max(slopes[0], slopes[-1]) > slopes.max():
        sentence = "This depends on the range: it holds only part of the rise, which may be a surge."
        return finding.noting(sentence, shape="smooth", depends_on=["range"])
    return finding.noting(shape="smooth", depends_on=[])


def _middle(surge: Posterior, possible: np.ndarray) -> tuple[np.ndarray, Interval]:
    """The surge's midpoint in each possible curve, and its interval.

    Between two measured sizes nothing holds the curve to a family's shape. So the more of the surge lies
    in one gap, the more of that gap the interval takes in.
    """
    evidence, step = surge.evidence, surge_parts(surge.cube)[0]
    positions, middles = evidence.position(evidence.curve.x), step.middle[possible, 0]
    jumps = np.median(np.diff(step(positions)[possible]), 0)
    before, after = positions[jumps.argmax() :][:2]
    blur = (after - before) * jumps.max() ** 3 / 5 * np.random.default_rng(0).standard_normal(len(middles))
    blurred = (middles + blur).clip(np.minimum(middles, before), np.maximum(middles, after))
    if jumps.max() > _UNSEEN:
        blurred = np.r_[blurred, np.resize([before, after], len(blurred) // 8)]
    estimate = evidence.size(np.median(middles)).item()
    return evidence.size(middles), Interval.around(estimate, evidence.size(blurred))


def _deciding(rivals: _Rivals) -> dict[float, float]:
    """The sizes that would best tell a surge from a smooth curve."""
    smooth, surge, sizes = rivals.smooth, rivals.surge, acquisition.candidates(rivals.curve.x)
    surges = np.arange(DRAWS) < np.clip(rivals.probability, 0.2, 0.8) * DRAWS
    accuracies = np.where(surges[:, None], surge(sizes), smooth(sizes))
    return acquisition.variance_explained(
        sizes, accuracies, np.where(surges, surge.noise, smooth.noise), surges.astype(float)
    )
