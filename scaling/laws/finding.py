"""A conclusion, with how sure it is and why."""

from dataclasses import dataclass, field, replace
from typing import Literal, NotRequired, TypedDict, Unpack

from scaling.laws.curve import AtSize, IntervalJson

Verdict = Literal["found", "data_limited", "none", "beyond_range", "below_range", "undetermined"]


class Bounds(TypedDict):
    estimate: float | None
    low: float | None
    high: float | None


class VerdictJson(Bounds):
    verdict: Verdict


class TaskAgainstProduct(TypedDict):
    """A task of so many `steps`, beside one step's accuracy to that power."""

    steps: int
    log_ratio: IntervalJson | None
    agrees: bool | None
    log_ratios: list[AtSize]
    predicted: list[AtSize]
    threshold: VerdictJson
    predicted_threshold: VerdictJson
    threshold_agrees: bool | None


class ProductTest(TypedDict):
    verdict: Literal["product", "more", "undetermined"]
    reason: str
    tasks: list[TaskAgainstProduct]
    thresholds_rise: bool | None
    thresholds_agree: bool | None
    single_steps: NotRequired[VerdictJson]
    bits: NotRequired[VerdictJson]


class RegularisationCheck(TypedDict):
    """One run at another weight decay, with the validation bits that it saves on the plain run."""

    params: int
    weight_decay_scale: float
    gain: float


class Details(TypedDict, total=False):
    """What a finding may add to its verdict. docs/findings.md explains the keys."""

    metric: str
    axis: str
    probability: float
    fit: dict[str, list[float]]
    curve: list[AtSize]
    stalled: list[int]
    # Of a plateau:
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
    params: int
    regularisation_checked: bool
    regularisation: list[RegularisationCheck]
    # Of a surge or a threshold:
    shape: str
    onset: IntervalJson
    height: float
    ended: bool
    depends_on: list[Literal["range", "capacity"]]
    product: ProductTest | None
    floor: float
    half_solved: float


class FindingJson(VerdictJson, Details):
    reason: str


@dataclass(frozen=True)
class Finding:
    """With an `estimate`, `low` and `high` are its 95% interval. Otherwise they are any bound that is known.

    `advice` says what to run next. `acquisition` maps a size to the share of the answer's variance that a run
    there is expected to remove.
    """

    verdict: Verdict
    summary: str
    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    advice: str = ""
    details: Details = field(default_factory=Details)
    acquisition: dict[float, float] = field(default_factory=dict, repr=False)

    @property
    def reason(self) -> str:
        return f"{self.summary} {self.advice}".strip()

    def noting(self, sentence: str = "", **details: Unpack[Details]) -> "Finding":
        return replace(self, summary=f"{self.summary} {sentence}".strip(), details=self.details | details)

    def withdrawn(self, summary: str, advice: str = "") -> "Finding":
        """As `undetermined`, for a reason that its curve does not show."""
        details = self.details.copy()
        details.pop("sizes_to_try", None)
        return Finding("undetermined", summary, advice=advice, details=details)

    def brief(self) -> VerdictJson:
        return {"verdict": self.verdict, "estimate": self.estimate, "low": self.low, "high": self.high}

    def to_json(self) -> FindingJson:
        return {**self.brief(), "reason": self.reason, **self.details}
