"""Laws and advice as JSON values, the same for a study and for a table."""

import math
from typing import Any

from scaling.laws.curve import Interval
from scaling.laws.fitting.advice import Advice
from scaling.laws.fitting.choice import Choice
from scaling.laws.fitting.isoflop import IsoFlop
from scaling.laws.fitting.law import Law


def summarise(model: Law | Choice | IsoFlop) -> dict[str, Any]:
    law = model.law if isinstance(model, Choice) else model
    found = {"parameters": _intervals(law.parameters), "objective": law.objective}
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
    return _name(law) | {"form": law.form.formula} | found


def summarise_advice(advice: Advice) -> dict[str, Any]:
    """What is never reached is null."""
    return {**_intervals(advice.values), "beyond": _finite(advice.beyond), "far": advice.far}


def _name(law: Law) -> dict[str, Any]:
    return {"law": law.form.name, "weighted": bool(law.emphasis), "held_out_error": law.held_out_error}


def _intervals(intervals: dict[str, Interval]) -> dict[str, Any]:
    return {
        name: {key: _finite(v) for key, v in value._asdict().items()} for name, value in intervals.items()
    }


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
