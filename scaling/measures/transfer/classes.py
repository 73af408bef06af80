"""The class of an alien, from how its red curve runs beside blue."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypedDict

import numpy as np

from scaling.evaluation.metrics import COMPOSITE, HARD_TASK
from scaling.laws import Baseline, Curve, HalfSolved, find_convergence
from scaling.measures.transfer.gaps import TOLERANCE, Colour, Gap, size_at
from scaling.parsing.sizes import format_size

CLASSES = ("none", "weak", "medium", "equal", "identical", "stronger")
_SURE, _ALLOWED = 0.8, 0.05  # shares of the replicates
_SMALL_FRACTION = 1 / 4
_NO_LEARNING = 0.05  # of the bits that the same data saves blue
_EARLY_RISE = 1 / 4  # of the hard task's rise
_HARD_TOLERANCE = 0.05  # proofreading moves about this much for a point or two of accuracy

Classification = TypedDict(
    "Classification", {"class": str, "at_least": bool, "allowed": list[str], "reason": str}
)


class Landmarks(TypedDict):
    task: str  # the hard one
    threshold: float
    plateau: float
    plateaus: dict[str, float]  # those that blue really reached, by metric
    stand_ins: list[str]  # which of those two blue lacks, so that a fallback is given


@dataclass(frozen=True)
class Blue:
    """The blue curve's landmarks: its threshold and its plateau, or stand-ins where it has none.

    `floors` are what symbol frequencies alone score.
    """

    colour: Colour
    floors: Mapping[str, float]

    @cached_property
    def accuracy(self) -> Curve:
        return self.colour.curve()

    @property
    def task(self) -> str:
        """Runs of the first release were not given proofreading."""
        return HARD_TASK if HARD_TASK in self.colour.sums and HARD_TASK in self.floors else COMPOSITE

    @cached_property
    def half_solved(self) -> float | None:
        """The size at which the hard task is, or the smallest if it is by then."""
        found = HalfSolved(self.colour.curve(self.task), self.floors.get(self.task, 0)).finding
        return float(self.colour.x[0]) if found.verdict == "below_range" else found.estimate

    @cached_property
    def threshold(self) -> float:
        y = self.colour.curve(self.task).y
        early = size_at(self.colour.x, y[None], y[:1] + _EARLY_RISE * (y.max() - y[0]))[0]
        return self.half_solved or float(early)

    @cached_property
    def plateaus(self) -> dict[str, float]:
        """A task that is surely solved at the two largest sizes has levelled off, whatever came before."""
        found = {}
        for metric in ("accuracy", self.task):
            curve, tolerance = self.colour.curve(metric), tolerance_of(metric)
            level = find_convergence(
                curve,
                Baseline(self.floors.get(metric, 0)),
                tolerance=tolerance if metric == HARD_TASK else None,
            )
            solved = len(curve.x) > 2 and all(end.low >= 1 - tolerance for end in curve.intervals()[-2:])
            if solved or (level.verdict in ("found", "below_range") and metric != COMPOSITE):
                found[metric] = float(curve.y[-2:].mean())
        return found

    def to_json(self) -> Landmarks:
        found = {"threshold": self.half_solved, "plateau": self.plateaus}
        return {
            "task": self.task,
            "threshold": self.threshold,
            "plateau": self.plateaus.get("accuracy", float(self.accuracy.y.max())),
            "plateaus": self.plateaus,
            "stand_ins": [name for name in found if not found[name]],
        }


def tolerance_of(metric: str) -> float:
    return _HARD_TOLERANCE if metric == HARD_TASK else TOLERANCE


def classify(red: Colour, blue: Blue) -> Classification:
    """The class that four replicates in five agree on; otherwise `undetermined`, with those that are allowed.

    Without a gain that can be claimed, the class is `none` if the gap's interval ends within a point.
    """
    gaps = {metric: Gap.between(red, blue.colour, metric) for metric in ("accuracy", blue.task)}
    gap = gaps["accuracy"]
    estimate, low, high = (100 * value for value in gap.interval)
    size = (
        f"{estimate:z.1f} points ({low:z.1f} to {high:z.1f}) "
        f"at {format_size(red.x[gap.largest])} local symbols"
    )
    if not gap.claimed and gap.interval.high <= TOLERANCE:
        reason = f"Pretraining gains under one point: the largest gap is {size}."
        return {"class": "none", "at_least": False, "allowed": ["none"], "reason": reason}
    votes = Counter(_votes(red, blue, {metric: one.curve.replicates for metric, one in gaps.items()}))
    allowed = [
        name
        for name in CLASSES
        if votes[name] >= _ALLOWED * votes.total() or (name == "none" and not gap.claimed)
    ]
    [(name, count)] = votes.most_common(1)
    if not gap.claimed or count < _SURE * votes.total():
        reason = (
            f"The largest gap is {size}, and the intervals allow the class {' or '.join(allowed)}. Add seeds."
        )
        return undetermined(reason, *allowed)

    landmark = f"{format_size(blue.threshold, 2)} symbols, where blue "
    landmark += (
        "has half solved it" if blue.half_solved else "has made a quarter of its rise (it has no threshold)"
    )
    plateau = (
        "blue's plateau" if "accuracy" in blue.plateaus else "blue's best accuracy (which has no plateau)"
    )
    task = HARD_TASK if blue.task == HARD_TASK else "four-symbol accuracy"
    meanings = {
        "weak": f"Red gains under {100 * tolerance_of(blue.task):.0f} points in {task} from {landmark}.",
        "medium": f"Red still gains in {task} at {landmark}.",
        "equal": "Red reaches blue's plateau with a quarter of the local data, or less.",
        "identical": f"Red starts at or above {plateau}, and local data adds nothing.",
        "stronger": "Red ends above the plateau that blue reached.",
    }
    if len(red.x) == 1:
        meanings["weak"] = "A higher class needs more than one local size."
    reason = f"The largest gap is {size}. {meanings[name]}"
    if still_open := bool(name != "stronger" and gap.curve.y[-1] > TOLERANCE):
        reason += " Red is still ahead at the largest size, so this class is a lower bound."
    return {"class": name, "at_least": still_open, "allowed": [name], "reason": reason}


def undetermined(reason: str, *allowed: str) -> Classification:
    return {"class": "undetermined", "at_least": False, "allowed": list(allowed), "reason": reason}


def _votes(red: Colour, blue: Blue, gaps: dict[str, np.ndarray]) -> list[str]:
    """The class of each replicate, given that there is a gain. `gaps` are the replicates, by metric."""
    x, blues, reds = blue.accuracy.x, blue.accuracy.replicates, red.curve().replicates
    top = blues[:, -2:].mean(1) if "accuracy" in blue.plateaus else blues.max(1)
    above, sooner = np.zeros(len(reds), bool), np.full(len(reds), bool(blue.plateaus))
    for metric in blue.plateaus:
        rows, tolerance = blue.colour.curve(metric).replicates, tolerance_of(metric)
        level = rows[:, -2:].mean(1) - tolerance
        sooner &= size_at(x, rows + gaps[metric], level) <= _SMALL_FRACTION * size_at(x, rows, level)
        above |= (gaps[metric][:, -2:].mean(1) > tolerance) & (gaps[metric][:, -1] > tolerance)
    at_threshold = np.array([np.interp(np.log(blue.threshold), np.log(x), row) for row in gaps[blue.task]])
    from_threshold = np.c_[at_threshold, gaps[blue.task][:, x > blue.threshold]].mean(1)
    rules = {
        "stronger": above,
        "identical": (reds[:, 0] >= np.maximum(top, reds[:, -1]) - TOLERANCE)
        & _learns_nothing(red, blue.colour),
        "equal": sooner,
        "medium": (np.maximum(at_threshold, from_threshold) > tolerance_of(blue.task)) & (len(x) > 1),
    }
    return np.select(list(rules.values()), list(rules), "weak").tolist()


def _learns_nothing(red: Colour, blue: Colour) -> np.ndarray:
    """For each replicate. Where there is more to learn, a little data shows in bits before accuracy."""
    reds, blues = (colour.curve("bits_per_symbol").replicates for colour in (red, blue))
    return (reds[:, 0] - reds[:, -1] <= _NO_LEARNING * (blues[:, 0] - blues[:, -1])) & (len(red.x) > 1)
