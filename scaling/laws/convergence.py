"""The smallest model at which accuracy converges."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy.optimize import isotonic_regression

from scaling.laws.curve import Curve, Interval
from scaling.laws.family import Family
from scaling.laws.finding import Finding, Verdict
from scaling.sizes import format_size

_MOST_TOLERANCE = 0.01
_SHARE_OF_GAIN = 0.05
_CONFIRMING_SIZES = 2
_CONFIRMING_SPAN = 4  # sizes that lie closer together than this factor look level on any curve
_SURE = 0.8  # the share of replicates that must show the plateau too


class Baseline(NamedTuple):
    """What always guessing the most frequent symbol scores."""

    accuracy: float
    bits: float


class _Reach(NamedTuple):
    """Between two measured sizes the curve's shape is unknown, so there are three answers."""

    first: np.ndarray  # the first point within the tolerance
    size: np.ndarray  # if the curve is straight in log size
    earliest: np.ndarray  # if its gap to the plateau closes as a power of size
    latest: np.ndarray  # if it is straight in size


def find_convergence(
    accuracy: Curve, bits: Curve, baseline: Baseline, capped: Bool[np.ndarray, "points"]
) -> Finding:
    """The size at which the fitted accuracy comes within a tolerance of its plateau.

    The fit assumes only that accuracy does not fall with size; a clear rise at the end is extrapolated.
    The tolerance is the lesser of 1 point
    and 5% of the gain over the baseline; in bits it is the same share of the gain in bits. Two sizes
    beyond the first that is within it must confirm the plateau, and none of these may be `capped`.
    The noise must be small enough to rule out a rise of twice the tolerance over the last three sizes.
    """
    x = accuracy.x
    if len(x) < _CONFIRMING_SIZES + 2:
        return Finding("undetermined", f"A plateau needs at least 4 model sizes, and there are {len(x)}.")

    # Row 0 is the measured curve; the others are its replicates.
    raw = np.vstack([accuracy.y, accuracy.replicates])
    raw_bits = -np.vstack([bits.y, bits.replicates])  # negated, so that both curves rise
    fitted, fitted_bits = _rising(raw), _rising(raw_bits)
    plateau = Interval.around(fitted[0, -1], fitted[1:, -1])
    if plateau.low <= baseline.accuracy:
        reason = "No model is clearly better than guessing the most frequent symbol."
        return Finding("undetermined", reason, details={"plateau": plateau._asdict()})
    gain = plateau.estimate - baseline.accuracy
    tolerance = min(_MOST_TOLERANCE, _SHARE_OF_GAIN * gain)
    bits_tolerance = tolerance / gain * max(baseline.bits + fitted_bits[0, -1], 0)

    gaps = _limit(x, raw, fitted) - fitted
    first, sizes, earliest, latest = _reaches(x, gaps, tolerance)
    first_in_bits = _reaches(x, _limit(x, raw_bits, fitted_bits) - fitted_bits, bits_tolerance).first
    level, level_in_bits = _confirmed(x, first), _confirmed(x, first_in_bits)
    low, high = Interval.around(earliest[0], earliest[1:]).low, Interval.around(latest[0], latest[1:]).high
    size = Interval(float(sizes[0]), low, high)
    larger = [float(x[-1] * 4), float(x[-1] * 16)]
    add_larger = f"Add sizes such as {format_size(larger[0], 2)} and {format_size(larger[1], 2)}."
    details: dict[str, Any] = {
        "plateau": plateau._asdict(),
        "tolerance": tolerance,
        "within_tolerance": size._asdict(),
        "at_half_tolerance": float(_reaches(x, gaps[:1], tolerance / 2).size[0]),
        "at_double_tolerance": float(_reaches(x, gaps[:1], tolerance * 2).size[0]),
        "fit": {"x": x.tolist(), "y": fitted[0].tolist()},
    }

    def finding(verdict: Verdict, reason: str, **bounds: Any) -> Finding:
        return Finding(verdict, reason, details=details, **bounds)

    fall = raw[:, np.argmax(accuracy.y)] - raw[:, -1]
    if fall[0] > 2 * tolerance and np.quantile(fall[1:], 0.025) > 0:
        peak = format_size(x[np.argmax(accuracy.y)])
        return finding(
            "undetermined",
            f"Accuracy peaks at {peak} parameters and then falls by {100 * fall[0]:.1f} points, so there is "
            "no plateau. Larger models need more data.",
        )
    if not (level[0] and level_in_bits[0]):
        details["sizes_to_try"] = larger
        what = "Accuracy is level, but bits per symbol have" if level[0] else "Accuracy has"
        reason = (
            f"{what} not settled over the largest sizes, up to {format_size(x[-1])} parameters. {add_larger}"
        )
        return finding("beyond_range", reason, low=size.low)
    if capped[first[0] :].any():
        return finding(
            "undetermined",
            "Accuracy looks level, but runs on that plateau were stopped by the cap on steps while still "
            "improving. Raise horizon_scale.",
        )
    hidden_rise = np.quantile(fitted[1:, -1] - fitted[1:, -1 - _CONFIRMING_SIZES], 0.95)
    if np.mean((level & level_in_bits)[1:]) < _SURE or hidden_rise > 2 * tolerance:
        return finding(
            "undetermined",
            f"Accuracy looks level from about {format_size(size.estimate, 2)} parameters, but the noise is "
            f"too large for a tolerance of {100 * tolerance:.2f} points. "
            "Add seeds, test data or larger sizes.",
            low=size.low,
        )
    within = f"within {100 * tolerance:.2f} points of the plateau of {plateau.estimate:.1%}"
    if first[0] == 0:
        reason = (
            f"The smallest model, of {format_size(x[0])} parameters, is already {within}. Add smaller sizes."
        )
        return finding("below_range", reason, high=size.high)
    confirming = len(x) - 1 - first[0]
    reason = f"From {format_size(size.estimate, 2)} parameters, accuracy is {within}. "
    reason += f"{confirming} larger sizes agree."
    return finding("found", reason, **size._asdict())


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


