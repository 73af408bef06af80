"""A fitted law, and how well its parameters and predictions are known."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from jaxtyping import Float

from scaling.errors import InputError, suggest
from scaling.laws.curve import REPLICATES, Interval
from scaling.laws.forecast import Forecast
from scaling.laws.forms import Form, Logs, form_named
from scaling.laws.runs import Runs, log_scale
from scaling.laws.search import Objective, Search

_LEAST_SCATTER = 1e-4  # of the loss: no measurement is exact, so no interval has width zero
_MANY_POINTS = 10  # for each parameter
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
    refits = min(refits, max(200, _MOST_RESAMPLED // len(runs.loss)))
    chosen = form_named(form)
    refits = min(refits, FEWER_REFITS) if chosen.rugged else refits
    law = Law(chosen, runs, objective, fixed or {}, emphasis, refits)
    _check(law)
    sizes = np.stack([runs.scale**0, *(runs.logs[name] for name in law.form.sizes[:2])], 1)
    ranks = np.unique(runs.loss, return_inverse=True)[1]  # so that one wild value cannot turn the trend
    if np.linalg.lstsq(sizes, ranks)[0][1:].min() > -1e-12:
        raise InputError(
            "The values do not fall with size, as a loss does. For accuracy, find a threshold instead."
        )
    _ = law.values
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
        misses = np.abs(self._residuals)
        wild = misses > max(0.1, 10 * np.median(np.sort(misses)[-self.freedom :]))
        return {
            int(run): float(np.exp(self._residuals[run]))
            for run in np.flatnonzero(wild & (self._weights > 0.1))
        }

    @cached_property
    def held_out_error(self) -> float | None:
        """The same at the largest sizes, of a fit without them. None if too few are left for that fit."""
        largest = self.runs.largest()
        try:
            smaller = replace(self, runs=self.runs[~largest])
            _check(smaller)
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
            drift = np.sqrt(max(self.held_out_error**2 - np.mean(self._scatter**2), 0) / reach)
        distance = np.maximum(log_scale(logs) - scale.max(), 0)
        miss, lean = self._luck
        luck = np.exp((scatter * miss + lean * drift * np.sqrt(distance)).clip(-3, 3))
        return self.form(self._draws, logs) * luck

    @cached_property
    def parameters(self) -> dict[str, Interval]:
        """The free parameters. One that stays at a bound in every refit gets all of its range."""
        found = {}
        for name, parameter in self._search.free.items():
            found[name] = Interval.around(self.values[name], self._draws[name][1:, 0])
            if found[name].high - found[name].low <= 1e-9 * found[name].high:
                most = float(self.runs.loss.min()) if name == "E" else parameter.high
                found[name] = Interval(
                    self.values[name], float(parameter.low), float(max(most, found[name].high))
                )
        return found

    @cached_property
    def unidentified(self) -> list[str]:
        """The parameters that the runs do not pin down."""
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
    def _scatter(self) -> Float[np.ndarray, "draws"]:
        """Draws of how far a point lies from the law. Its repeats share their misfit, so they count once."""
        point, used = self.runs.point, len(self._search.free)
        residuals, weights = (
            np.bincount(point, v) / np.bincount(point) for v in (self._residuals, self._weights)
        )
        if self.minimises == "huber":  # it passes almost exactly through as many points as it has parameters
            kept = np.argsort(np.abs(residuals))[used:]
            residuals, weights = residuals[kept], weights[kept]
        else:
            residuals = residuals * np.sqrt(len(residuals) / (len(residuals) - used))
        rng = np.random.default_rng(0)
        drawn = rng.choice(residuals, 10_000, p=weights / weights.sum()) * rng.choice([-1, 1], 10_000)
        # A few residuals are too coarse a sample, so half of the variance is made normal.
        smooth = max(np.sqrt(np.mean(drawn**2)), 2 * _LEAST_SCATTER) * rng.standard_normal(10_000)
        return (
            drawn + _LEAST_SCATTER * rng.standard_normal(10_000) if self._many else (drawn + smooth) / 2**0.5
        )

    @property
    def _many(self) -> bool:
        return self.runs.points >= _MANY_POINTS * len(self._search.free) and not self.emphasis

    @cached_property
    def _doubt(self) -> Float[np.ndarray, "refits 1"]:
        """For each refit, by what factor the true scatter exceeds the one seen. It gives Student's tails."""
        return np.sqrt(self.freedom / np.random.default_rng(1).chisquare(self.freedom, (self.refits, 1)))

    @cached_property
    def _luck(self) -> Float[np.ndarray, "2 1+refits 1"]:
        rng = np.random.default_rng(2)
        scatter = rng.choice(self._scatter, self._doubt.shape) * self._doubt
        return np.pad(
            [scatter, rng.standard_t(2 + self.runs.points // 5, self._doubt.shape)], [(0, 0), (1, 0), (0, 0)]
        )

    @cached_property
    def _draws(self) -> dict[str, Float[np.ndarray, "1+refits 1"]]:
        """The fit's parameters and then each refit's, from a global search of its own.

        Many points are resampled themselves. A few would too often leave a parameter undecided, so
        their residuals are resampled instead.
        """
        runs, rng = self.runs, np.random.default_rng(3)
        shape = (len(self._doubt), runs.points)
        weights = np.broadcast_to(self._weights, (shape[0], len(runs.loss)))
        if self._many:
            weights = (
                weights * rng.multinomial(shape[1], np.full(shape[1], 1 / shape[1]), shape[0])[:, runs.point]
            )
            losses = runs.loss * np.exp(_LEAST_SCATTER * rng.standard_normal(weights.shape))
        else:
            misfit = (rng.choice(self._scatter, shape) * self._doubt).clip(-1, 1)
            losses = self(**runs.sizes) * np.exp(misfit[:, runs.point])
        if runs.replicates is not None:
            losses = losses * np.resize(runs.replicates / runs.loss, losses.shape).clip(0.1)
        starts = 5 if self.form.rugged else 2
        vectors, _ = self._search.minimise(losses, weights, starts, 1e-6)
        draws = self._search.values(np.vstack([self._best[0], vectors]))

        # A parameter that moves no run's loss may still move a prediction, and could have any value.
        [slopes] = np.abs(self._search.jacobian(self._best[0]) / runs.loss).max(-1)
        for (name, parameter), slope in zip(self._search.free.items(), slopes, strict=True):
            if parameter.log and parameter.search and slope < 1e-6:
                draws[name][1:] = np.exp(
                    rng.uniform(np.log(parameter.low), np.log(parameter.high), self._doubt.shape)
                )
        return draws


def _check(law: Law) -> None:
    """Refuse runs that cannot decide the form's parameters."""
    form, runs = law.form, law.runs
    if missing := [name for name in form.sizes if name not in runs.sizes]:
        raise InputError(f"The {form.name} law needs each run's {' and '.join(missing)}.")
    if law.minimises not in ("huber", "squares"):
        raise InputError(f"There is no objective {law.minimises!r}. Choose huber or squares.")
    for name, value in law.fixed.items():
        if name not in form.parameters:
            raise InputError(
                f"The {form.name} law has no parameter {name!r}. {suggest(name, form.parameters)}"
            )
        low, high, *_ = form.parameters[name]
        if not (low <= value <= high and np.isfinite(value)) or (name, value) == ("break", 0):
            raise InputError(f"{name} cannot be fixed at {value:g}. It lies between {low:g} and {high:g}.")
    free = len(form.parameters) - len(law.fixed)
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
        if size in form.sizes and not term <= set(law.fixed) and len(np.unique(runs.logs[size])) < 3:
            raise InputError(
                f"The {form.name} law needs at least 3 distinct values of {size}, and there "
                f"{'is 1' if np.ptp(runs.logs[size]) == 0 else 'are 2'}. Add runs, or fit one size, `x`."
            )
    if "x" not in form.sizes and not {"A", "B"} & set(law.fixed):
        n, d = runs.logs["params"], runs.logs["tokens"]
        if np.std(d - np.polyval(np.polyfit(n, d, 1), n)) < 0.05:
            raise InputError(
                "Tokens follow from params in every run, so their effects cannot be told apart. "
                "Add runs at other ratios, or fit a law of one size, `x`."
            )
