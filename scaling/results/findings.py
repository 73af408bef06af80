"""What one corpus's runs show."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from scaling.evaluation.metrics import COMPOSITE, STEPS
from scaling.evaluation.record import shared_metrics
from scaling.laws import Baseline, Finding, explain_surge, find_convergence, find_emergence, moves
from scaling.laws.finding import Details, FindingJson
from scaling.measures.compression.complexity import Complexity, prequential, two_part
from scaling.parsing.sizes import format_size
from scaling.results.points import Along, Ladders, Point, intervals
from scaling.results.schema import CurvePoint, Thresholds, with_keys
from scaling.study.plan import Axis

_MIN_PASSAGES = 3


@dataclass(frozen=True)
class Findings:
    ladders: Ladders
    axis: Axis
    baseline: Baseline
    too_small: dict[str, str]  # for each finding that the corpus cannot support, why
    simple: str = "accuracy"  # the metric whose convergence is sought
    composite: str = COMPOSITE  # and whose emergence

    def thresholds(self, only: str | None = None) -> Thresholds:
        by_params, by_data = self.ladders.by_params, self.ladders.by_data
        along_params = self._unsupported("convergence") or _emergence(
            self.ladders, by_params, "params", self.composite
        )
        return {
            "convergence": self.convergence.to_json() | {"metric": self.simple, "axis": "params"},
            "emergence": _explained(self.ladders, self.emergence, by_data, "level", self.composite)
            | {"axis": self.axis},
            "emergence_by_params": _explained(self.ladders, along_params, by_params, "params", self.composite)
            | {"axis": "params"},
            "curves": {
                "params": _ladder(self.ladders, by_params, "params", only),
                "data": _ladder(self.ladders, by_data, "level", only),
            },
        }

    def complexity(self, symbols: int, alphabet: int) -> Complexity | None:
        if not (models := self.ladders.by_params):
            return None
        data = self.ladders.by_data
        bits, accuracy = (
            self.ladders.curve(models, "params", metric) for metric in ("bits_per_symbol", "accuracy")
        )
        found = two_part(
            bits, accuracy, np.array([point.total_params for point in models]), symbols, alphabet
        )
        if self.axis != "unique_tokens" or len(data) < 2:
            return found | {"prequential": None}
        along_data = self.ladders.curve(data, "level", "bits_per_symbol")
        return found | {"prequential": prequential(along_data, alphabet) | {"params": data[0].params}}

    @cached_property
    def emergence(self) -> Finding:
        return self._unsupported("emergence") or _emergence(
            self.ladders, self.ladders.by_data, "level", self.composite
        )

    def _unsupported(self, finding: str) -> Finding | None:
        return Finding("undetermined", self.too_small[finding]) if finding in self.too_small else None

    @cached_property
    def convergence(self) -> Finding:
        ladders = self.ladders
        if refusal := self._unsupported("convergence") or _too_little(ladders.by_params, self.simple):
            return refusal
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
                f" It is data-limited: it differs between data sizes {format_size(less_data[0].level)} and "
                f"{format_size(top.level)}, so it is not a property of the source."
            )
        elif moved.get("data-limited") is None and finding.verdict in ("found", "below_range"):
            reason += " Whether more data would change this size was not measured."
        if moved.get("context-limited"):
            reason += " It is context-limited: it differs between contexts of "
            reason += f"{less_context[0].context} and {top.context}."
        elif less_context and moved.get("context-limited") is None:
            reason += " Comparing the contexts needs test passages twice as long as the shorter one."
        details: Details = {
            "limits": [limit for limit, does in moved.items() if does],
            "limits_tested": [limit for limit, does in moved.items() if does is not None],
        }
        if less_data:
            less = with_less["data-limited"]
            details["with_less_data"] = {**less.brief(), "reason": less.reason, "data": less_data[0].level}
        if finding.estimate:
            sizes = np.log([(point.params, point.total_params) for point in ladders.by_params])
            details["total_params"] = float(np.exp(np.interp(np.log(finding.estimate), *sizes.T)))
        return replace(finding, reason=reason, details=finding.details | details)

    def _converges(self, ladder: list[Point]) -> Finding:
        if refusal := _too_little(ladder, self.simple):
            return refusal
        capped = np.array([point.capped for point in ladder])
        accuracy, bits = (self.ladders.curve(ladder, "params", m) for m in (self.simple, "bits_per_symbol"))
        return find_convergence(accuracy, self.baseline, bits=bits, capped=capped)

    def best(self) -> CurvePoint | None:
        """At the most data, the model that did best on validation: choosing on test would bias its score."""
        if not self.ladders.points:
            return None
        return _ladder(
            self.ladders, [min(self.ladders.by_params, key=lambda point: point.validation_bits)], "params"
        )[0]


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


def _emergence(ladders: Ladders, ladder: list[Point], along: Along, metric: str) -> Finding:
    finding = _too_little(ladder, metric) or find_emergence(ladders.curve(ladder, along, metric))
    if finding.verdict == "found" and any(point.capped for point in ladder):
        reason = "Accuracy seems to surge, but some runs were stopped by the step limit. Raise horizon_scale."
        return Finding("undetermined", reason)
    return finding


def _explained(
    ladders: Ladders, finding: Finding, ladder: list[Point], along: Along, metric: str
) -> FindingJson:
    """The finding and, if it is a surge, whether that is more than a product of step accuracies."""
    product = None
    if finding.verdict == "found" and metric == COMPOSITE:
        steps = [k for k in STEPS if not _too_little(ladder, f"accuracy_{k}")]
        tasks = {k: ladders.curve(ladder, along, f"accuracy_{k}") for k in steps}
        product = explain_surge(
            ladders.curve(ladder, along, "accuracy"), tasks, ladders.curve(ladder, along, "bits_per_symbol")
        )
    return finding.to_json() | {"metric": metric, "product": product}


def _ladder(ladders: Ladders, ladder: list[Point], along: Along, only: str | None = None) -> list[CurvePoint]:
    """Each point with an interval for every metric, or for `only` one."""
    if not ladder:
        return []
    metrics = [only] if only else shared_metrics([record for point in ladder for record in point.records])
    by_metric = {metric: intervals(ladders.curve(ladder, along, metric), metric) for metric in metrics}
    return [
        with_keys(point.to_json(), {metric: values[i] for metric, values in by_metric.items()})
        for i, point in enumerate(ladder)
    ]
