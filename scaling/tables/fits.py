"""A law from a table of runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Unpack

import numpy as np

from scaling import laws
from scaling.errors import InputError, suggest
from scaling.laws import FORMS, Advice, Choice, Forecast, Interval, IsoFlop, Law, Prediction, Runs
from scaling.laws.fitting.search import Objective
from scaling.laws.fitting.summary import LawJson, summarise
from scaling.parsing.sizes import parse_size
from scaling.tables import columns
from scaling.tables.columns import LOSSES, SIZES, ReadOptions
from scaling.tables.table import Table

LAWS = ("auto", *FORMS, "isoflop")
Size = float | str  # a number, or text like "1.3B"


class FitJson(LawJson):
    group: dict[str, Any]
    columns: dict[str, str]
    runs: int


@dataclass(frozen=True)
class Fit:
    """`columns` names the table's column for each of the law's sizes, and for `loss`."""

    group: dict[str, Any]
    columns: dict[str, str]
    model: Law | Choice | IsoFlop = field(repr=False)
    runs: Runs = field(repr=False)

    @property
    def law(self) -> Law | IsoFlop:
        return self.model.law if isinstance(self.model, Choice) else self.model

    @property
    def parameters(self) -> dict[str, Interval]:
        return self.law.parameters

    @property
    def objective(self) -> float:
        return self.law.objective

    def predict(self, **sizes: Size) -> Prediction:
        """The loss at `x`, or at `params` and `tokens` (and `unique_tokens`). Column names serve too."""
        named = {column.casefold(): size for size, column in self.columns.items()}
        known = {size for size in self.columns if size != "loss"}
        wanted = {name if name in known else named.get(name.casefold(), name): v for name, v in sizes.items()}
        if unknown := wanted.keys() - known:
            raise InputError(f"The law has no size {unknown.pop()!r}. Give {' and '.join(sorted(known))}.")
        return self._forecast().predict(**{name: _size(value) for name, value in wanted.items()})

    def best_sizes(self, flops: Size, unique_tokens: Size | None = None) -> Advice:
        """The sizes of least loss for `flops` = 6 params tokens, with at most `unique_tokens` of data."""
        if isinstance(self.model, IsoFlop) and not unique_tokens:
            return self.model.best_sizes(_size(flops))
        return laws.best_sizes(self._spending(), _size(flops), unique_tokens=_limit(unique_tokens))

    def size_for(self, loss: float, unique_tokens: Size | None = None) -> Advice:
        """The smallest size, or the fewest FLOPs, at which the loss falls to `loss`."""
        return laws.size_for(self._spending(), loss, unique_tokens=_limit(unique_tokens))

    def to_json(self) -> FitJson:
        runs = len(self.runs.loss)
        return {"group": self.group, **summarise(self.model), "columns": self.columns, "runs": runs}

    def _forecast(self) -> Forecast:
        if isinstance(self.model, IsoFlop):
            raise InputError(
                "IsoFLOP gives the best sizes for a budget, but no losses. Fit chinchilla for those."
            )
        return self.model

    def _spending(self) -> Forecast:
        if self.columns.get("tokens") == "unique_tokens":
            raise InputError(
                "This law is of training set size, not of tokens seen, so it says nothing of FLOPs. "
                "Use runs on fixed budgets, or a law of one size."
            )
        return self._forecast()


def fit(
    table: Any,
    law: str = "auto",
    *,
    x: str | None = None,
    y: str | None = None,
    params: str | None = None,
    tokens: str | None = None,
    unique_tokens: str | None = None,
    flops: str | None = None,
    by: str | Sequence[str] = (),
    objective: Objective = "huber",
    fixed: Mapping[str, float] | None = None,
    pool: bool = False,
    **options: Unpack[ReadOptions],
) -> Any:
    """Fit a law to a DataFrame or a table file. Returns a `Fit` or, with `by`, a list of them.

    `x` to `flops` name columns that lack the usual names; `y` is the loss. docs/tables.md has the rest.
    """
    law = law.strip().lower().replace("_", "-")
    if law not in LAWS:
        raise InputError(f"There is no law {law!r}. {suggest(law, LAWS)}")
    if law == "isoflop" and fixed:
        raise InputError("IsoFLOP has no parameters to fix.")
    given = {"x": x, "params": params, "tokens": tokens, "unique_tokens": unique_tokens, "flops": flops}

    def one(group: Table) -> Fit:
        names, loss = _size_columns(group, law, given), group.column(y, LOSSES, "--y")
        if columns.is_study(group):
            group = columns.study_rows(group, names.get("x"))
        group = columns.positive(group, names.values(), loss)
        if not pool:
            columns.refuse_mixtures(group, list(names.values()), [loss])
        runs = Runs(_sizes(group, names, law), group.numbers(loss))
        model: Law | Choice | IsoFlop
        if law == "isoflop":
            model = laws.fit_isoflop(runs)
            for reason in model.left_out:
                group.note(f"{reason} It is left out.")
        elif law == "auto":
            model = laws.choose_law(runs, objective=objective, fixed=fixed)
        else:
            model = laws.fit_law(law, runs, objective=objective, fixed=fixed)
        origins = {size: names.get(size, size) for size in runs.sizes}
        found = Fit(group.group, origins | {"loss": loss}, model, runs)
        if isinstance(found.law, Law):
            for run, ratio in islice(found.law.outliers.items(), 5):
                row = group.rows[run][0]
                group.note(f"Row {row}, column {loss!r} is {ratio:.2g} times the law's loss. Check it.")
        return found

    groups = columns.groups_of(table, by, [*given.values(), y, *LOSSES], options)
    fits = columns.for_each(groups, one)
    return fits if by else fits[0]


def _size_columns(table: Table, law: str, given: Mapping[str, str | None]) -> dict[str, str]:
    """The columns that the law's sizes come from. Any two of params, tokens and flops give the third."""
    found = {
        size: table.column(given[size]) if given[size] else table.find(*usual)
        for size, usual in SIZES.items()
    }
    names = {size: column for size, column in found.items() if column}
    of_one = "x" in FORMS[law].sizes if law in FORMS else law == "auto" and (given["x"] or len(names) < 2)
    if of_one:
        only = next(iter(names.values())) if len(names) == 1 else None
        if chosen := given["x"] or only or table.find("x"):
            return {"x": table.column(chosen)}
        if names:
            raise InputError(
                f"{table.name} has several size columns. Choose with --x: {', '.join(names.values())}."
            )
        raise table.lacks("size column under a usual name, such as params, tokens or flops", "--x")
    if given["x"]:
        raise InputError(f"The {law} law has several sizes. Name them with --params and --tokens, not --x.")
    converged = columns.is_study(table) and "converged" in table.labels("regime")
    if converged and law == "isoflop":
        raise InputError("These runs were trained to convergence, and IsoFLOP needs runs on fixed budgets.")
    if converged and not given["tokens"]:
        names["tokens"] = "unique_tokens"
    three: list[str] = [size for size in ("params", "tokens", "flops") if size in names]
    if len(three) < 2:
        missing = "tokens" if "params" in names else "params"
        table.column(None, SIZES[missing], f"--{missing}")  # which refuses, and says how to name it
    wanted: list[str] = three if law == "isoflop" else three[:2]
    if law == "data-constrained" or (law == "auto" and "unique_tokens" in names):
        names["unique_tokens"] = table.column(
            given["unique_tokens"], SIZES["unique_tokens"], "--unique-tokens"
        )
        wanted.append("unique_tokens")
    return {size: names[size] for size in wanted}


def _sizes(table: Table, names: Mapping[str, str], law: str) -> dict[str, np.ndarray]:
    sizes = {size: table.numbers(column, sizes=True) for size, column in names.items()}
    for size, other in (("params", "tokens"), ("tokens", "params")):
        if "x" not in sizes and size not in sizes:
            table.note(f"There is no column of {size}, so they are taken to be flops / (6 {other}).")
            sizes[size] = sizes["flops"] / (6 * sizes[other])
    if law == "isoflop":
        return {"flops": 6 * sizes["params"] * sizes["tokens"]} | sizes
    if "unique_tokens" in sizes:  # a run cannot have seen more distinct tokens than tokens
        sizes["unique_tokens"] = sizes["unique_tokens"].clip(max=sizes["tokens"])
    return {size: values for size, values in sizes.items() if size != "flops"}


def _size(size: Size) -> float:
    return float(parse_size(size) if isinstance(size, str) else size)


def _limit(size: Size | None) -> float | None:
    return None if size is None else _size(size)
