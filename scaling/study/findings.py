"""What one corpus's runs show."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from scaling.errors import InputError
from scaling.laws import Baseline, Finding, find_convergence, find_emergence, fit_chinchilla, moves
from scaling.sizes import format_size
from scaling.study.plan import Axis, second_level
from scaling.study.points import Point, curve
from scaling.training.metrics import COMPOSITE

_MIN_PASSAGES = 3


@dataclass(frozen=True)
class Findings:
    """Curves and findings from `points`, as JSON values."""

    points: list[Point]
    axis: Axis
    baseline: Baseline

    @cached_property
    def main(self) -> list[Point]:
        """The points at the longest context. Shorter ones serve only to show whether context is a limit."""
        longest = max((point.context for point in self.points), default=0)
        return [point for point in self.points if point.context == longest]

    @cached_property
    def levels(self) -> list[int]:
        return sorted({point.level for point in self.main})

    @cached_property
    def by_params(self) -> list[Point]:
        """The model ladder, at the most data."""
        return [point for point in self.main if point.level == self.levels[-1]]

    @cached_property
    def by_data(self) -> list[Point]:
        """The data ladder, for the largest model of those that have the most of it."""
        ladders = [[other for other in self.main if other.params == point.params] for point in self.main]
        return max(reversed(ladders), key=len, default=[])

    def to_json(self) -> dict[str, Any]:
        return {
            "best": self._best(),
            "convergence": _named(self._convergence(), "accuracy", "params"),
            "emergence": _named(_emergence(self.by_data, "level"), COMPOSITE, self.axis),
            "emergence_by_params": _named(_emergence(self.by_params, "params"), COMPOSITE, "params"),
            "law": self._law(),
            "curves": {"params": _ladder(self.by_params, "params"), "data": _ladder(self.by_data, "level")},
        }

    def _best(self) -> dict[str, Any] | None:
        """At the most data, the model that did best on validation: the best test score would flatter."""
        if not self.points:
            return None
        return _ladder([min(self.by_params, key=lambda point: point.validation_bits)], "params")[0]

    def _convergence(self) -> Finding:
        if not self.points:
            return _NO_RUNS
        finding = self._converges(self.by_params)
        smaller = second_level(self.levels)
        shorter = max({point.context for point in self.points} - {self.main[0].context}, default=None)
        others = {
            "data-limited": [point for point in self.main if point.level == smaller],
            "context-limited": [point for point in self.points if point.context == shorter],
        }
        if shorter and not _room_for(self.main[0], 2 * shorter):
            del others["context-limited"]
        moved = {limit: moves(finding, self._converges(ladder)) for limit, ladder in others.items() if ladder}
        reason = finding.reason
        if moved.get("data-limited"):
            reason += (
                f" The answer is data-limited: it differs between {format_size(smaller or 0)} and "
                f"{format_size(self.levels[-1])}, so it holds for this much data and not for the source."
            )
        elif moved.get("data-limited") is None and finding.verdict in ("found", "below_range"):
            reason += " Whether more data would move it was not measured."
        if moved.get("context-limited"):
            reason += f" The answer is context-limited: it differs between contexts of {shorter} and "
            reason += f"{self.main[0].context}."
        elif shorter and moved.get("context-limited") is None:
            reason += " The contexts could not be compared; that needs test passages twice the shorter one."
        details: dict[str, Any] = {
            "limits": [limit for limit, does in moved.items() if does],
            "limits_tested": [limit for limit, does in moved.items() if does is not None],
        }
        if finding.estimate:
            sizes = np.log([(point.params, point.total_params) for point in self.by_params])
            details["total_params"] = float(np.exp(np.interp(np.log(finding.estimate), *sizes.T)))
        return replace(finding, reason=reason, details=finding.details | details)

    def _converges(self, ladder: list[Point]) -> Finding:
        if doubt := _too_little(ladder, "accuracy"):
            return doubt
        sizes = [point.params for point in ladder]
        accuracy, bits = curve(ladder, sizes, "accuracy"), curve(ladder, sizes, "bits_per_symbol")
        return find_convergence(accuracy, bits, self.baseline, np.array([point.capped for point in ladder]))

    def _law(self) -> dict[str, Any]:
        points = [point for point in self.main if not point.capped]
        converged = self.axis == "unique_tokens"
        about = {
            "form": "L = E + A/N^alpha + B/D^beta",
            "L": "bits_per_symbol",
            "N": "params",
            "D": "unique_tokens" if converged else "tokens",
        }
        if not points:
            return about | {
                "verdict": "undetermined",
                "reason": "No run has finished without reaching its cap.",
            }

        def sizes(ladder: list[Point]) -> np.ndarray:
            """The law's N and D, as two rows."""
            return np.array([(p.params, p.level if converged else p.tokens) for p in ladder], float).T

        params, data = sizes(points)
        loss = curve(points, list(range(len(points))), "bits_per_symbol")
        try:
            law = fit_chinchilla(params, data, loss.y, loss.replicates)
        except InputError as error:
            return about | {"verdict": "undetermined", "reason": str(error)}
        reason = f"It misses the {len(points)} points by {law.error:.1%} (root mean square)."
        if law.unidentified:
            reason += f" These sizes do not pin down {', '.join(law.unidentified)}."

        return about | {
            "verdict": "fitted",
            "reason": reason,
            **asdict(law),
            "parameters": {name: interval._asdict() for name, interval in law.parameters.items()},
            "fit": {
                "params": law.predict(*sizes(self.by_params)).tolist(),
                "data": law.predict(*sizes(self.by_data)).tolist(),
            },
        }


_NO_RUNS = Finding("undetermined", "No run has finished without failing.")


def _too_little(ladder: list[Point], metric: str) -> Finding | None:
    if not ladder:
        return _NO_RUNS
    _, counts = ladder[0].records[0].tallies.get(metric, ([], []))
    if np.count_nonzero(counts) < _MIN_PASSAGES:
        return Finding("undetermined", "Too few test passages are long enough to score. Add documents.")
    return None


def _room_for(point: Point, context: int) -> bool:
    """Whether most test symbols lie in passages at least `context` long."""
    lengths = np.array(point.records[0].tallies["accuracy"][1])
    return bool(2 * lengths[lengths >= context].sum() >= lengths.sum())


def _emergence(ladder: list[Point], along: str) -> Finding:
    sizes = [getattr(point, along) for point in ladder]
    finding = _too_little(ladder, COMPOSITE) or find_emergence(curve(ladder, sizes, COMPOSITE))
    if finding.verdict == "found" and any(point.capped for point in ladder):
        reason = (
            "Accuracy seems to surge, but some runs were stopped by the cap on steps. Raise horizon_scale."
        )
        return Finding("undetermined", reason)
    return finding


def _named(finding: Finding, metric: str, axis: str) -> dict[str, Any]:
    value = asdict(finding)
    details = value.pop("details")
    return value | {"metric": metric, "axis": axis} | details


def _ladder(ladder: list[Point], along: str) -> list[dict[str, Any]]:
    """Each point with an interval for every metric."""
    if not ladder:
        return []
    sizes = [getattr(point, along) for point in ladder]
    intervals = {
        metric: curve(ladder, sizes, metric).intervals(0, np.inf if "bits" in metric else 1)
        for metric in ladder[0].records[0].tallies
    }
    return [
        {
            "params": point.params,
            "total_params": point.total_params,
            "data": point.level,
            "context": point.context,
            "seeds": len(point.records),
            "capped": point.capped,
            **{metric: values[i]._asdict() for metric, values in intervals.items()},
        }
        for i, point in enumerate(ladder)
    ]
