"""Emergence and convergence from a table of accuracies."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Unpack

import numpy as np

from scaling.errors import InputError
from scaling.laws import (
    Baseline,
    Curve,
    Finding,
    against_other_data,
    compare_with_product,
    find_convergence,
    find_emergence,
)
from scaling.laws.finding import Details, FindingJson, ProductTest
from scaling.laws.thresholds.convergence import MIN_SIZES
from scaling.laws.thresholds.limits import second_level
from scaling.tables import columns
from scaling.tables.columns import SIZES, ReadOptions
from scaling.tables.data_sizes import by_data_size, data_column
from scaling.tables.numbers import has_unit, read_number
from scaling.tables.table import Table, unit_of

_ACCURACIES = ("accuracy", "acc", "score")
_LOWER_IS_BETTER = re.compile(
    r"(?<![a-z])(loss(es)?|err(ors?)?|perplexity|ppl|nll|bits|bp[bc]|nats|(cross)?entropy|xent|wer|cer|r?mse|mae|brier)(?![a-z])"
)
_OVERSHOOT = 1.05  # a value between 1 and this is a bad accuracy; a larger one is something else


@dataclass(frozen=True)
class Threshold:
    """One curve's findings. `product` says whether the task is more than a product of step accuracies."""

    group: dict[str, Any]
    x: str
    y: str
    emergence: Finding
    convergence: Finding
    product: ProductTest | None
    chance: float | None
    curve: Curve = field(repr=False)

    def to_json(self) -> dict[str, FindingJson | dict[str, Any]]:
        named: Details = {"metric": self.y, "axis": self.x}
        return {
            "group": self.group,
            "emergence": FindingJson({**self.emergence.to_json(), **named, "product": self.product}),
            "convergence": FindingJson({**self.convergence.to_json(), **named}),
        }


def threshold(
    table: Any,
    x: str | None = None,
    y: str | None = None,
    *,
    by: str | Sequence[str] = (),
    chance: float | str | None = None,
    tolerance: float | None = None,
    error: str | None = None,
    bits: str | None = None,
    step_accuracy: str | None = None,
    steps: int | None = None,
    percent: bool = False,
    pool: bool = False,
    **options: Unpack[ReadOptions],
) -> list[Threshold]:
    """Find where the accuracy `y` emerges and converges along the size `x`, in a DataFrame or a table file.

    `chance` is a level or a column. `error` names standard errors of `y`, and `bits` a loss that must level
    off too. If `y` is a task of `steps` steps, `step_accuracy` names the accuracy of one. If the table has
    several data sizes, the curve is the one at the most data, and a plateau is compared with one at less.
    """
    if (step_accuracy is None) != (steps is None) or (steps is not None and steps < 2):
        raise InputError("Give both --step-accuracy and --steps, with at least 2 steps.")

    groups = columns.groups_of(table, by, [x, y, *_ACCURACIES], options)

    @cache
    def power_of(column: str) -> int:
        """The same for every group."""
        whole = replace(groups[0], rows=[row for group in groups for row in group.rows], group={})
        return _power(whole, column, percent)

    def one(group: Table) -> Threshold:
        size, score = group.column(x, SIZES["params"], "--x"), _accuracy_column(group, y)
        loss, step, spread = (name and group.column(name) for name in (bits, step_accuracy, error))
        count, baseline = steps, _baseline(group, chance, percent)
        if columns.is_study(group):
            group, loss = columns.study_rows(group, size, all_data=True), loss or "bits_per_symbol"
            if not step and (task := re.fullmatch(r"accuracy_(\d+)", score)):
                step, count = "accuracy", int(task[1])
            elif not step and (task := re.fullmatch(r"proofreading(?:_([2-9]|\d\d))?", score)):
                step, count = "proofreading_1", int(task[1] or 16)
            if not baseline and score == "accuracy" and group.find("baseline_accuracy"):
                baseline = Baseline(*(group.numbers(f"baseline_{m}")[0] for m in ("accuracy", "bits")))
        group = columns.positive(group, [size], loss)
        powers = {column: power_of(column) for column in filter(None, [score, step])}
        if spread:
            powers[spread] = _error_power(group, spread, score, powers[score])
        for column, power in powers.items():
            values = group.numbers(column, power=power)
            most, kind = (0.5, "a standard error") if column == spread else (1, "an accuracy")
            group = group.valid(column, (values >= 0) & (values <= most), f"{kind} from 0 to {most:.0%}")
        by_data = {} if pool else by_data_size(group, size)
        group = next(iter(by_data.values()), group)
        if not pool:
            columns.refuse_mixtures(group, [size], [score, loss, step, spread])

        def curve(rows: Table, column: str) -> Curve:
            errors = rows.numbers(spread, power=powers[spread]) if spread and column == score else None
            seeds = list(map(str, rows.labels(repeat))) if (repeat := rows.find(*columns.REPEATS)) else None
            values = rows.numbers(column, power=powers.get(column))
            return Curve.from_runs(rows.numbers(size, sizes=True), values, errors, seeds)

        def converges(rows: Table) -> Finding:
            in_bits = curve(rows, loss) if loss else None
            return find_convergence(curve(rows, score), baseline, bits=in_bits, tolerance=tolerance)

        accuracy, level = curve(group, score), baseline.accuracy if baseline else None
        emergence, convergence, product = find_emergence(accuracy, level), converges(group), None
        if len(by_data) > 1:
            most, less = by_data
            convergence = against_other_data(convergence, most, converges(by_data[less]), less)
        if step and count:
            in_bits, surges = curve(group, loss) if loss else None, emergence.verdict == "found"
            product = compare_with_product(
                curve(group, step), {count: accuracy}, {count: level or 0}, surges=surges, bits=in_bits
            )
        if emergence.details["shape"] == "declines" and "acc" not in score.casefold():
            emergence = emergence.noting(f"If lower is better in {score!r}, use `scaling fit` on it.")
        return Threshold(group.group, size, score, emergence, convergence, product, level, accuracy)

    found = columns.for_each(groups, one)
    if (data := data_column(groups[0], found[0].x)) and data in groups[0].group:
        found = _across_data(found, groups, data)
    if all(reasons := [each.curve.too_short(MIN_SIZES, "A threshold") for each in found]):
        equal = " All sizes are equal." if len(found[0].curve.x) == 1 else ""
        raise InputError(f"Column {found[0].x!r}: {reasons[0]}{equal}")
    return found


