"""Whether a curve surges, and where."""

from typing import Any

import numpy as np
from jaxtyping import Float
from scipy.special import expit

from scaling.laws.curve import Curve, Interval
from scaling.laws.family import Family
from scaling.laws.finding import Finding
from scaling.sizes import format_size

MIN_SIZES = 6  # a surge has five parameters
_SIGNIFICANCE = 0.02
_MISFIT = 0.015  # no smooth form is exact: allow each point this share of the curve's range
_FLAT = 0.02  # a rise of less than two points is no ability
_MASTERED = 0.9
_REACH = 2.0  # a logistic does 76% of its rise within this many widths of its midpoint


def find_emergence(curve: Curve) -> Finding:
    """Compare a smooth curve in log size with a line plus a logistic surge.

    The smooth curve is a parabola or an exponential, whichever fits better. The surge is `found` if it
    fits better than noise around the smooth curve would let it, makes up a third or more of the rise,
    and both begins and ends within the measured sizes. The estimate is its midpoint.
    """
    x, y = curve.x, curve.y
    if len(x) < MIN_SIZES:
        return Finding("undetermined", f"A surge needs at least {MIN_SIZES} sizes, and there are {len(x)}.")
    span = f"from {format_size(x[0])} to {format_size(x[-1])}"
    if y[0] > _MASTERED:
        reason = (
            f"Accuracy is already {y[0]:.0%} at {format_size(x[0])}, the smallest size. Add smaller sizes."
        )
        return Finding("undetermined", reason, high=float(x[0]))
    u = np.log(x / x[0]) / np.log(x[-1] / x[0])
    flat = max(np.quantile(_rise(curve.replicates), 0.9), _rise(y)) < _FLAT
    if flat and not _steepening(u, curve.replicates, 0.01):
        return Finding("none", f"Accuracy rises by less than {100 * _FLAT:.0f} points {span}.")

    midpoints, widths = (
        grid.ravel() for grid in np.meshgrid(np.linspace(0, 1, 61), np.geomspace(0.15 / len(u), 0.2, 10))
    )
    smooth, surge = Family(_smooth_bases(u)), Family(_surge_bases(u, midpoints, widths), rising=True)
    [form], [smooth_fit], [smooth_squares] = smooth.fit(y[None])
    [best], [surge_fit], [surge_squares] = surge.fit(y[None])

    # Scatter that the replicates do not explain, and that no fit removes, is noise too.
    errors = curve.replicates - y
    known = np.median(np.var(errors, 1))
    unexplained = max(min(surge_squares / (len(x) - 5), smooth_squares / (len(x) - 4)) - known, 0)
    extra = np.sqrt(unexplained + (_MISFIT * np.ptp(y)) ** 2)
    errors = errors + extra * np.random.default_rng(0).standard_normal(errors.shape)

    without_surge = smooth.bases[form] @ smooth_fit + errors
    by_chance = smooth.fit(without_surge)[2] - surge.fit(without_surge)[2]
    p_value = float(np.mean(by_chance >= smooth_squares - surge_squares))

    def size(place: Any) -> Any:
        return x[0] * (x[-1] / x[0]) ** place

    dense = np.linspace(0, 1, 60)
    details = {"p_value": p_value, "fit": _line(size(dense), _smooth_bases(dense)[form] @ smooth_fit)}
    more = f"Add sizes above {format_size(x[-1])}."
    begins, ends = midpoints[best] + np.array([-_REACH, _REACH]) * widths[best]
    large = min(surge_fit[-1], y[-1] - y[0]) >= max(np.ptp(y) / 3, _FLAT)
    slows_from_the_start = begins < 0 and midpoints[best] <= u[1]
    if p_value <= _SIGNIFICANCE and large and not slows_from_the_start:
        if ends > 1:
            reason = f"A surge begins near {format_size(size(begins), 2)} and has not ended. {more}"
            return Finding("undetermined", reason, low=float(size(begins)), details=details)
        if begins < 0:
            reason = (
                f"Accuracy is already surging at {format_size(x[0])}, the smallest size. Add smaller sizes."
            )
            return Finding("undetermined", reason, high=float(size(ends)), details=details)
        refits = surge.fit(y + errors)[0]
        midpoint = Interval.around(size(midpoints[best]), size(midpoints[refits]))
        if not np.any((u > begins) & (u < ends)):  # it could be anywhere between two measured sizes
            low, high = float(x[u <= begins][-1]), float(x[u >= ends][0])
            midpoint = Interval(midpoint.estimate, min(midpoint.low, low), max(midpoint.high, high))
        onset = Interval.around(size(begins), size(midpoints[refits] - _REACH * widths[refits]))
        details |= {
            "onset": onset._asdict(),
            "height": float(surge_fit[-1]),
            "fit": _line(size(dense), _surge_bases(dense, midpoints, widths)[best] @ surge_fit),
        }
        reason = (
            f"Accuracy surges around {format_size(midpoint.estimate, 2)}, beginning near "
            f"{format_size(onset.estimate, 2)}; a smooth curve fits clearly worse."
        )
        return Finding("found", reason, **midpoint._asdict(), details=details)

    if _steepening(u, y + errors, 0.1):
        reason = f"The rise is smooth {span} but still steepening, so a surge may lie ahead. {more}"
        return Finding("undetermined", reason, details=details)
    if np.sqrt(np.median(np.var(errors, 1))) > np.ptp(y) / 10:
        reason = f"The noise is large enough to hide a surge {span}. Add seeds or test data."
        return Finding("undetermined", reason, details=details)
    return Finding("none", f"A smooth curve explains accuracy {span}; no surge stands out.", details=details)


def _steepening(u: Float[np.ndarray, "points"], rows: Float[np.ndarray, "rows points"], doubt: float) -> bool:
    """Whether the last three points climb half as fast again as the rest, in all but `doubt` of the rows."""
    lately, before = (rows[:, -1] - rows[:, -3]) / (1 - u[-3]), (rows[:, -3] - rows[:, 0]) / u[-3]
    return bool(np.quantile(lately - 1.5 * np.maximum(before, 0), doubt) > 0)


def _rise(rows: Float[np.ndarray, "*rows points"]) -> Float[np.ndarray, "*rows"]:
    """The largest gain from a size to any larger one."""
    return np.max(rows - np.minimum.accumulate(rows, -1), -1)


def _smooth_bases(u: Float[np.ndarray, "points"]) -> Float[np.ndarray, "grid points 3"]:
    rates = np.geomspace(0.25, 12, 16)
    exponentials = [(np.exp(rate * u - max(rate, 0)), 0 * u) for rate in (*rates, *-rates)]
    return np.array([np.stack([u**0, *terms], -1) for terms in [(u, u**2), *exponentials]])


def _surge_bases(
    u: np.ndarray, midpoints: np.ndarray, widths: np.ndarray
) -> Float[np.ndarray, "grid points 3"]:
    return np.stack(np.broadcast_arrays(1.0, u, expit((u - midpoints[:, None]) / widths[:, None])), -1)


def _line(x: np.ndarray, y: np.ndarray) -> dict[str, list[float]]:
    return {"x": x.tolist(), "y": y.tolist()}
