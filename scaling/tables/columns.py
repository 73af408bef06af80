"""Which columns mean what, and which rows belong to one curve."""

import logging
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypedDict, TypeVar

import numpy as np

from scaling.errors import InputError
from scaling.parsing.header import shown
from scaling.tables.numbers import has_unit
from scaling.tables.reading import Mark, read_table
from scaling.tables.table import Table
from scaling.tables.trackers import finished_runs

SIZES = {
    "params": ("params", "parameters", "n_params", "num_params", "model_size", "N"),
    "tokens": ("tokens", "training_tokens", "n_tokens", "num_tokens", "num_input_tokens_seen", "D"),
    "unique_tokens": ("unique_tokens",),
    "flops": ("flop_budget", "flops", "flop", "training_flops", "training_flop", "compute", "C"),
}
LOSSES = ("loss", "bits_per_symbol", "test_loss", "val_loss", "validation_loss", "eval_loss")
REPEATS = ("seed", "random_seed", "repeat", "replicate", "rep", "trial", "fold")
_STUDY = ("id", "corpus", "regime", "status", "ending", "context")  # the columns of a study's runs.csv

_SECONDS_BETWEEN_LINES = 5

logger = logging.getLogger(__name__)

PerGroup = TypeVar("PerGroup")


class ReadOptions(TypedDict, total=False):
    where: Mapping[str, Any]  # only rows with these values
    sheet: str | None
    encoding: str
    decimal: Mark | None
    say: Callable[[str], None]  # is told of each row that is dropped; by default, a warning
    most_groups: int | None  # that can be drawn; more are refused before any is fitted


def groups_of(
    source: Any, by: str | Sequence[str], wanted: Iterable[str | None], options: ReadOptions
) -> list[Table]:
    if unknown := options.keys() - ReadOptions.__annotations__.keys():
        raise TypeError(f"There is no option {unknown.pop()!r}.")
    by, where = [by] if isinstance(by, str) else by, options.get("where", {})
    table = read_table(
        source,
        [*filter(None, wanted), *by, *where, *(name for names in SIZES.values() for name in names)],
        options.get("say", lambda text: warnings.warn(text, stacklevel=2)),
        encoding=options.get("encoding", "utf-8"),
        sheet=options.get("sheet"),
        decimal=options.get("decimal"),
    )
    table = table.where(where)
    if not is_study(table):
        table = finished_runs(table, [table.column(name) for name in where])
    groups = table.groups(by)
    if (most := options.get("most_groups")) and len(groups) > most:
        raise InputError(
            f"There is room for {most} and there are {len(groups)} results to draw. Choose with `where`."
        )
    return groups


def for_each(groups: list[Table], work: Callable[[Table], PerGroup]) -> list[PerGroup]:
    """A group that cannot be used is dropped with a warning, unless none can."""
    results, refusals, said = [], [], time.monotonic()
    for done, group in enumerate(groups):
        if time.monotonic() - said >= _SECONDS_BETWEEN_LINES:
            logger.info(f"Fitted {done:,} of {len(groups):,} groups")
            said = time.monotonic()
        try:
            results.append(work(group))
        except InputError as error:
            refusals.append(group.about(str(error)))
    if not results:
        raise InputError(refusals[0])
    for refusal in refusals:
        groups[0].say(f"Left out {refusal}")
    return results


def is_study(table: Table) -> bool:
    return set(_STUDY) <= set(table.header)


