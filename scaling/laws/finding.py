"""A conclusion, with how sure it is and why."""

from dataclasses import dataclass, field
from typing import Any, Literal

Verdict = Literal["found", "none", "beyond_range", "below_range", "undetermined"]


@dataclass(frozen=True)
class Finding:
    """`low` and `high` are a 95% interval when something is found, and otherwise any bound that is known.

    `leads` gives, for sizes old and new, the share of the doubt that measuring there is expected to remove.
    """

    verdict: Verdict
    reason: str
    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    details: dict[str, Any] = field(default_factory=dict)
    leads: dict[float, float] = field(default_factory=dict, repr=False)

    def to_json(self) -> dict[str, Any]:
        bounds = {"estimate": self.estimate, "low": self.low, "high": self.high}
        return {"verdict": self.verdict, "reason": self.reason, **bounds, **self.details}
