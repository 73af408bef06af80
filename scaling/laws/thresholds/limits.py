"""Whether a plateau is the source's own, or only that of so much data or context."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from scaling.laws.curve import Interval
from scaling.laws.finding import Finding
from scaling.parsing.sizes import format_size

_Size = TypeVar("_Size", int, float)


def moves(finding: Finding, with_less: Finding) -> bool | None:
    """Whether the answer differs with less data or context. None if either has no plateau to compare.

    It does if the size that reaches the plateau differs by more than twofold and leaves the other's
    interval, or if the plateau itself differs by more than the tolerance.
    """
    if "tolerance" not in finding.details or "plateau" not in with_less.details:
        return None
    drop = finding.details["plateau"]["estimate"] - with_less.details["plateau"]["estimate"]
    if abs(drop) > finding.details["tolerance"]:
        return True
    if "tolerance" not in with_less.details:
        return None
    size, other = (Interval(**one.details["within_tolerance"]) for one in (finding, with_less))
    return bool(
        abs(np.log2(size.estimate / other.estimate)) > 1 and not size.low <= other.estimate <= size.high
    )


def against_other_data(finding: Finding, data: float, other: Finding, other_data: float) -> Finding:
    """`finding`, of so much `data`, as `data_limited` if it is a plateau that moves with the data."""
    moved, level = moves(finding, other), finding.verdict in ("found", "below_range")
    finding = finding.noting(
        limits=["data-limited"] * bool(moved), limits_tested=["data-limited"] * (moved is not None)
    )
    if other_data < data:
        finding = finding.noting(
            with_less_data={**other.brief(), "reason": other.reason, "data": int(other_data)}
        )
    if not moved:
        return finding
    least, most = map(format_size, sorted([data, other_data]))
    sentence = f"It is data-limited: it differs between data sizes {least} and {most}, "
    sentence += "so it is not a property of the source."
    return replace(finding.noting(sentence), verdict="data_limited" if level else finding.verdict)


def second_level(levels: Sequence[_Size]) -> _Size | None:
    """Of data sizes in order, the one nearest a quarter of the largest. A plateau is judged again there."""
    return min(levels[:-1], key=lambda level: abs(np.log(4 * level / levels[-1])), default=None)
