"""Refusing runs that cannot identify a form's parameters."""

from collections.abc import Mapping

import numpy as np

from scaling.errors import InputError, suggest
from scaling.laws.fitting.forms import Form
from scaling.laws.fitting.runs import Runs


def check_identifiable(form: Form, runs: Runs, fixed: Mapping[str, float]) -> None:
    if missing := [name for name in form.sizes if name not in runs.sizes]:
        raise InputError(f"The {form.name} law needs each run's {' and '.join(missing)}.")
    for name, value in fixed.items():
        if name not in form.parameters:
            raise InputError(
                f"The {form.name} law has no parameter {name!r}. {suggest(name, form.parameters)}"
            )
        low, high, *_ = form.parameters[name]
        if not (low <= value <= high and np.isfinite(value)) or (name, value) == ("break", 0):
            raise InputError(f"{name} cannot be fixed at {value:g}. It lies between {low:g} and {high:g}.")
    free = len(form.parameters) - len(fixed)
    if not free:
        raise InputError("Every parameter is fixed, so there is nothing to fit. Leave one free.")
    points = len(np.unique(np.stack([runs.logs[name] for name in form.sizes], 1), axis=0))
    if points <= (needed := max(free, 3 if form.name == "broken" else 1)):
        raise InputError(
            f"The {form.name} law needs at least {needed + 1} distinct sizes, and there "
            f"{'is 1: all sizes are equal' if points == 1 else f'are {points}'}. Add runs of other sizes."
        )
    if np.ptp(runs.scale) < 0.1:
        raise InputError("All sizes are equal, or within a tenth. Add runs of other sizes.")
    for size, term in (("params", {"A", "alpha"}), ("tokens", {"B", "beta"})):
        if size in form.sizes and not term <= set(fixed) and len(np.unique(runs.logs[size])) < 3:
            raise InputError(
                f"The {form.name} law needs at least 3 distinct values of {size}, and there "
                f"{'is 1' if np.ptp(runs.logs[size]) == 0 else 'are 2'}. Add runs, or fit one size, `x`."
            )
    if "x" not in form.sizes and not {"A", "B"} & set(fixed):
        n, d = runs.logs["params"], runs.logs["tokens"]
        if np.std(d - np.polyval(np.polyfit(n, d, 1), n)) < 0.05:
            raise InputError(
                "Tokens follow from params in every run, so their effects cannot be told apart. "
                "Add runs at other ratios, or fit a law of one size, `x`."
            )
