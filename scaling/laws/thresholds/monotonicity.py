"""Whether a curve goes down by more than its noise."""

from typing import Literal, NamedTuple

import numpy as np

from scaling.laws.thresholds.posterior import Evidence, Posterior
from scaling.laws.thresholds.shapes import FALL
from scaling.parsing.sizes import format_size

_BAYES_FACTOR = 30
_WIDTHS = 1.25  # of a drop's 95% interval: about five standard errors, since it is the largest of many
_MISFIT = np.array([0.005, 0.02, 0.05])  # shares of the curve's range


class Decline(NamedTuple):
    shape: Literal["declines", "non-monotone"]
    reason: str


def find_decline(rising: Posterior, least: float) -> Decline | None:
    """A fall of at least `least`, that repeated runs confirm or that no rising curve can explain."""
    curve = rising.evidence.curve
    x, y = curve.x, curve.y
    drops = np.maximum.accumulate(y) - y
    if drops.max() < least:
        return None
    bottom = int(drops.argmax())
    top = int(y[:bottom].argmax())
    falling = Evidence(curve, np.outer(_MISFIT, np.full(len(x), np.ptp(y)))).weigh(FALL)
    fitted = np.median(falling(x), 0)
    fall = np.max(np.maximum.accumulate(fitted) - fitted)
    rise = np.max(fitted - np.minimum.accumulate(fitted))
    width = np.ptp(np.quantile(curve.replicates[:, top] - curve.replicates[:, bottom], [0.025, 0.975]))
    confirmed = curve.repeated and drops.max() > _WIDTHS * width
    if not confirmed and (falling.weight - rising.weight < np.log(_BAYES_FACTOR) or fall < least):
        return None
    words = f"falls by {100 * drops.max():.1f} points from {format_size(x[top])} to {format_size(x[bottom])}"
    if rise < max(least, fall / 5):
        return Decline("declines", f"Accuracy declines with size: it {words}.")
    return Decline("non-monotone", f"Accuracy is not monotone: it {words}.")
