"""What one corpus's runs show."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from scaling.evaluation.record import shared_metrics
from scaling.laws import Baseline, Finding, explain_surge, find_convergence, find_emergence, moves
from scaling.measures.compression.complexity import prequential, two_part
from scaling.parsing.sizes import format_size
from scaling.results.loss_law import loss_law
from scaling.study.plan import Axis
from scaling.results.points import Ladders, Point, curve
from scaling.evaluation.metrics import COMPOSITE, STEPS, metric_named

_MIN_PASSAGES = 3


@dataclass(frozen=True)
class Findings:
    ladders: Ladders
    axis: Axis
    baseline: Baseline
    too_small: dict[str, str]  # for each finding that the corpus cannot support, why
    simple: str = "accuracy"  # the metric whose convergence is sought
    composite: str = COMPOSITE  # and whose emergence

    def to_json(self) -> dict[str, Any]:
        return {"best": self._best(), **self.thresholds(), "law": loss_law(self.ladders, self.axis)}

    def thresholds(self) -> dict[str, Any]:
        by_params, by_data = self.ladders.by_params, self.ladders.by_data
        along_params = self._unsupported("convergence") or _emergence(by_params, "params", self.composite)
        return {
            "convergence": self.convergence.to_json() | {"metric": self.simple, "axis": "params"},
            "emergence": _explained(self.emergence, by_data, "level", self.composite) | {"axis": self.axis},
            "emergence_by_params": _explained(along_params, by_params, "params", self.composite)
            | {"axis": "params"},
            "curves": {"params": _ladder(by_params, "params"), "data": _ladder(by_data, "level")},
        }

    def complexity(self, symbols: int, alphabet: int) -> dict[str, Any] | None:
        if not (models := self.ladders.by_params):
            return None
        sizes, data = [point.params for point in models], self.ladders.by_data
        bits, accuracy = (curve(models, sizes, metric) for metric in ("bits_per_symbol", "accuracy"))
        found = two_part(
            bits, accuracy, np.array([point.total_params for point in models]), symbols, alphabet
        )
        if self.axis != "unique_tokens" or len(data) < 2:
            return found | {"prequential": None}
        along_data = curve(data, [point.level for point in data], "bits_per_symbol")
        return found | {"prequential": prequential(along_data, alphabet) | {"params": data[0].params}}

    @cached_property
    def emergence(self) -> Finding:
        return self._unsupported("emergence") or _emergence(self.ladders.by_data, "level", self.composite)

    def _unsupported(self, finding: str) -> Finding | None:
        return Finding("undetermined", self.too_small[finding]) if finding in self.too_small else None

    @cached_property
    def convergence(self) -> Finding:
        ladders = self.ladders
        if doubt := self._unsupported("convergence") or _too_little(ladders.by_params, self.simple):
            return doubt
        finding, top = self._converges(ladders.by_params), ladders.by_params[0]
        less_data, less_context = ladders.with_less_data, ladders.with_less_context
        others = {"data-limited": less_data}
        if less_context and _room_for(top, 2 * less_context[0].context):
            others["context-limited"] = less_context
        with_less = {limit: self._converges(ladder) for limit, ladder in others.items() if ladder}
        moved = {limit: moves(finding, other) for limit, other in with_less.items()}
        reason = finding.reason
        if moved.get("data-limited"):
            reason += (
                f" The answer is data-limited: it differs between {format_size(less_data[0].level)} and "
                f"{format_size(top.level)}, so it holds for this much data and not for the source."
            )
        elif moved.get("data-limited") is None and finding.verdict in ("found", "below_range"):
            reason += " Whether more data would move it was not measured."
        if moved.get("context-limited"):
            reason += " The answer is context-limited: it differs between contexts of "
            reason += f"{less_context[0].context} and {top.context}."
        elif less_context and moved.get("context-limited") is None:
            reason += " The contexts could not be compared; that needs test passages twice the shorter one."
        details: dict[str, Any] = {
            "limits": [limit for limit, does in moved.items() if does],
            "limits_tested": [limit for limit, does in moved.items() if does is not None],
        }
        if less_data:
            details["with_less_data"] = replace(
                with_less["data-limited"], details={"data": less_data[0].level}
            ).to_json()
        if finding.estimate:
            sizes = np.log([(point.params, point.total_params) for point in ladders.by_params])
            details["total_params"] = float(np.exp(np.interp(np.log(finding.estimate), *sizes.T)))
        return replace(finding, reason=reason, details=finding.details | details)

    def _converges(self, ladder: list[Point]) -> Finding:
        if doubt := _too_little(ladder, self.simple):
            return doubt
        sizes, capped = [point.params for point in ladder], np.array([point.capped for point in ladder])
        accuracy, bits = curve(ladder, sizes, self.simple), curve(ladder, sizes, "bits_per_symbol")
        return find_convergence(accuracy, self.baseline, bits=bits, capped=capped)

    def _best(self) -> dict[str, Any] | None:
        """At the most data, the model that did best on validation: the best test score would flatter."""
        if not self.ladders.points:
            return None
        return _ladder([min(self.ladders.by_params, key=lambda point: point.validation_bits)], "params")[0]


_NO_RUNS = Finding("undetermined", "No run has finished without failing.")


def _too_little(ladder: list[Point], metric: str) -> Finding | None:
    if not ladder:
        return _NO_RUNS
    _, counts = ladder[0].records[0].tallies.get(metric, ([], []))
    if np.count_nonzero(counts) < _MIN_PASSAGES:
        return Finding("undetermined", "Too few test passages or tasks can be scored. Add some.")
    return None


def _room_for(point: Point, context: int) -> bool:
    """Whether most test symbols lie in passages at least `context` long."""
    lengths = np.array(point.records[0].tallies["accuracy"][1])
    return bool(2 * lengths[lengths >= context].sum() >= lengths.sum())


def _emergence(ladder: list[Point], along: str, metric: str) -> Finding:
    sizes = [getattr(point, along) for point in ladder]
    finding = _too_little(ladder, metric) or find_emergence(curve(ladder, sizes, metric))
    if finding.verdict == "found" and any(point.capped for point in ladder):
        reason = (
            "Accuracy seems to surge, but some runs were stopped by the cap on steps. Raise horizon_scale."
        )
        return Finding("undetermined", reason)
    return finding


def _explained(finding: Finding, ladder: list[Point], along: str, metric: str) -> dict[str, Any]:
    """The finding and, if it is a surge, whether that is more than a product of step accuracies."""
    product = None
    if finding.verdict == "found" and metric == COMPOSITE:
        sizes = [getattr(point, along) for point in ladder]
        steps = [k for k in STEPS if not _too_little(ladder, f"accuracy_{k}")]
        tasks = {k: curve(ladder, sizes, f"accuracy_{k}") for k in steps}
        product = explain_surge(
            curve(ladder, sizes, "accuracy"), tasks, curve(ladder, sizes, "bits_per_symbol")
        )
    return finding.to_json() | {"metric": metric, "product": product}


def _ladder(ladder: list[Point], along: str) -> list[dict[str, Any]]:
    """Each point with an interval for every metric."""
    if not ladder:
        return []
    sizes = [getattr(point, along) for point in ladder]
    intervals = {
        metric: curve(ladder, sizes, metric).intervals(0, metric_named(metric).upper_limit)
        for metric in shared_metrics([record for point in ladder for record in point.records])
    }
    return [
        {
            "params": point.params,
            "total_params": point.total_params,
            "data": point.level,
            "context": point.context,
            "seeds": len(point.records),
            "capped": point.capped,
            **dict(point.settings),
            **{metric: values[i]._asdict() for metric, values in intervals.items()},
        }
        for i, point in enumerate(ladder)
    ]
