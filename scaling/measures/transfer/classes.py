"""The class of an alien, from how its red curve runs beside blue."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import TypedDict

import numpy as np

from scaling.evaluation.metrics import COMPOSITE
from scaling.laws import Baseline, Curve, Finding, find_convergence, find_emergence
from scaling.measures.transfer.gaps import TOLERANCE, Colour, Gap, size_at
from scaling.parsing.sizes import format_size

CLASSES = ("none", "weak", "medium", "equal", "identical", "stronger")
_SURE, _ALLOWED = 0.8, 0.05  # shares of the replicates
_SMALL_FRACTION = 1 / 4
_NO_LEARNING = 0.05  # of the bits that the same data saves blue
_EARLY_RISE = 1 / 4  # of composite accuracy's rise

Classification = TypedDict(
    "Classification", {"class": str, "at_least": bool, "allowed": list[str], "reason": str}
)


class Landmarks(TypedDict):
    threshold: float
    plateau: float
    stand_ins: list[str]  # which of those two blue lacks, so that a fallback is given


@dataclass(frozen=True)
class Blue:
    """The blue curve's landmarks: its surge and its plateau, or fallbacks where it has none."""

    colour: Colour
    baseline: Baseline

    @cached_property
    def accuracy(self) -> Curve:
        return self.colour.curve()

    @cached_property
    def surge(self) -> Finding:
        return find_emergence(self.colour.curve(COMPOSITE))

    @cached_property
    def convergence(self) -> Finding:
        return find_convergence(self.accuracy, self.baseline)

    @property
    def has_plateau(self) -> bool:
        return self.convergence.verdict in ("found", "below_range")

    @cached_property
    def threshold(self) -> float:
        """The surge's midpoint, or else where composite accuracy has made a quarter of its rise."""
        if self.surge.estimate:
            return self.surge.estimate
        y = self.colour.curve(COMPOSITE).y
        return float(size_at(self.colour.x, y[None], y[:1] + _EARLY_RISE * (y.max() - y[0]))[0])

    def to_json(self) -> Landmarks:
        top = self.convergence.details["plateau"]["estimate"] if self.has_plateau else self.accuracy.y.max()
        found = {"threshold": self.surge.estimate, "plateau": self.has_plateau}
        lacking = [name for name in found if not found[name]]
        return {"threshold": self.threshold, "plateau": float(top), "stand_ins": lacking}


def classify(red: Colour, blue: Blue) -> Classification:
    """The class that four replicates in five agree on; otherwise `undetermined`, with those that are allowed.

    Without a gain that can be claimed, the class is `none` if the gap's interval ends within a point.
    """
    gap, composite = (Gap.between(red, blue.colour, metric) for metric in ("accuracy", COMPOSITE))
    estimate, low, high = (100 * value for value in gap.interval)
    size = (
        f"{estimate:z.1f} points ({low:z.1f} to {high:z.1f}) "
        f"at {format_size(red.x[gap.largest])} local symbols"
    )
    if not gap.claimed and gap.interval.high <= TOLERANCE:
        reason = f"Pretraining gains under one point: the largest gap is {size}."
        return {"class": "none", "at_least": False, "allowed": ["none"], "reason": reason}
    votes = Counter(_votes(red, blue, gap.curve.replicates, composite.curve.replicates))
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

    landmark = f"{format_size(blue.threshold, 2)} symbols, where blue's curve "
    landmark += "surges" if blue.surge.estimate else "has made a quarter of its rise (it has no surge)"
    plateau = "blue's plateau" if blue.has_plateau else "blue's best accuracy (blue has no plateau)"
    meanings = {
        "weak": f"Red gains under a point in four-symbol accuracy from {landmark}.",
        "medium": f"Red still gains in four-symbol accuracy at {landmark}.",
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


def _votes(red: Colour, blue: Blue, gaps: np.ndarray, composite_gaps: np.ndarray) -> list[str]:
    """The class of each replicate, given that there is a gain."""
    x, blues = blue.accuracy.x, blue.accuracy.replicates
    reds, top = red.curve().replicates, blues[:, -2:].mean(1) if blue.has_plateau else blues.max(1)
    reached = [size_at(x, rows, top - TOLERANCE) for rows in (reds, blues)]
    at_threshold = [np.interp(np.log(blue.threshold), np.log(x), row) for row in composite_gaps]
    from_threshold = np.c_[at_threshold, composite_gaps[:, x > blue.threshold]]
    rules = {
        "stronger": blue.has_plateau & (gaps[:, -2:].mean(1) > TOLERANCE) & (gaps[:, -1] > TOLERANCE),
        "identical": (reds[:, 0] >= np.maximum(top, reds[:, -1]) - TOLERANCE)
        & _learns_nothing(red, blue.colour),
        "equal": blue.has_plateau & (reached[0] <= _SMALL_FRACTION * reached[1]),
        "medium": (np.maximum(from_threshold[:, 0], from_threshold.mean(1)) > TOLERANCE) & (len(x) > 1),
    }
    return np.select(list(rules.values()), list(rules), "weak").tolist()


def _learns_nothing(red: Colour, blue: Colour) -> np.ndarray:
    """For each replicate. Where there is more to learn, a little data shows in bits before accuracy."""
    reds, blues = (colour.curve("bits_per_symbol").replicates for colour in (red, blue))
    return (reds[:, 0] - reds[:, -1] <= _NO_LEARNING * (blues[:, 0] - blues[:, -1])) & (len(red.x) > 1)
