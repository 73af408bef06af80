"""Spend a study's extra budget on the sizes and seeds that most narrow its open findings."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

from pydantic import TypeAdapter

from scaling import __version__
from scaling.data import split
from scaling.errors import InputError
from scaling.laws import Finding
from scaling.models import Architecture
from scaling.models.architecture import MAX_PARAMS, MIN_PARAMS
from scaling.results.findings import Findings
from scaling.results.points import Point
from scaling.results.summary import findings
from scaling.study.file import Refine, Study
from scaling.study.plan import Cell, Plan, Planner
from scaling.study.store import Store
from scaling.training import Run

_WORTHWHILE = 0.02  # the least share of a finding's uncertainty that is worth runs
_OVERHEAD = 0.02  # of the budget, counted against any step so that the cheapest is not always best
_FEWEST_SWEPT = 3  # with fewer sizes along it, the study does not ask about an axis
_FEWEST_SYMBOLS = 64
_SAME = 0.1  # sizes this close, as a share, are one
_STEPS = TypeAdapter(list[tuple[str, list[Cell]]])


class _Step(NamedTuple):
    """Runs for one place on a ladder."""

    corpus: str
    cells: list[Cell]
    gain: float


def refine(
    study: Study, store: Store, plan: Plan, fits: Callable[[Run], bool] = lambda _: True
) -> Plan | None:
    """`plan`, whose runs are all finished, with one more step for each open finding; None if there is none.

    Each round is remembered, so a study that is run again grows in the same way.
    """
    if study.refine is None:
        return None
    inputs = [
        "refine",
        __version__,
        study.refine.model_dump(),
        study.seeds,
        [run.id for run in plan.runs()],
        list(plan.corpora),
    ]
    kept = store.remember(
        inputs,
        lambda: _STEPS.dump_python([step[:2] for step in _round(study, store, plan, fits)], mode="json"),
    )
    corpora = dict(plan.corpora)
    for name, cells in _STEPS.validate_python(kept):
        corpora[name] = replace(corpora[name], cells=[*corpora[name].cells, *cells])
    return replace(plan, corpora=corpora) if kept else None


def _round(study: Study, store: Store, plan: Plan, fits: Callable[[Run], bool]) -> Iterator[_Step]:
    assert study.refine
    records = store.records(plan)
    most_runs, most_flops = study.refine.runs or math.inf, study.refine.flops or math.inf
    spent = {cell.run for corpus in plan.corpora.values() for cell in corpus.cells if cell.refined}
    runs, flops = len(spent), float(sum(records[run].flops for run in spent))

    def flops_of(step: _Step) -> float:
        return sum(plan.expected_flops(cell.run) for cell in step.cells)

    def value(step: _Step) -> float:
        return step.gain / (max(len(step.cells) / most_runs, flops_of(step) / most_flops) + _OVERHEAD)

    questions = []
    for name, corpus in plan.corpora.items() if runs < most_runs else []:
        folds = [split(store.corpus(digest)) for digest in corpus.folds or [corpus.digest]]
        planner = Planner(study, study.corpora[name], folds, plan.precision)
        options = _Options(
            name, planner, corpus.cells, findings(store, plan, name, records), study.refine, fits
        )
        questions += [list(options.along_params()), list(options.along_data())]
    taken: set[tuple[str, Cell]] = set()
    for steps in sorted(filter(None, questions), key=lambda steps: -max(map(value, steps))):
        for step in sorted(steps, key=value, reverse=True):
            cells = {(step.corpus, cell) for cell in step.cells}
            if runs + len(cells) <= most_runs and flops + flops_of(step) <= most_flops and not cells & taken:
                runs, flops, taken = runs + len(cells), flops + flops_of(step), taken | cells
                yield step
                break


@dataclass(frozen=True)
class _Options:
    """The steps that are open to one corpus."""

    name: str
    planner: Planner
    cells: list[Cell]
    found: Findings
    settings: Refine
    fits: Callable[[Run], bool]  # on the machines that there are

    def along_params(self) -> Iterator[_Step]:
        ladders = self.found.ladders
        for size, gain in self._candidates(
            self.found.convergence, ladders.by_params, "params", MIN_PARAMS, MAX_PARAMS
        ):
            # The ladders that this one is compared with must reach as far, or it would seem limited by them.
            inside = ladders.by_params[0].params <= size <= ladders.by_params[-1].params
            others = [] if inside else [ladders.with_less_data, ladders.with_less_context]
            tops = [ladder[0] for ladder in (ladders.by_params, *others) if ladder]
            known = [point.records[0].run.shape for point in ladders.by_params if point.params == size]
            shape = known[0] if known else self.planner.study.architecture.of_size(size)
            yield from self._step([(replace(shape, context=top.context), top.level) for top in tops], gain)

    def along_data(self) -> Iterator[_Step]:
        ladder = self.found.ladders.by_data
        most = math.inf if self.planner.study.sweep.budgets else self.planner.available
        for size, gain in self._candidates(self.found.emergence, ladder, "level", _FEWEST_SYMBOLS, most):
            yield from self._step([(ladder[0].records[0].run.shape, size)], gain)

    def _candidates(
        self, finding: Finding, ladder: list[Point], along: str, least: float, most: float
    ) -> Iterator[tuple[int, float]]:
        """An open finding's candidates, as round sizes within the limits."""
        settled = finding.verdict == "found" and finding.details.get("ended", True)
        narrow = settled and (finding.high or 0) <= self.settings.within * (finding.low or 0)
        sizes = [getattr(point, along) for point in ladder]
        swept = [size for size, point in zip(sizes, ladder, strict=True) if point.swept]
        if narrow or len(swept) < _FEWEST_SWEPT:
            return
        growth = self.settings.growth
        for candidate, gain in finding.acquisition.items():
            if gain < _WORTHWHILE:
                continue
            limited = min(max(candidate, least, swept[0] / growth), most, swept[-1] * growth)
            size = int(min(float(f"{limited:.2g}"), most))
            if candidate in sizes:
                yield int(candidate), gain
            elif all(abs(size / known - 1) > _SAME for known in sizes):
                yield size, gain

    def _step(self, places: list[tuple[Architecture, int]], gain: float) -> Iterator[_Step]:
        """As many new seeds at each place as the sweep has, if such runs are possible here."""
        cells = []
        try:
            for (shape, level), settings in product(places, self.planner.study.sweep.setting_grid):
                first = sum(
                    (one.run.shape, one.level, one.settings) == (shape, level, settings) for one in self.cells
                )
                for seed in range(first, first + self.planner.repeats):
                    cells.append(replace(self.planner.cell(shape, level, settings, seed), refined=True))
        except InputError:  # too small a budget for the model
            return
        if all(self.fits(cell.run) for cell in cells):
            yield _Step(self.name, cells, gain)
