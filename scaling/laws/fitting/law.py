"""A fitted law, and how well its parameters and predictions are known."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from jaxtyping import Float

from scaling.errors import InputError
from scaling.laws.curve import Interval
from scaling.laws.fitting.bootstrap import Bootstrap
from scaling.laws.fitting.forecast import Forecast
from scaling.laws.fitting.forms import Form, Logs, form_named
from scaling.laws.fitting.identifiability import check_identifiable
from scaling.laws.fitting.runs import Runs, log_scale
from scaling.laws.fitting.search import Objective, Search
from scaling.laws.resampling import REPLICATES

_MOST_RESAMPLED = 1_000_000  # runs in all refits together, though there are never under 200 refits
FEWER_REFITS = 300  # for a form whose every refit needs several starts
_LOOSE = 3  # a parameter whose interval spans this factor is not identified


def fit_law(
    form: str,
    runs: Runs,
    *,
    objective: Objective = "huber",
    fixed: Mapping[str, float] | None = None,
    emphasis: float = 0,
    refits: int = REPLICATES,
) -> "Law":
    """Fit the form of that name. Each run weighs as its size to the power `emphasis`.

    The intervals, which need `refits` more fits, are computed when they are first asked for.
    """
    if objective not in ("huber", "squares"):
        raise InputError(f"There is no objective {objective!r}. Choose huber or squares.")
    refits = min(refits, max(200, _MOST_RESAMPLED // len(runs.loss)))
    chosen = form_named(form)
    refits = min(refits, FEWER_REFITS) if chosen.rugged else refits
    law = Law(chosen, runs, objective, fixed or {}, emphasis, refits)
    check_identifiable(chosen, runs, law.fixed)
    sizes = np.stack([runs.scale**0, *(runs.logs[name] for name in law.form.sizes[:2])], 1)
    ranks = np.unique(runs.loss, return_inverse=True)[1]  # so that one outlier cannot turn the trend
    if np.linalg.lstsq(sizes, ranks)[0][1:].min() > -1e-12:
        raise InputError(
            "The values do not fall with size, as a loss does. For accuracy, find a threshold instead."
        )
    _ = law.values  # the fit itself is not put off
    return law


@dataclass(frozen=True)
class Law(Forecast):
    form: Form
    runs: Runs = field(repr=False)
    minimises: Objective
    fixed: Mapping[str, float]
    emphasis: float
    refits: int

    @cached_property
    def values(self) -> dict[str, float]:
        """Every parameter at the global minimum, fixed ones too."""
        found = self._search.values(self._best[0])
        return {name: found[name].item() for name in self.form.parameters}

    @property
    def objective(self) -> float:
        return self._best[1].item()

    @property
    def freedom(self) -> int:
        return self.runs.points - len(self._search.free)

    @property
    def error(self) -> float:
        """The root mean square of the log residuals."""
        return float(np.sqrt(np.average(self._residuals**2, weights=self._weights)))

    @property
    def outliers(self) -> dict[int, float]:
        """The runs that lie far further from the law than the rest do, each with its loss over the law's."""
        errors = np.abs(self._residuals)
        outlying = errors > max(0.1, 10 * np.median(np.sort(errors)[-self.freedom :]))
        return {
            int(run): float(np.exp(self._residuals[run]))
            for run in np.flatnonzero(outlying & (self._weights > 0.1))
        }

    @cached_property
    def held_out_error(self) -> float | None:
        """`error` at the largest sizes, of a fit without them. None if too few are left for that fit."""
        largest = self.runs.largest()
        try:
            smaller = replace(self, runs=self.runs[~largest])
            check_identifiable(self.form, smaller.runs, self.fixed)
        except InputError:
            return None
        held_out = self.runs[largest]
        return float(np.sqrt(np.mean(np.log(smaller(**held_out.sizes) / held_out.loss) ** 2)))

    def __call__(self, **sizes: np.ndarray | float) -> np.ndarray:
        """The fitted loss, without an interval."""
        return self.form({name: np.array(value) for name, value in self.values.items()}, self.logs(sizes))

    def possible_losses(self, logs: Logs, scatter: bool = True) -> Float[np.ndarray, "1+refits sizes"]:
        """No form is exact, so beyond the largest run the loss may also drift from the law.

        The drift is a random walk, whose pace is set by how far the held-out error exceeds the scatter.
        """
        scale, largest = self.runs.scale, self.runs.largest()
        drift = 0.0
        if self.held_out_error is not None:
            reach = np.mean(scale[largest]) - scale[~largest].max()
            drift = np.sqrt(max(self.held_out_error**2 - np.mean(self._bootstrap.scatter**2), 0) / reach)
        distance = np.maximum(log_scale(logs) - scale.max(), 0)
        residual, direction = self._bootstrap.residual_draws
        noise = np.exp((scatter * residual + direction * drift * np.sqrt(distance)).clip(-3, 3))
        return self.form(self._bootstrap.values, logs) * noise

    @cached_property
    def parameters(self) -> dict[str, Interval]:
        """The free parameters. One that stays at a bound in every refit gets all of its range."""
        found = {}
        for name, parameter in self._search.free.items():
            found[name] = Interval.around(self.values[name], self._bootstrap.values[name][1:, 0])
            if found[name].high - found[name].low <= 1e-9 * found[name].high:
                most = float(self.runs.loss.min()) if name == "E" else parameter.high
                found[name] = Interval(
                    self.values[name], float(parameter.low), float(max(most, found[name].high))
                )
        return found

    @cached_property
    def unidentified(self) -> list[str]:
        """The parameters that the runs do not identify."""
        free = self._search.free
        loose = {
            name
            for name, (_, low, high) in self.parameters.items()
            # A scale swings widely with even a well-known exponent.
            if high > (100 if free[name].follows in free else _LOOSE) * low or high >= 0.99 * free[name].high
        }
        return [name for name in free if name in loose or free[name].follows in loose]

    @cached_property
    def _search(self) -> Search:
        logs = {name: self.runs.logs[name] for name in self.form.sizes}
        return Search(self.form, logs, self.runs.loss, self.minimises, self.fixed)

    @cached_property
    def _weights(self) -> Float[np.ndarray, "runs"]:
        return np.exp(self.emphasis * (self.runs.scale - self.runs.scale.max()))

    @cached_property
    def _best(self) -> tuple[np.ndarray, np.ndarray]:
        starts = 24 if self.form.rugged else 4
        return self._search.minimise(self.runs.loss[None], self._weights[None], starts, 1e-12)

    @cached_property
    def _residuals(self) -> Float[np.ndarray, "runs"]:
        return np.log(self.runs.loss / self(**self.runs.sizes))

    @cached_property
    def _bootstrap(self) -> Bootstrap:
        fitted = self(**self.runs.sizes)
        return Bootstrap(self._search, self.runs, self._best[0], fitted, self._weights, self.refits)
