"""A corpus's finished runs, gathered into points and curves."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from scaling.laws import Curve
from scaling.study.plan import CorpusPlan
from scaling.training import Record, Run


@dataclass(frozen=True)
class Point:
    """The seeds of one place in the sweep."""

    params: int
    level: int
    context: int
    records: list[Record]

    @property
    def total_params(self) -> int:
        return self.records[0].run.shape.total_params(self.records[0].alphabet)

    @property
    def capped(self) -> bool:
        return any(record.ending == "capped" for record in self.records)

    @property
    def validation_bits(self) -> float:
        return float(np.mean([min(bits for _, bits in record.validation) for record in self.records]))

    @property
    def tokens(self) -> int:
        """Symbols seen in a budget run."""
        return self.records[0].tokens


def gather(corpus: CorpusPlan, records: dict[Run, Record]) -> list[Point]:
    """Points in order of size. Runs that failed or have not finished are left out."""
    places = defaultdict(list)
    for cell in corpus.cells:
        if (record := records.get(cell.run)) and not record.failed:
            places[cell.run.shape.params, cell.level, cell.run.shape.context].append(record)
    return [Point(*place, seeds) for place, seeds in sorted(places.items())]


def curve(points: list[Point], x: list[int], metric: str) -> Curve:
    """`metric` at each of `points`, which were all scored on the same test passages."""
    counts = np.array(points[0].records[0].tallies[metric][1])
    sums = np.full((len(points), max(len(point.records) for point in points), len(counts)), np.nan)
    for row, point in zip(sums, points, strict=True):
        row[: len(point.records)] = [record.tallies[metric][0] for record in point.records]
    return Curve.from_tallies(np.array(x), sums, counts)
