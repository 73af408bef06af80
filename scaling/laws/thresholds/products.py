"""Whether a composite task's surge is more than its metric makes by itself.

A task of k steps succeeds only if each step does. If steps succeed independently with accuracy p, the
task's accuracy is p^k, and that can surge while p rises smoothly.
"""

from collections.abc import Mapping

import numpy as np

from scaling.laws.curve import Curve
from scaling.laws.finding import Finding, SurgeExplanation
from scaling.laws.thresholds.emergence import find_emergence
from scaling.parsing.sizes import format_size

_SAME_SIZE = 1.25  # midpoints within this factor agree, however narrow their intervals


def explain_surge(step: Curve, tasks: Mapping[int, Curve], bits: Curve | None = None) -> SurgeExplanation:
    """Compare the surge of each task of k steps with that of the one-step accuracy to the power k.

    The verdict is `product` if every surge lies where the product puts it and neither single steps nor bits
    surge; `more` if a surge lies elsewhere or shows in those too; `none` if no task surges.
    """
    surges = {k: find_emergence(task) for k, task in tasks.items()}
    if not (found := [k for k, surge in surges.items() if surge.verdict == "found"]):
        none = all(surge.verdict == "none" for surge in surges.values())
        return {"verdict": "none" if none else "undetermined", "reason": "No surge was found to explain."}
    products = {k: find_emergence(step.map(lambda p, k=k: p.clip(0, 1) ** k)) for k in found}  # type: ignore[misc]
    agrees = {k: _agrees(surges[k], products[k]) for k in found}
    smooth_metrics = {"single-step accuracy": find_emergence(step)}
    if bits is not None:
        smooth_metrics["bits per symbol"] = find_emergence(bits.map(lambda b: 1 - b / np.max(bits.y)))
    also = [name for name, finding in smooth_metrics.items() if finding.verdict == "found"]

    def comparison(k: int) -> str:
        surge = format_size(surges[k].estimate or 0, 2)
        otherwise = "does not" if products[k].verdict == "none" else "may or may not"
        product = f"does at {format_size(size, 2)}" if (size := products[k].estimate) else otherwise
        return f"{k}-step accuracy surges at {surge}, and single-step accuracy to the power {k} {product}"

    reason = "; ".join(map(comparison, found)) + ". "
    if also:
        verdict = "more"
        reason += f"The surge shows in {' and in '.join(also)} too, so it is no artefact of the metric."
    elif False in agrees.values():
        verdict = "more"
        reason += "Compounding single-step accuracy does not explain the surge."
    elif None in agrees.values() or any(finding.verdict != "none" for finding in smooth_metrics.values()):
        verdict = "undetermined"
        reason += "These runs cannot tell whether the surge is an artefact of the metric."
    else:
        verdict = "product"
        reason += f"With no surge in {' or in '.join(smooth_metrics)}, it is an artefact of the metric."
    return {
        "verdict": verdict,
        "reason": reason,
        "tasks": [
            {"steps": k, "surge": surges[k].brief(), "product": products[k].brief(), "agrees": agrees[k]}
            for k in found
        ],
        "single_steps": smooth_metrics["single-step accuracy"].brief(),
        "bits": smooth_metrics["bits per symbol"].brief() if bits is not None else None,
    }


def _agrees(surge: Finding, product: Finding) -> bool | None:
    if product.verdict != "found":
        return False if product.verdict == "none" else None
    assert surge.low and surge.high and product.low and product.high
    return max(surge.low, product.low) <= _SAME_SIZE * min(surge.high, product.high)
