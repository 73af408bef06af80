"""Whether a curve surges, and where."""

from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit

from scaling.laws.curve import Curve, Interval
from scaling.laws.finding import Details, Finding, Verdict
from scaling.laws.thresholds import acquisition
from scaling.laws.thresholds.monotonicity import find_decline
from scaling.laws.thresholds.posterior import DRAWS, Evidence, Posterior
from scaling.laws.thresholds.shapes import SMOOTH, SURGE, surge_parts
from scaling.parsing.sizes import format_size

MIN_SIZES = 6
_FOUND, _NONE = 0.65, 0.55  # probabilities of a surge
_MISFIT = np.array([0.003, 0.008, 0.02])  # shares of the curve's range
_FLAT = 0.02  # a surge of less than two points is no ability
_STEEPER = 2  # a surge is this many times as steep as the curve's start, or it was not seen to begin
_UNSEEN = 0.97  # a share of the surge
_UNDER_WAY = 0.1  # a surge that has not ended counts once it has gained this much
_MASTERED = 0.9


def find_emergence(curve: Curve, chance: float | None = None) -> Finding:
    """Weigh smooth curves in log size against those with a surge. The estimate is the surge's midpoint.

    `details["shape"]` reads the curve in a word: surges, smooth, flat, declines, non-monotone or unclear.
    """
    x, y = curve.x, curve.y
    if reason := curve.too_short(MIN_SIZES, "A surge"):
        return Finding("undetermined", reason, details={"shape": "unclear"}, acquisition=acquisition.fill(x))
    evidence = Evidence(curve, np.outer(_MISFIT, np.full(len(x), np.ptp(y))))
    smooth, surge = evidence.weigh(SMOOTH), evidence.weigh(SURGE)
    step, share = surge_parts(surge.cube)
    gained = (surge.scale * share)[:, 0]
    height = gained / step(np.ones(1))[:, 0]
    # No accuracy exceeds 1, which bounds a surge that has not ended.
    room = 1.02 - surge(x[-1:])[:, 0].clip(max=1)
    slopes = np.diff(surge(x)) / np.diff(np.log(x))
    seen = (gained >= _FLAT) & (slopes.max(1) >= _STEEPER * slopes[:, 0])
    possible = seen & (height - gained <= room)
    surging = expit(surge.weight - smooth.weight)
    probability = float(surging * possible.mean() / max(1 - surging * np.mean(seen & ~possible), 1e-12))
    span = f"from {format_size(x[0])} to {format_size(x[-1])}"
    details: Details = {"probability": probability, "fit": (surge if surging > 0.5 else smooth).line()}

    def finding(verdict: Verdict, shape: str, reason: str, **more: Any) -> Finding:
        return Finding(verdict, reason, details={"shape": shape, **details}, **more)

    unclear = partial(finding, "undetermined", "unclear")
    if decline := find_decline(max(smooth, surge, key=lambda posterior: posterior.weight), _FLAT):
        del details["fit"], details["probability"]
        if decline.shape == "declines":
            return finding("none", decline.shape, decline.reason)
        i = int(np.diff(y).argmax())
        jump = f"{100 * (y[i + 1] - y[i]):.1f} points from {format_size(x[i])} to {format_size(x[i + 1])}"
        return finding("undetermined", decline.shape, f"{decline.reason} Its steepest gain is {jump}.")
    if y[0] > _MASTERED and probability < _FOUND:
        reason = (
            f"Accuracy is already {y[0]:.0%} at {format_size(x[0])}, the smallest size. Add smaller sizes."
        )
        return unclear(reason, high=float(x[0]), acquisition=acquisition.extend(x, down=True))

    more, upward = f"Add sizes above {format_size(x[-1])}.", acquisition.extend(x)
    if probability >= _FOUND:
        middles, middle = _middle(surge, possible)
        onsets = evidence.size(step.onset()[possible, 0])
        onset = Interval.around(np.median(onsets), onsets)
        ended = bool(np.mean(step.end()[possible] <= 1) > 0.5)
        if not ended:  # it could end at the very next size
            line = surge.line()
            half = np.interp((line["y"][0] + line["y"][-1]) / 2, line["y"], line["x"])
            middle = middle._replace(low=min(middle.low, float(half)))
        if not ended and np.median(gained[possible]) < _UNDER_WAY:
            reason = (
                f"Accuracy starts to rise near {format_size(onset.estimate, 2)}, but has gained too little "
            )
            reason += f"to call it a surge. {more}"
            return unclear(reason, low=middle.low, acquisition=acquisition.extend(x))
        details |= {"onset": onset.to_json(), "height": float(np.median(height[possible])), "ended": ended}
        reason = (
            f"Accuracy surges around {format_size(middle.estimate, 2)}, beginning near "
            f"{format_size(onset.estimate, 2)}; smooth curves fit clearly worse."
        )
        reason += "" if ended else f" The surge has not ended, so its midpoint may be later. {more}"
        sizes = acquisition.candidates(x)
        gains = acquisition.variance_explained(
            sizes, surge(sizes)[possible], surge.noise[possible], np.log(middles)
        )
        return finding(
            "found",
            "surges",
            reason,
            **middle.to_json(),
            acquisition=gains if ended else upward,
        )

    fitted = smooth(x[[0, -1]])
    rise = fitted[:, 1] - fitted[:, 0]
    if probability > _NONE or np.quantile(smooth.noise, 0.1) > max(np.median(rise) / 4, _FLAT):
        reason = (
            f"The points {span} allow both a surge and a smooth curve. Add seeds, or sizes between these."
        )
        return unclear(reason, acquisition=_deciding(smooth, surge, probability))
    if surging * np.mean((step.end()[:, 0] > 1) & (gained > _FLAT / 10)) > _FOUND:
        reason = f"Accuracy is low {span} but steepening, so a surge may lie ahead. {more}"
        return unclear(reason, acquisition=upward)
    if chance is not None and np.median(fitted[:, 1]) < chance + _FLAT:
        return finding("none", "flat", f"Accuracy stays at or below chance, {chance:.1%}, {span}.")
    if np.quantile(rise, 0.25) < 1.5 * _FLAT:
        return finding("none", "flat", f"Accuracy stays near {np.mean(y):.1%} {span}.")
    return finding("none", "smooth", f"A smooth curve fits accuracy {span}, with no surge.")


