"""A conclusion, with how sure it is and why."""

from dataclasses import dataclass, field
from typing import Literal, NotRequired, TypedDict

from scaling.laws.curve import IntervalJson

Verdict = Literal["found", "none", "beyond_range", "below_range", "undetermined"]


class Bounds(TypedDict):
    estimate: float | None
    low: float | None
    high: float | None


class VerdictJson(Bounds):
    verdict: Verdict


class SurgeExplanation(TypedDict):
    verdict: str
    reason: str
    tasks: NotRequired[list[dict[str, VerdictJson | int | bool | None]]]
    single_steps: NotRequired[VerdictJson]
    bits: NotRequired[VerdictJson | None]


class Details(TypedDict, total=False):
    """What a finding may add to its verdict. docs/findings.md explains the keys."""

    metric: str
    axis: str
    probability: float
    fit: dict[str, list[float]]
    plateau: IntervalJson
    tolerance: float
    within_tolerance: IntervalJson
    at_half_tolerance: float
    at_double_tolerance: float
    sizes_to_try: list[float]
    total_params: float
    limits: list[str]
    limits_tested: list[str]
    with_less_data: "FindingJson"
    data: int
    shape: str
    onset: IntervalJson
    height: float
    ended: bool
    product: SurgeExplanation | None


class FindingJson(VerdictJson, Details):
    reason: str


@dataclass(frozen=True)
class Finding:
    """`low` and `high` are a 95% interval when something is found, and otherwise any bound that is known.

    `acquisition` maps a size to the share of posterior variance that a run there is expected to remove.
    """

    verdict: Verdict
    reason: str
    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    details: Details = field(default_factory=Details)
    acquisition: dict[float, float] = field(default_factory=dict, repr=False)

    def brief(self) -> VerdictJson:
        return {"verdict": self.verdict, "estimate": self.estimate, "low": self.low, "high": self.high}

    def to_json(self) -> FindingJson:
        return {**self.brief(), "reason": self.reason, **self.details}