def _rising(rows: Float[np.ndarray, "rows points"]) -> Float[np.ndarray, "rows points"]:
    return np.array([isotonic_regression(row).x for row in rows])


def _limit(
    x: Float[np.ndarray, "points"], raw: np.ndarray, fitted: np.ndarray
) -> Float[np.ndarray, "rows 1"]:
    """Where each row is heading: its end or, if the largest sizes clearly still gain, a power law's limit.

    Without this, any rise that is slow enough would pass for a plateau near the end of any ladder.
    """
    if np.quantile(raw[1:, -1] - raw[1:, -1 - _CONFIRMING_SIZES], 0.025) <= 0:
        return fitted[:, -1:]
    tail = max(_CONFIRMING_SIZES + 2, len(x) // 2)
    decays = (x[-tail:] / x[-1]) ** -np.geomspace(0.1, 4, 60)[:, None]
    bases = np.stack([np.ones_like(decays), -decays], -1)
    _, coefficients, _ = Family(bases).fit(fitted[:, -tail:])
    return fitted[:, -1:] + coefficients[:, 1:].clip(0)


def _reaches(
    x: Float[np.ndarray, "points"], rows: Float[np.ndarray, "rows points"], tolerance: float
) -> _Reach:
    """Where each row of gaps to the plateau falls to `tolerance`; the largest size if it never does."""
    gaps, reached = rows / max(tolerance, 1e-12), rows[:, -1] <= tolerance
    first = np.where(reached, np.argmax(gaps <= 1, 1), len(x) - 1)
    before = np.where(reached, np.maximum(first - 1, 0), first)
    wide = np.maximum(gaps[np.arange(len(rows)), before], 1 + 1e-9)
    narrow = gaps[np.arange(len(rows)), first].clip(1e-3, 1)
    on_a_line, on_a_power_law = (wide - 1) / (wide - narrow), np.log(wide) / np.log(wide / narrow)
    ratio = x[first] / x[before]
    return _Reach(
        first,
        x[before] * ratio**on_a_line,
        x[before] * ratio**on_a_power_law,
        x[before] * (1 + (ratio - 1) * on_a_line),
    )


def _confirmed(x: Float[np.ndarray, "points"], first: np.ndarray) -> Bool[np.ndarray, "rows"]:
    return (first < len(x) - _CONFIRMING_SIZES) & (x[-1] >= _CONFIRMING_SPAN * x[first])
