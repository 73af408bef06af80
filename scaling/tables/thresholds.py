"""Emergence and convergence from a table of accuracies."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Unpack

import numpy as np

from scaling.errors import InputError
from scaling.laws import Baseline, Curve, Finding, explain_surge, find_convergence, find_emergence
from scaling.laws.finding import Details, FindingJson, SurgeExplanation
from scaling.laws.thresholds.convergence import MIN_SIZES
from scaling.tables import columns
from scaling.tables.columns import SIZES, ReadOptions
from scaling.tables.numbers import has_unit, read_number
from scaling.tables.table import Table, unit_of

_ACCURACIES = ("accuracy", "acc", "score")
_OVERSHOOT = 1.05  # a value between 1 and this is a bad accuracy; a larger one is something else


@dataclass(frozen=True)
class Threshold:
    """One curve's findings. `product` says whether a surge is more than a product of step accuracies."""

    group: dict[str, Any]
    x: str
    y: str
    emergence: Finding
    convergence: Finding
    product: SurgeExplanation | None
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
    off too. If `y` is a task of `steps` steps, `step_accuracy` names the accuracy of one.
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
        size, score = group.column(x, SIZES["params"], "--x"), group.column(y, _ACCURACIES, "--y")
        loss, step, spread = (name and group.column(name) for name in (bits, step_accuracy, error))
        count, baseline = steps, _baseline(group, chance, percent)
        if columns.is_study(group):
            group, loss = columns.study_rows(group, size), loss or "bits_per_symbol"
            if not step and (task := re.fullmatch(r"accuracy_(\d+)", score)):
                step, count = "accuracy", int(task[1])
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
        if not pool:
            columns.refuse_mixtures(group, [size], [score, loss, step, spread])

        def curve(column: str, errors: np.ndarray | None = None) -> Curve:
            values = group.numbers(column, power=powers.get(column))
            return Curve.from_runs(group.numbers(size, sizes=True), values, errors)

        accuracy = curve(score, group.numbers(spread, power=powers[spread]) if spread else None)
        in_bits = curve(loss) if loss else None
        level = baseline.accuracy if baseline else None
        emergence = find_emergence(accuracy, level)
        convergence = find_convergence(accuracy, baseline, bits=in_bits, tolerance=tolerance)
        product = explain_surge(curve(step), {count: accuracy}, in_bits) if step and count else None
        return Threshold(group.group, size, score, emergence, convergence, product, level, accuracy)

    found = columns.for_each(groups, one)
    if all(reasons := [each.curve.too_short(MIN_SIZES, "A threshold") for each in found]):
        equal = " All sizes are equal." if len(found[0].curve.x) == 1 else ""
        raise InputError(f"Column {found[0].x!r}: {reasons[0]}{equal}")
    return found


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