def _middle(surge: Posterior, possible: np.ndarray) -> tuple[np.ndarray, Interval]:
    """The surge's midpoint in each possible curve, and its interval.

    Between two measured sizes nothing holds the curve to a family's shape. So the more of the surge lies
    in one gap, the more of that gap the interval takes in.
    """
    evidence, step = surge.evidence, surge_parts(surge.cube)[0]
    positions, middles = evidence.position(evidence.curve.x), step.middle[possible, 0]
    jumps = np.median(np.diff(step(positions)[possible]), 0)
    before, after = positions[jumps.argmax() :][:2]
    blur = (after - before) * jumps.max() ** 3 / 4 * np.random.default_rng(0).standard_normal(len(middles))
    blurred = (middles + blur).clip(np.minimum(middles, before), np.maximum(middles, after))
    if jumps.max() > _UNSEEN:
        blurred = np.r_[blurred, np.resize([before, after], len(blurred) // 8)]
    estimate = evidence.size(np.median(middles)).item()
    return evidence.size(middles), Interval.around(estimate, evidence.size(blurred))


def _deciding(smooth: Posterior, surge: Posterior, probability: float) -> dict[float, float]:
    """The sizes that would best tell a surge from a smooth curve."""
    sizes = acquisition.candidates(smooth.evidence.curve.x)
    surges = np.arange(DRAWS) < np.clip(probability, 0.2, 0.8) * DRAWS
    accuracies = np.where(surges[:, None], surge(sizes), smooth(sizes))
    return acquisition.variance_explained(
        sizes, accuracies, np.where(surges, surge.noise, smooth.noise), surges.astype(float)
    )
