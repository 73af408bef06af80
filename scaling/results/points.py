"""A corpus's finished runs, gathered into points and curves."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, Literal

import numpy as np

from scaling.evaluation.metrics import metric_named
from scaling.evaluation.record import Record
from scaling.laws import Curve
from scaling.laws.curve import IntervalJson
from scaling.results.schema import CurvePoint, with_keys
from scaling.study.coordinates import Settings
from scaling.study.plan import CorpusPlan, second_level
from scaling.training.run import Run, best_check

Along = Literal["params", "level", "context"]


@dataclass(frozen=True, eq=False)
class Point:
    """The seeds, or the folds, at one set of coordinates."""

    params: int
    level: int
    context: int
    records: list[Record]
    swept: bool  # whether the sweep has it, and not only refinement
    settings: Settings = ()

    @property
    def total_params(self) -> int:
        return self.records[0].run.shape.total_params(self.records[0].alphabet)

    @property
    def capped(self) -> bool:
        return any(record.ending == "capped" for record in self.records)

    @property
    def validation_bits(self) -> float:
        return float(np.mean([best_check(record.validation)[1] for record in self.records]))

    @property
    def tokens(self) -> int:
        """Symbols seen in a budget run."""
        return self.records[0].tokens

    def to_json(self) -> CurvePoint:
        point: CurvePoint = {
            "params": self.params,
            "total_params": self.total_params,
            "data": self.level,
            "context": self.context,
            "seeds": len(self.records),
            "capped": self.capped,
        }
        return with_keys(point, dict(self.settings))


def gather(corpus: CorpusPlan, records: dict[Run, Record]) -> list[Point]:
    """Points in order of size, each at the swept settings that validate best there.

    Runs that failed or have not finished are left out.
    """
    seeds, rivals = defaultdict(list), defaultdict(list)
    for cell in corpus.cells:
        if (record := records.get(cell.run)) and not (record.failed or cell.check):
            seeds[cell.coordinates.point].append(record)
    swept = {cell.coordinates.point for cell in corpus.swept}
    for at, found in sorted(seeds.items()):
        point = Point(at.params, at.data, at.context, found, at in swept, at.settings)
        rivals[at._replace(settings=())].append(point)
    return [min(points, key=lambda point: point.validation_bits) for points in rivals.values()]


@dataclass(frozen=True)
class Ladders:
    """The curves through a corpus's points. The sweep decides where they lie, and refinement adds to them."""

    points: list[Point]
    _grids: dict[str, Curve] = field(default_factory=dict, init=False, repr=False, compare=False)

    def having(self, metric: str, ladder: list[Point] | None = None) -> list[Point]:
        """The points with a run that was scored in `metric`. One whose weights were not kept may lack it."""
        points = self.points if ladder is None else ladder
        return [point for point in points if any(metric in record.tallies for record in point.records)]

    def curve(self, ladder: list[Point], along: Along, metric: str) -> Curve:
        """All points are resampled at once, so a point has the same replicates on every ladder."""
        scored = self.having(metric)
        if metric not in self._grids:
            self._grids[metric] = _resampled(scored, metric)
        sizes = np.array([getattr(point, along) for point in ladder], float)
        return replace(self._grids[metric][[scored.index(point) for point in ladder]], x=sizes)

    @cached_property
    def main(self) -> list[Point]:
        """The points at the longest context. Shorter ones serve only to show whether context is a limit."""
        longest = max((point.context for point in self.points), default=0)
        return [point for point in self.points if point.context == longest]

    @cached_property
    def levels(self) -> list[int]:
        return sorted({point.level for point in self.main if point.swept})

    @cached_property
    def by_params(self) -> list[Point]:
        """The model ladder, at the sweep's most data."""
        return [point for point in self.main if point.level == self.levels[-1]]

    @cached_property
    def by_data(self) -> list[Point]:
        """The data ladder, for the largest model of those that have the most of it."""
        rungs = Counter(point.params for point in self.main if point.swept)
        params = max(rungs, key=lambda params: (rungs[params], params), default=0)
        return [point for point in self.main if point.params == params]

    @cached_property
    def with_less_data(self) -> list[Point]:
        level = second_level(self.levels)
        return [point for point in self.main if point.level == level]

    @cached_property
    def with_less_context(self) -> list[Point]:
        shorter = max(
            {point.context for point in self.points} - {point.context for point in self.main}, default=0
        )
        return [point for point in self.points if point.context == shorter]


def _resampled(points: list[Point], metric: str) -> Curve:
    """Runs on different corpora are folds of one, and each fold has test passages of its own."""
    runs = [
        (row, record.run, record.tallies[metric])
        for row, point in enumerate(points)
        for record in point.records
        if metric in record.tallies
    ]
    folds = {run.corpus: counts for _, run, (_, counts) in sorted(runs, key=lambda one: one[1].seed)}
    starts = dict(zip(folds, accumulate(map(len, folds.values()), initial=0), strict=False))
    counts = np.concatenate(list(folds.values()))
    units: list[Any] = list(folds) if len(folds) > 1 else sorted({run.seed for _, run, _ in runs})
    sums, added = np.zeros((2, len(points), len(units), len(counts)))
    for row, run, (tally, _) in runs:
        unit, start = units.index(run.corpus if len(folds) > 1 else run.seed), starts[run.corpus]
        sums[row, unit, start : start + len(tally)] += tally
        added[row, unit, start : start + len(tally)] += 1
    grid = np.array([(point.params, point.level, point.context) for point in points], float)
    return Curve.from_tallies(grid[:, 0], sums / np.where(added, added, np.nan), counts, grid)


def intervals(curve: Curve, metric: str) -> list[IntervalJson]:
    return [interval.to_json() for interval in curve.intervals(0, metric_named(metric).upper_limit)]