def _accuracy_column(table: Table, given: str | None) -> str:
    column = table.column(given, _ACCURACIES, "--y")
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column).casefold()
    if "acc" not in words and _LOWER_IS_BETTER.search(words):
        raise InputError(
            f"Column {column!r} is named as a loss or an error rate, and a threshold needs an accuracy. Use "
            "`scaling fit` on a loss, or give 1 minus an error rate. If higher is better in it, rename it."
        )
    return column


def _across_data(found: list[Threshold], groups: list[Table], data: str) -> list[Threshold]:
    """Where the groups are by data size, each plateau is compared with that at less data, or else at more."""
    sizes = {group.group[data]: float(group.numbers(data, sizes=True)[0]) for group in groups}
    families = defaultdict[tuple, dict[float, Finding]](dict)
    for one in found:
        families[tuple((one.group | {data: None}).values())][sizes[one.group[data]]] = one.convergence

    def compared(one: Threshold) -> Threshold:
        family, own = families[tuple((one.group | {data: None}).values())], sizes[one.group[data]]
        other = second_level(sorted(size for size in family if size <= own))
        if not (other := other or min((size for size in family if size > own), default=None)):
            return one
        return replace(one, convergence=against_other_data(one.convergence, own, family[other], other))

    return list(map(compared, found))


def _power(table: Table, column: str, percent: bool) -> int:
    """The power of ten of the column's bare numbers: -2 if they are percentages."""
    if percent:
        return -2
    bare = np.array([not has_unit(label) for label in table.labels(column)])
    values = table.numbers(column, power=0)
    known = np.isfinite(values) & bare
    if unit_of(column):
        if known.any() and 0 < values[known].max() <= 1:
            raise InputError(
                f"Column {column!r} is named as percentages, and none is above 1. Add --percent if they are; "
                "if they are fractions, take the % out of its name."
            )
        return -2
    if not np.any(over := known & (values > _OVERSHOOT)):
        return 0
    if "acc" in column.casefold() and np.all(values[known] > 1) and values[known].max() <= 100:
        table.note(f"Column {column!r} is above 1 throughout, so it is read as percentages.")
        return -2
    raise InputError(
        f"Row {table.rows[int(over.argmax())][0]}, column {column!r} holds {values[over][0]:g}, and an "
        "accuracy is at most 1. Add --percent if these are percentages. For a loss, use `scaling fit`."
    )


def _error_power(table: Table, column: str, score: str, score_power: int) -> int:
    """Standard errors are in the unit of the accuracy."""
    bare = not (unit_of(column) or any(map(has_unit, table.labels(column))))
    if bare and not score_power and any(map(has_unit, table.labels(score))):
        raise InputError(f"Column {score!r} has % signs and {column!r} has none. Add them, or add --percent.")
    return unit_of(column) or score_power


def _baseline(table: Table, chance: float | str | None, percent: bool) -> Baseline | None:
    level = None if chance is None else read_number(chance, ".")
    if level is None:
        if not (column := table.find("chance") if chance is None else table.column(str(chance))):
            return None
        levels = table.numbers(
            column, power=_power(table, column, percent) if table.numbers(column).any() else 0
        )
        if not len(levels := np.unique(levels[~np.isnan(levels)])):
            return None
        if len(levels) > 1:
            raise InputError(
                f"Column {column!r} differs between rows of one curve. Separate the tasks with --by."
            )
        level = float(levels[0])
    if not 0 <= level < 1:
        raise InputError(f"Chance lies from 0 up to 1, like 0.25 or 25%. It is {level:g}.")
    return Baseline(level)
