"""A conclusion, with how sure it is and why."""

from dataclasses import dataclass, field
from typing import Any, Literal

Verdict = Literal["found", "none", "beyond_range", "below_range", "undetermined"]


@dataclass(frozen=True)
class Finding:
    """`low` and `high` are a 95% interval when something is found, and otherwise any bound that is known."""

    verdict: Verdict
    reason: str
    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    details: dict[str, Any] = field(default_factory=dict)