def study_rows(table: Table, along: str | None, *, all_data: bool = False) -> Table:
    """The rows of runs.csv that the study itself would use, for a law or for a curve `along` a size.

    With `all_data`, a curve along model size keeps every data size.
    """
    if table.find("role"):
        table = table.keep(role == "sweep" for role in table.labels("role"))
        if not table.rows:
            raise InputError("These runs belong to transfers, not to a sweep.")
    for column in ("corpus", "regime"):
        if len(set(table.labels(column))) > 1:
            raise InputError(f"The runs differ in {column}, and no fit mixes those. Add --by {column}.")
    table = table.keep((end != "diverged" for end in table.labels("ending")), "the run diverged")
    table = table.keep((end != "capped" for end in table.labels("ending")), "the step limit stopped the run")
    table = table.keep((end != "stalled" for end in table.labels("ending")), "the run stalled")
    if table.find("curves"):
        table = table.keep(curves != "none" for curves in table.labels("curves"))
    if not table.rows:
        raise InputError("No run finished without diverging, stalling or reaching the step limit.")
    if along != "context":
        contexts = table.numbers("context")
        table = table.keep(contexts == contexts.max(), "the context is not the longest")
    if along is None:
        return table
    data = table.find("flop_budget", "token_budget") or "unique_tokens"
    other = data if along in ("params", "total_params", "width") else "params"
    if other == data and all_data:
        return table
    if other == "params" and along != "context" and table.find("curves"):
        return table.keep(curves == "data" for curves in table.labels("curves"))
    held, sizes = table.numbers(other), table.numbers(along if other == data else data)
    best = max(set(held), key=lambda value: (len(set(sizes[held == value])), value))
    if len(set(held)) > 1:
        table.note(
            f"Using the runs with {other} = {best:.0f}, which have the most sizes. --where picks others."
        )
    return table.keep(held == best)


def positive(table: Table, sizes: Iterable[str], loss: str | None = None) -> Table:
    """Without the rows that lack a finite value above zero in one of these columns."""
    for column in [*sizes, *filter(None, [loss])]:
        values = table.numbers(column, sizes=column != loss)
        table = table.valid(column, (values > 1e-30) & (values < 1e40), "a finite number above zero")
        if column == loss:
            continue
        values = table.numbers(column, sizes=True)
        marked = np.array(list(map(has_unit, table.labels(column))))
        if 0 < marked.sum() < len(marked) and values[marked].min() > 1e4 * values[~marked].max():
            row = int(marked.argmin())
            raise InputError(
                f"Row {table.rows[row][0]}, column {column!r} holds {values[row]:g}, among sizes like "
                f"{table.labels(column)[marked.argmax()]}. Give every size its unit."
            )
    return table


def refuse_mixtures(table: Table, sizes: Sequence[str], scores: Iterable[str | None]) -> None:
    """Rows of equal sizes are taken for repeats, so they must not differ in what was run."""
    keys = [table.numbers(column, sizes=True) for column in sizes]
    if repeat := table.find(*REPEATS):
        keys.append(np.array(table.labels(repeat), str))
    points = defaultdict(list)
    for row, key in enumerate(zip(*keys, strict=True)):
        points[key].append(row)
    if not (shared := [rows for rows in points.values() if len(rows) > 1]):
        return
    other_sizes = {table.find(*names) for names in SIZES.values()}
    others = [column for column in table.header if column and column not in (*sizes, *scores)]
    for column in others:
        labels = table.labels(column)
        # Names that are unique to each row only tell repeats apart.
        kinds = len(set(labels) - {""}) <= len(labels) / 2
        for rows in shared if kinds or column in other_sizes else []:
            if unlike := [row for row in rows if labels[row] != labels[rows[0]]]:
                first, second = rows[0], unlike[0]
                raise InputError(
                    f"Rows {table.rows[first][0]} and {table.rows[second][0]} have the same "
                    f"{' and '.join(sizes)} but differ in {column!r} ({shown(labels[first])}, "
                    f"{shown(labels[second])}). Separate them with --by or --where, or take them for repeats "
                    "with --pool."
                )
    if not repeat and any(len(set(table.labels(column))) > 1 for column in others):
        first, second = (table.rows[row][0] for row in shared[0][:2])
        table.note(f"Rows of equal size, like {first} and {second}, are taken for repeats. If not, use --by.")
