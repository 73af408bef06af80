"""The global minimum of a form's objective, for many versions of the data at once.

With its other parameters fixed, a form is linear in its scales. So a grid over those few others, with
the scales solved exactly at each point, finds the basins (variable projection). The best point of each
region of the grid is then polished under the real objective.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Literal

import numpy as np
from jaxtyping import Float
from scipy.special import huber

from scaling.laws.fitting.forms import Form, Logs, Parameter

Objective = Literal["huber", "squares"]
Data = Float[np.ndarray, "rows points"]  # a row for each version of the data
Vectors = Float[np.ndarray, "rows free"]  # the free parameters; logs of those that steps multiply

HUBER_DELTA = 1e-3
_GRID = (1, 32, 128, 512, 1024)  # points, by the number of parameters searched
_AT_ONCE = 100_000  # values in one array: more would leave the cache
_MOST_STEPS = 300
_NUDGE = 1e-7


@dataclass(frozen=True)
class Search:
    """`huber` sums the Huber loss of log residuals, and `squares` the squares of plain ones."""

    form: Form
    logs: Logs
    loss: Float[np.ndarray, "points"]
    objective: Objective
    fixed: Mapping[str, float]

    @cached_property
    def free(self) -> dict[str, Parameter]:
        return {name: p for name, p in self.form.ranges(self.logs).items() if name not in self.fixed}

    def values(self, vectors: Vectors) -> dict[str, Float[np.ndarray, "rows 1"]]:
        """Every parameter by name, ready to broadcast over points."""
        held = {name: np.full((len(vectors), 1), value) for name, value in self.fixed.items()}
        columns = zip(self.free.items(), vectors.T[..., None], strict=True)
        return held | {name: np.exp(column) if p.log else column for (name, p), column in columns}

    def minimise(
        self, losses: Data, weights: Data, starts: int, tolerance: float
    ) -> tuple[Vectors, Float[np.ndarray, "rows"]]:
        """The best parameters and objective for each row. No row starts from another's answer."""
        vectors, objectives = [], []
        step = max(1, _AT_ONCE // max(starts * len(self.loss), len(self._grid[1])))
        with np.errstate(all="ignore"):  # a step that overflows is refused, like any that does not help
            for first in range(0, len(losses), step):
                loss, weight = losses[first : first + step], weights[first : first + step]
                begun = self._starts(loss, weight, starts)
                tries = begun.shape[1]
                found, reached = self._polish(
                    begun.reshape(-1, len(self.free)),
                    loss.repeat(tries, 0),
                    weight.repeat(tries, 0),
                    tolerance,
                )
                best = reached.reshape(-1, tries).argmin(1) + tries * np.arange(len(loss))
                vectors.append(found[best])
                objectives.append(reached[best])
        return np.concatenate(vectors), np.concatenate(objectives)

    def jacobian(self, vectors: Vectors) -> Float[np.ndarray, "rows free points"]:
        """How the predicted loss moves with each free parameter."""
        values = self.values(vectors)
        terms = self.form.terms(values, self.logs)
        predicted = sum(values[scale] * term for scale, term in terms.items())
        slopes = np.empty((len(vectors), len(self.free), len(self.loss)))
        for i, (name, parameter) in enumerate(self.free.items()):
            unit = values[name] if parameter.log else 1
            if name in terms and not self.form.coupled:
                slopes[:, i] = unit * terms[name]
            else:
                nudged = self.form(values | {name: values[name] + _NUDGE * unit}, self.logs)
                slopes[:, i] = (nudged - predicted) / _NUDGE
        return slopes

    @cached_property
    def _scales(self) -> list[str]:
        return [name for name, parameter in self.free.items() if parameter.search is None]

    @cached_property
    def _bounds(self) -> Float[np.ndarray, "2 free"]:
        return np.array([np.log(p[:2]) if p.log else p[:2] for p in self.free.values()]).T

    @cached_property
    def _grid(self) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]:
        """Values spread evenly over the searched parameters, the region of each, and the terms there."""
        searched = {name: p.search for name, p in self.free.items() if p.search}
        steps = np.sqrt([2, 3, 5, 7])[: len(searched)]
        units = (0.5 + np.arange(_GRID[len(searched)])[:, None] * steps) % 1
        regions = (units * 3).astype(int) @ 3 ** np.arange(len(searched))
        values = {name: np.full((len(units), 1), self.fixed.get(name, 1.0)) for name in self.form.parameters}
        for (name, (low, high)), unit in zip(searched.items(), units.T[..., None], strict=True):
            values[name] = low * (high / low) ** unit
        terms = self._terms(values)
        for _ in range(3 if self.form.coupled else 0):
            [scales], _ = self._project(terms, self.loss[None], np.ones((1, len(self.loss))))
            values |= dict(zip(self._scales, scales.T[..., None], strict=True))
            terms = self._terms(values)
        return values, regions, terms

    def _terms(self, values: dict[str, np.ndarray]) -> Float[np.ndarray, "grid scales+1 points"]:
        """The terms of the free scales, and then the sum of the rest."""
        terms = self.form.terms(values, self.logs)
        held = sum(values[name] * term for name, term in terms.items() if name in self.fixed)
        shape = (len(values["A"]), len(self.loss))
        return np.stack(
            [np.broadcast_to(term, shape) for term in [*(terms[n] for n in self._scales), held]], 1
        )

    def _project(self, terms: np.ndarray, losses: Data, weights: Data) -> tuple[np.ndarray, np.ndarray]:
        """For each row and grid point: the best non-negative scales, and their sum of squares."""
        if self.objective == "huber":
            weights = weights / losses**2  # a relative residual is nearly a log residual
        count = terms.shape[1] - 1
        peaks = terms[:, :count].max(-1).clip(1e-300)
        terms = terms / np.c_[peaks, np.ones(len(terms))][..., None]
        gram = np.empty((len(losses), len(terms), count + 1, count + 1))
        for i, j in zip(*np.triu_indices(count + 1), strict=True):
            gram[..., i, j] = gram[..., j, i] = weights @ (terms[:, i] * terms[:, j]).T
        moments = np.tensordot(weights * losses, terms, (1, 2))
        targets = moments - gram[..., count]
        total = np.sum(weights * losses**2, 1)[:, None] - moments[..., count] - targets[..., count]

        scales, squares = np.zeros((*total.shape, count)), total
        for size in range(1, count + 1):
            for used in map(list, combinations(range(count), size)):
                matrix = gram[..., used, :][..., used] * (1 + 1e-12 * np.eye(size)) + 1e-300 * np.eye(size)
                tried = np.zeros_like(scales)
                tried[..., used] = np.linalg.solve(matrix, targets[..., used, None])[..., 0]
                left = total - np.sum(tried * targets[..., :count], -1)
                better = (tried >= 0).all(-1) & (left < squares)
                scales, squares = np.where(better[..., None], tried, scales), np.where(better, left, squares)
        # A term that began at zero could never grow by steps that multiply it.
        least = 1e-3 * self.loss.min() * np.array([self.free[name].log for name in self._scales])
        return np.maximum(scales, least) / peaks, squares

    def _starts(self, losses: Data, weights: Data, count: int) -> Float[np.ndarray, "rows starts free"]:
        values, regions, terms = self._grid
        scales, squares = self._project(terms, losses, weights)
        members = [np.flatnonzero(regions == region) for region in np.unique(regions)]
        winners = np.stack([member[squares[:, member].argmin(1)] for member in members], 1)
        rows = np.arange(len(losses))[:, None]
        chosen = winners[rows, squares[rows, winners].argsort(1)[:, :count]]
        columns = []
        for name, parameter in self.free.items():
            column = (
                values[name][chosen, 0]
                if parameter.search
                else scales[rows, chosen, self._scales.index(name)]
            )
            columns.append(np.log(column) if parameter.log else column)
        return np.stack(columns, -1).clip(*self._bounds)

    def _score(self, vectors: Vectors, losses: Data, weights: Data) -> tuple[Data, Data, np.ndarray]:
        """Predictions, residuals and objectives."""
        predicted = self.form(self.values(vectors), self.logs)
        residuals = np.log(predicted / losses) if self.objective == "huber" else predicted - losses
        costs = huber(HUBER_DELTA, residuals) if self.objective == "huber" else residuals**2
        return predicted, residuals, np.nan_to_num(np.sum(weights * costs, 1), nan=np.inf)

    def _polish(
        self, vectors: Vectors, losses: Data, weights: Data, tolerance: float
    ) -> tuple[Vectors, np.ndarray]:
        """Levenberg-Marquardt within bounds. SciPy's takes one problem a call, a hundred times too slow here.

        Residuals beyond the Huber threshold have no curvature. Giving them delta / |r| makes a step safe but
        short, and giving them none makes it Newton's; `caution` moves between the two.
        """
        low, high = self._bounds
        predicted, residuals, reached = self._score(vectors, losses, weights)
        caution, live, identity = np.ones(len(vectors)), np.arange(len(vectors)), np.eye(len(low))
        for _ in range(_MOST_STEPS):
            here, r, weight, care = vectors[live], residuals[live], weights[live], caution[live, None]
            slopes, curvature = self.jacobian(here), weight
            if self.objective == "huber":
                slopes /= predicted[live, None]
                weight = weight * HUBER_DELTA / np.maximum(np.abs(r), HUBER_DELTA)
                curvature = np.where(np.abs(r) > HUBER_DELTA, weight * np.minimum(care, 1), weight)
            gradient = (slopes @ (weight * r)[..., None])[..., 0]
            movable = ~((here <= low) & (gradient > 0) | (here >= high) & (gradient < 0))
            hessian = (slopes * curvature[:, None]) @ slopes.mT * (movable[:, None] & movable[..., None])
            diagonal = np.diagonal(hessian, axis1=1, axis2=2)
            damping = diagonal * (1e-4 * care + 1e-13) + 1e-9 * care * reached[live, None] + 1e-100
            system = np.nan_to_num(hessian + damping[..., None] * identity) + 1e-100 * identity
            step = np.linalg.solve(system, (gradient * movable)[..., None])[..., 0]

            trial = (here - step).clip(low, high)
            outcome = self._score(trial, losses[live], weights[live])
            better = outcome[2] < reached[live]
            for kept, new in zip((vectors, predicted, residuals, reached), (trial, *outcome), strict=True):
                kept[live[better]] = new[better]
            caution[live] *= np.where(better, 0.3, 5)
            promised = np.sum(step * gradient, 1) * np.maximum(care[:, 0], 1)
            live = live[(promised > tolerance * reached[live] + 1e-20) & (caution[live] < 1e9)]
            if not len(live):
                break
        return vectors, reached
