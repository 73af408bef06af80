"""Whether a task of k steps is more than the product of its steps.

It succeeds only if each step does. If steps succeed independently with accuracy p, the task's accuracy is
p^k, and that can surge while p rises smoothly.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.ndimage import uniform_filter1d

from scaling.laws.curve import AtSize, Curve, Interval
from scaling.laws.finding import ProductTest, TaskAgainstProduct
from scaling.laws.resampling import resample
from scaling.laws.thresholds.emergence import find_emergence
from scaling.laws.thresholds.half_solved import HalfSolved

_TELLING = 0.05  # accuracies within this of 0 or of 1 agree with any product
_LEAST = 1e-3  # accuracy, for its log
_SAME_ACCURACY, _SAME_LOG_RATIO = 0.01, 0.05  # smaller differences are none, however sure
_WIDEST = 0.5  # agreement is claimed only if the log ratio is surely within this of zero
_SAME_SIZE = np.log(1.25)


def compare_with_product(
    step: Curve,
    tasks: Mapping[int, Curve],
    floors: Mapping[int, float] | None = None,
    *,
    surges: bool = False,
    bits: Curve | None = None,
) -> ProductTest:
    """Test each task of k steps against the one-step accuracy to the power k. The replicates must be paired.

    `floors` are by k, with one step's at k = 1. If a task `surges`, the verdict is `product` only if single
    steps and `bits` do not surge too.
    """
    floors = floors or {}
    pairs = [
        _Pair(k, step, _paired(step, task, k), floors.get(k, 0), 0.025 / len(tasks))
        for k, task in tasks.items()
    ]
    judged = [pair for pair in pairs if pair.log_ratio]
    differing, agreeing = ([pair for pair in judged if pair.agrees is value] for value in (False, True))
    rise = _thresholds_rise(HalfSolved(step, floors.get(1, 0)), [pair.threshold for pair in pairs])
    known = [pair.threshold_agrees for pair in pairs if pair.threshold_agrees is not None]
    found: ProductTest = {
        "verdict": "undetermined",
        "reason": "These runs cannot tell whether the task is more than the product of its steps.",
        "tasks": [pair.to_json() for pair in pairs],
        "thresholds_rise": rise,
        "thresholds_agree": all(known) if known else None,
    }
    if differing:
        found["verdict"] = "more"
        found["reason"] = f"The task is not the product of its steps: {differing[-1].words()}."
    elif 2 * len(agreeing) > len(judged):
        found["verdict"] = "product"
        found["reason"] = f"The task is close to the product of its steps: {agreeing[-1].words()}."
    if surges and not differing:
        found = _with_simple_surges(found, step, bits)
    if known and rise is not None:
        how = "and lies where" if all(known) else "and does not lie where"
        found["reason"] += (
            f" Its threshold {'rises' if rise else 'does not rise'} with k, {how} the product puts it."
        )
    return found


@dataclass(frozen=True)
class _Pair:
    """A task and its product. Each of its two tests has a false alarm with probability `level`."""

    steps: int
    step: Curve
    task: Curve
    floor: float
    level: float

    @cached_property
    def product(self) -> Curve:
        return self.step.map(lambda p: p.clip(0, 1) ** self.steps)

    @cached_property
    def _telling(self) -> np.ndarray:
        both = np.array([self.task.y, self.product.y])
        return (both.max(0) > _TELLING) & (both.min(0) < 1 - _TELLING)

    def _log_ratios(self, points: np.ndarray | list[int]) -> np.ndarray:
        task, product = (curve.rows[:, points].mean(1).clip(_LEAST) for curve in (self.task, self.product))
        return np.log(task / product)

    @cached_property
    def log_ratio(self) -> Interval | None:
        """log(task) - k log(step), with each side averaged over the sizes that can tell them apart."""
        return Interval.of_rows(self._log_ratios(self._telling)) if self._telling.any() else None

    @cached_property
    def agrees(self) -> bool | None:
        """They differ if they surely do on average, or at some size by a band that holds at all at once."""
        if not self.log_ratio:
            return None
        low, high = np.quantile(self._log_ratios(self._telling)[1:], [self.level / 2, 1 - self.level / 2])
        gaps = (self.task.rows - self.product.rows)[:, self._telling]
        errors = np.abs(gaps[1:] - gaps[0])
        spread = np.quantile(errors, 0.68, 0) + 1e-9
        band = np.quantile(np.max(errors / spread, 1), 1 - self.level)
        band = band * np.maximum(spread, uniform_filter1d(spread, 3))
        if (
            low > _SAME_LOG_RATIO
            or high < -_SAME_LOG_RATIO
            or np.any(np.abs(gaps[0]) > band + _SAME_ACCURACY)
        ):
            return False
        _, low, high = self.log_ratio
        return True if -_WIDEST < low < _SAME_LOG_RATIO and -_SAME_LOG_RATIO < high < _WIDEST else None

    @cached_property
    def threshold(self) -> HalfSolved:
        return HalfSolved(self.task, self.floor)

    @cached_property
    def predicted(self) -> HalfSolved:
        return HalfSolved(self.product, self.floor)

    @cached_property
    def threshold_agrees(self) -> bool | None:
        low, high = np.quantile(_later(self.threshold, self.predicted), [self.level, 1 - self.level])
        if low > _SAME_SIZE or high < -_SAME_SIZE:
            return False
        return True if self.threshold.finding.estimate and self.predicted.finding.estimate else None

    def words(self) -> str:
        assert self.log_ratio
        estimate, low, high = np.exp(self.log_ratio)
        words = f"with {self.steps} steps its accuracy is {estimate:.2f} ({low:.2f} to {high:.2f}) times "
        words += f"one step's to the power {self.steps}"
        close = np.log(low) < _SAME_LOG_RATIO and np.log(high) > -_SAME_LOG_RATIO
        return words + (" on average, but differs by more at some sizes" if close and not self.agrees else "")

    def to_json(self) -> TaskAgainstProduct:
        log_ratios = [
            AtSize(size=float(self.task.x[i]), **Interval.of_rows(self._log_ratios([i])).to_json())
            for i in np.flatnonzero(self._telling).tolist()
        ]
        return {
            "steps": self.steps,
            "log_ratio": self.log_ratio.to_json() if self.log_ratio else None,
            "agrees": self.agrees,
            "log_ratios": log_ratios,
            "predicted": self.product.to_json(),
            "threshold": self.threshold.finding.brief(),
            "predicted_threshold": self.predicted.finding.brief(),
            "threshold_agrees": self.threshold_agrees,
        }


def _later(one: HalfSolved, other: HalfSolved) -> np.ndarray:
    """In each replicate, the log ratio of two thresholds, as far as the measured sizes show it."""
    ends = np.log(one.curve.x[[0, -1]])
    return one.logs[1:].clip(*ends) - other.logs[1:].clip(*ends)


def _thresholds_rise(single: HalfSolved, tasks: list[HalfSolved]) -> bool | None:
    """From one step to the most."""
    low, high = np.quantile(_later(tasks[-1], single), [0.025, 0.975])
    if low > 0:
        return True
    return False if high < _SAME_SIZE and single.finding.estimate and tasks[-1].finding.estimate else None


def _paired(step: Curve, task: Curve, k: int) -> Curve:
    """`task`, with replicates that differ from the product's by no more than the runs' own differences do.

    Without repeats, the noise between runs shows only in how rough the difference of the two curves is.
    """
    p = step.y.clip(0, 1)
    slope, product = k * p ** (k - 1), step.replicates.clip(0, 1) ** k
    errors = (task.replicates - task.y) - (product - p**k)
    if step.tallies and task.tallies and step.tallies[0].shape == task.tallies[0].shape:
        (steps, each), (tasks, counts) = step.tallies, task.tallies
        sums = tasks - slope[:, None, None] * steps * counts / each.clip(1e-30)
        errors = resample(sums, counts, task.x[:, None])[1]
    if not task.repeated and len(p) >= 3:
        variances = np.convolve(1 + slope**2, [1, 4, 1], "valid")
        seen, known = (np.mean(np.diff(rows, 2) ** 2 / variances) for rows in (task.y - p**k, errors))
        noise = np.random.default_rng(1).standard_t(len(variances), errors.shape)
        errors = errors + noise * np.sqrt(max(seen - known, 0) * (1 + slope**2))
    return replace(task, replicates=task.y + (product - p**k) + errors)


def _with_simple_surges(found: ProductTest, step: Curve, bits: Curve | None) -> ProductTest:
    found = found | {"single_steps": find_emergence(step).brief()}
    if bits is not None:
        found["bits"] = find_emergence(bits.map(lambda b: 1 - b / np.max(bits.y))).brief()
    simple = {"single-step accuracy": found["single_steps"], "bits per symbol": found.get("bits")}
    if also := [name for name, surge in simple.items() if surge and surge["verdict"] == "found"]:
        found["verdict"] = "more"
        found["reason"] += (
            f" But the surge shows in {' and in '.join(also)} too, so it is no artefact of the metric."
        )
    return found
