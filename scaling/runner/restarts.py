"""Give each stalled run one more attempt, if its study shows that there is something for it to learn."""

from dataclasses import replace

from scaling.evaluation.record import Record
from scaling.results.stalls import stalled_runs
from scaling.study.plan import Cell, CorpusPlan, Plan
from scaling.training import Run


def restart(plan: Plan, records: dict[Run, Record]) -> Plan | None:
    """`plan`, whose runs are all finished, with the new attempts; None if there are none."""
    corpora = {name: _with_restarts(corpus, records) for name, corpus in plan.corpora.items()}
    return None if corpora == plan.corpora else replace(plan, corpora=corpora)


def _with_restarts(corpus: CorpusPlan, records: dict[Run, Record]) -> CorpusPlan:
    stalled, smallest = stalled_runs(corpus, records), dict[tuple[int, int], int]()
    for cell in corpus.cells if stalled else ():
        if cell.run in records and cell.run not in stalled and not records[cell.run].failed:
            at = cell.coordinates
            smallest[at.data, at.context] = min(at.params, smallest.get((at.data, at.context), at.params))

    def attempts(cell: Cell) -> list[Cell]:
        if cell.run not in stalled or cell.run.attempt or cell.restarted or cell.check:
            return [cell]
        at = cell.coordinates
        if (
            smallest.get((at.data, at.context), at.params + 1) > at.params
        ):  # no model this small has learnt it
            return [cell]
        return [replace(cell, restarted=True), replace(cell, run=cell.run.again())]

    return replace(corpus, cells=[attempt for cell in corpus.cells for attempt in attempts(cell)])
