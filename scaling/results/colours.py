"""From a transfer's records to its red and blue curves."""

from collections import Counter

import numpy as np

from scaling.evaluation.metrics import COMPOSITE, metric_named
from scaling.evaluation.record import Record, shared_metrics
from scaling.measures.transfer.gaps import Colour
from scaling.study.transfer_plan import Arm, plain, searched
from scaling.training import Run


def colours_of(records: dict[Run, Record], arm: Arm) -> tuple[Colour, Colour] | None:
    """Red and blue, in the seeds that both have. None unless every size has two."""
    sizes, seeds = (sorted({getattr(run, key) for run in arm.runs}) for key in ("unique_tokens", "seed"))
    pairs = {}
    for run in arm.runs:
        if (red := finalists(records, run)) and (blue := finalists(records, searched(run))):
            pairs[sizes.index(run.unique_tokens), run.seed] = red, blue
    if min(Counter(size for size, _ in pairs)[size] for size in range(len(sizes))) < 2:
        return None
    first = next(iter(pairs.values()))[0][0]
    every = [record for pair in pairs.values() for side in pair for record in side]
    counts = {m: np.array(first.tallies[m][1]) for m in shared_metrics(every) if sum(first.tallies[m][1])}
    if COMPOSITE not in counts:
        return None

    def colour(side: int) -> Colour:
        sums = {m: np.full((len(sizes), len(seeds), len(counts[m])), np.nan) for m in counts}
        validated = {m: np.full((len(sizes), len(seeds)), np.nan) for m in counts if m in first.validated}
        for index, pair in pairs.items():
            for metric in counts:
                chosen = favoured(pair[side], metric)
                sums[metric][index] = chosen.tallies[metric][0]
                if metric in validated:
                    validated[metric][index] = chosen.validated[metric]
        return Colour(np.array(sizes, float), sums, counts, validated)

    return colour(0), colour(1)


def finalists(records: dict[Run, Record], run: Run) -> list[Record]:
    """`run` and the run that keeps nothing, if both have finished: a failed run is no evidence."""
    found = [record for one in (plain(run), run) if (record := records.get(one)) and not record.failed]
    return found if len(found) == 2 else []


def favoured(records: list[Record], metric: str) -> Record:
    """The one that validation favours in this metric. For a task, which validation lacks, it goes by bits."""
    metric = metric if metric in records[0].validated else "bits_per_symbol"
    return (min if metric_named(metric).lower_is_better else max)(
        records, key=lambda record: record.validated[metric]
    )
