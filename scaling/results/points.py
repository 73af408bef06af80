"""A corpus's finished runs, gathered into points and curves."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scaling.evaluation.metrics import metric_named
from scaling.evaluation.record import Record
from scaling.laws import Curve
from scaling.laws.curve import IntervalJson
from scaling.results.schema import CurvePoint, with_keys
from scaling.study.coordinates import Settings
from scaling.study.plan import CorpusPlan, second_level
from scaling.training.run import Run, best_check


@dataclass(frozen=True)
class Point:
    """The seeds at one set of coordinates."""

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
        if (record := records.get(cell.run)) and not record.failed:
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


def curve(points: list[Point], x: list[int], metric: str) -> Curve:
    """`metric` at each of `points`, which were all scored on the same test passages."""
    counts = np.array(points[0].records[0].tallies[metric][1])
    sums = np.full((len(points), max(len(point.records) for point in points), len(counts)), np.nan)
    for row, point in zip(sums, points, strict=True):
        row[: len(point.records)] = [record.tallies[metric][0] for record in point.records]
    return Curve.from_tallies(np.array(x), sums, counts)


def intervals(curve: Curve, metric: str) -> list[IntervalJson]:
    return [interval.to_json() for interval in curve.intervals(0, metric_named(metric).upper_limit)]
