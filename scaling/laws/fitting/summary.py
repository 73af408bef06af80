"""Laws and advice as JSON values, the same for a study and for a table."""

import math
from typing import TypedDict

from scaling.laws.curve import Interval
from scaling.laws.finding import Bounds
from scaling.laws.fitting.advice import Advice
from scaling.laws.fitting.choice import Choice
from scaling.laws.fitting.isoflop import IsoFlop
from scaling.laws.fitting.last_value import LastValue
from scaling.laws.fitting.law import Law

AdviceJson = dict[str, Bounds | float | None]  # each size's interval by its name, then `beyond` and `far`


class LawJson(TypedDict, total=False):
    """A fitted law, or a candidate for one. docs/laws.md explains the keys."""

    law: str
    weighted: bool
    held_out_error: float | None
    share: float
    form: str
    parameters: dict[str, Bounds]
    objective: float
    fixed: dict[str, float]
    unidentified: list[str]
    error: float
    candidates: list["LawJson"]
    valleys: list[dict[str, float]]


def summarise(model: Law | Choice | IsoFlop) -> LawJson:
    law = model.law if isinstance(model, Choice) else model
    found: LawJson = {"parameters": _intervals(law.parameters), "objective": law.objective}
    if isinstance(law, IsoFlop):
        valleys = [
            {key: getattr(v, key) for key in ("flops", "params", "tokens", "loss")} for v in law.valleys
        ]
        form = "best tokens = token_coefficient C^token_exponent for C FLOPs, and likewise params"
        return {"law": "isoflop", "form": form, **found, "unidentified": [], "valleys": valleys}
    found |= {"fixed": dict(law.fixed), "unidentified": law.unidentified, "error": law.error}
    if isinstance(model, Choice):
        shares = zip(model.candidates, model.shares.tolist(), strict=True)
        found["candidates"] = [_name(candidate) | {"share": share} for candidate, share in shares]
    return {**_name(law), "form": law.form.formula, **found}


def summarise_advice(advice: Advice) -> AdviceJson:
    """What is never reached is null."""
    return {**_intervals(advice.values), "beyond": _finite(advice.beyond), "far": advice.far}


def _name(law: Law | LastValue) -> LawJson:
    if isinstance(law, LastValue):
        return {"law": "last value", "weighted": False, "held_out_error": law.held_out_error}
    return {"law": law.form.name, "weighted": bool(law.emphasis), "held_out_error": law.held_out_error}


def _intervals(intervals: dict[str, Interval]) -> dict[str, Bounds]:
    return {
        name: {"estimate": _finite(estimate), "low": _finite(low), "high": _finite(high)}
        for name, (estimate, low, high) in intervals.items()
    }


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
