"""Runs that stopped far short of what their own study shows can be learnt."""

import math
from collections import defaultdict
from functools import partial
from itertools import combinations
from statistics import median

from scaling.evaluation.record import Record
from scaling.parsing.sizes import format_size
from scaling.results.schema import StalledRun
from scaling.study.plan import Cell, CorpusPlan, Plan
from scaling.training.run import Run, best_check

_FAR = 1.15  # times the better run's loss
_LEAST = 0.1  # bits
_SAMPLING = 8  # bits, over the square root of the training symbols: small samples differ by themselves
_UNLUCKY = 3  # times what a sample costs symbol frequencies: one that lacks a whale's theme is no stall
_LATE = 3  # times the data
_BEYOND_NOISE = 5  # times the usual difference between two seeds


def stalled_runs(corpus: CorpusPlan, records: dict[Run, Record]) -> dict[Run, str]:
    """Those that ended as stalled, or that validate far behind another seed or a smaller model; with why.

    Only converged runs on the same data size, context and fold are compared: on a budget, a larger model may
    well be worse.
    """
    stalled, groups = {}, defaultdict[tuple, dict[Cell, float]](dict)
    for cell in corpus.cells:
        if not (record := records.get(cell.run)) or record.failed:
            continue
        if cell.restarted:
            stalled[cell.run] = f"It stayed far behind, and started again as {cell.run.again().id}."
        elif record.ending == "stalled":
            stalled[cell.run] = "It stayed far behind the classical predictor."
        elif cell.run.regime == "converged" and not cell.check:
            loss = best_check(record.validation)[1]
            groups[cell.run.corpus, cell.level, cell.run.shape.context][cell] = loss
    every = {cell: loss for losses in groups.values() for cell, loss in losses.items()}
    behind = {cell: why for losses in groups.values() for cell, why in _behind(losses, records).items()}
    return stalled | {cell.run: why for cell, why in behind.items() if not _only_late(cell, every, behind)}


def stalled_rows(plan: Plan, records: dict[Run, Record]) -> list[StalledRun]:
    return [
        StalledRun(
            id=cell.run.id, corpus=name, params=at.params, data=at.data, seed=cell.run.seed, reason=why
        )
        for name, corpus in plan.corpora.items()
        for reasons in [stalled_runs(corpus, records)]
        for cell in corpus.cells
        if (why := reasons.get(cell.run))
        for at in [cell.coordinates]
    ]


def _far(cell: Cell, loss: float, better: float) -> bool:
    return loss > max(_FAR * better, better + _LEAST + _SAMPLING / math.sqrt(cell.run.unique_tokens))


def _only_late(cell: Cell, losses: dict[Cell, float], behind: dict[Cell, str]) -> bool:
    """Whether it lies on a steep rise with data, which some samples reach sooner: no stall, but a seed's
    shift.

    Then its seed catches up with more data, and with a few times less no seed was far ahead of it.
    """
    ladder = [one for one in losses if (one.run.shape, one.settings) == (cell.run.shape, cell.settings)]
    less = max((one.level for one in ladder if _LATE * one.level <= cell.level), default=None)
    earlier = [losses[one] for one in ladder if one.level == less]
    later = [one for one in ladder if one.run.seed == cell.run.seed and one.level > cell.level]
    return (
        bool(earlier)
        and not _far(cell, losses[cell], min(earlier))
        and any(one not in behind for one in later)
    )


def _behind(losses: dict[Cell, float], records: dict[Run, Record]) -> dict[Cell, str]:
    points = defaultdict[tuple, dict[Cell, float]](dict)
    for cell, loss in losses.items():
        points[cell.coordinates.params, cell.settings][cell] = loss
    best = {key: min(seeds.values()) for key, seeds in points.items()}
    far = partial(_far, next(iter(losses)))
    pairs = (sorted(pair) for seeds in points.values() for pair in combinations(seeds.values(), 2))
    noise = median([worse - better for better, worse in pairs if not far(worse, better)] or [0])
    frequencies = {cell: records[cell.run].frequency_bits for cell in losses}
    luckiest, stalled = min(frequencies.values()), {}
    for (params, settings), seeds in points.items():
        rivals = {"another seed": best[params, settings]}
        # A shape or a setting that loses to its rival has not stalled: it is the worse choice.
        if best[params, settings] == min(loss for (size, _), loss in best.items() if size == params):
            smaller = sorted((size, loss) for (size, _), loss in best.items() if size < params)
            rivals |= {f"a model of {format_size(size, 2)}": loss for size, loss in smaller}
        rival = min(rivals, key=rivals.__getitem__)
        for cell, loss in seeds.items():
            own = loss - _UNLUCKY * (frequencies[cell] - luckiest)
            if far(own, rivals[rival]) and own - rivals[rival] > _BEYOND_NOISE * noise:
                stalled[cell] = f"It validates at {loss:.2f} bits, and {rival} at {rivals[rival]:.2f}."
    return stalled
