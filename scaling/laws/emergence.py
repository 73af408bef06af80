"""Whether a curve surges, and where."""

from typing import Any

import numpy as np
from scipy.special import expit

from scaling.laws import leads
from scaling.laws.curve import Curve, Interval
from scaling.laws.falls import find_fall
from scaling.laws.finding import Finding, Verdict
from scaling.laws.posterior import DRAWS, Evidence, Posterior
from scaling.laws.shapes import SMOOTH, SURGE, surge_parts
from scaling.sizes import format_size

MIN_SIZES = 6
_FOUND, _NONE = 0.7, 0.55  # probabilities of a surge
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
    if len(x) < MIN_SIZES:
        reason = f"A surge needs at least {MIN_SIZES} sizes, and there are {len(x)}."
        return Finding("undetermined", reason, details={"shape": "unclear"}, leads=leads.fill(x))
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
    details: dict[str, Any] = {"probability": probability, "fit": (surge if surging > 0.5 else smooth).line()}

    def finding(verdict: Verdict, shape: str, reason: str, **more: Any) -> Finding:
        return Finding(verdict, reason, details={"shape": shape, **details}, **more)

    if fall := find_fall(max(smooth, surge, key=lambda posterior: posterior.weight), _FLAT):
        del details["fit"], details["probability"]
        if fall.shape == "declines":
            return finding("none", fall.shape, fall.words)
        i = int(np.diff(y).argmax())
        jump = f"{100 * (y[i + 1] - y[i]):.1f} points from {format_size(x[i])} to {format_size(x[i + 1])}"
        return finding("undetermined", fall.shape, f"{fall.words} Its steepest gain is {jump}.")
    if y[0] > _MASTERED and probability < _FOUND:
        reason = (
            f"Accuracy is already {y[0]:.0%} at {format_size(x[0])}, the smallest size. Add smaller sizes."
        )
        return finding("undetermined", "unclear", reason, high=float(x[0]), leads=leads.extend(x, down=True))

    more = f"Add sizes above {format_size(x[-1])}."
    if probability >= _FOUND:
        middles, onsets = (evidence.size(place[possible, 0]) for place in (step.middle, step.onset()))
        middle, onset = (Interval.around(np.median(sizes), sizes) for sizes in (middles, onsets))
        jumps = np.median(np.diff(step(evidence.place(x))[possible]), 0)
        if jumps.max() > _UNSEEN:  # it could lie anywhere between two measured sizes
            before, after = x[jumps.argmax() :][:2].tolist()
            middle = Interval(middle.estimate, min(middle.low, before), max(middle.high, after))
        ended = bool(np.mean(step.end()[possible] <= 1) > 0.5)
        if not ended and np.median(gained[possible]) < _UNDER_WAY:
            reason = f"Accuracy lifts off near {format_size(onset.estimate, 2)}, but has gained too little "
            reason += f"to call it a surge. {more}"
            return finding("undetermined", "unclear", reason, low=middle.low, leads=leads.extend(x))
        details |= {"onset": onset._asdict(), "height": float(np.median(height[possible])), "ended": ended}
        reason = (
            f"Accuracy surges around {format_size(middle.estimate, 2)}, beginning near "
            f"{format_size(onset.estimate, 2)}; smooth curves fit clearly worse."
        )
        reason += "" if ended else f" The surge has not ended, so its midpoint may be later. {more}"
        sizes = leads.candidates(x)
        worth = leads.worth(sizes, surge(sizes)[possible], surge.noise[possible], np.log(middles))
        return finding(
            "found", "surges", reason, **middle._asdict(), leads=worth if ended else leads.extend(x)
        )

    fitted = smooth(x[[0, -1]])
    rise = fitted[:, 1] - fitted[:, 0]
    if probability > _NONE or np.quantile(smooth.noise, 0.1) > max(np.median(rise) / 4, _FLAT):
        reason = (
            f"The points {span} allow both a surge and a smooth curve. Add seeds, or sizes between these."
        )
        return finding("undetermined", "unclear", reason, leads=_deciding(smooth, surge, probability))
    if surging * np.mean((step.end()[:, 0] > 1) & (gained > _FLAT / 10)) > _FOUND:
        reason = f"Accuracy is low {span} but steepening, so a surge may lie ahead. {more}"
        return finding("undetermined", "unclear", reason, leads=leads.extend(x))
    if chance is not None and np.median(fitted[:, 1]) < chance + _FLAT:
        return finding("none", "flat", f"Accuracy stays at or below chance, {chance:.1%}, {span}.")
    if np.quantile(rise, 0.25) < 1.5 * _FLAT:
        return finding("none", "flat", f"Accuracy stays near {np.mean(y):.1%} {span}.")
    return finding("none", "smooth", f"A smooth curve explains accuracy {span}; no surge stands out.")


def _deciding(smooth: Posterior, surge: Posterior, probability: float) -> dict[float, float]:
    """Leads for telling the two apart."""
    sizes = leads.candidates(smooth.evidence.curve.x)
    surges = np.arange(DRAWS) < np.clip(probability, 0.2, 0.8) * DRAWS
    accuracies = np.where(surges[:, None], surge(sizes), smooth(sizes))
    return leads.worth(sizes, accuracies, np.where(surges, surge.noise, smooth.noise), surges.astype(float))
