"""Compute-optimal sizes from runs that share a few FLOP budgets."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float

from scaling.errors import InputError
from scaling.laws.curve import Interval
from scaling.laws.fitting.advice import Advice, check_budget
from scaling.laws.fitting.runs import Runs
from scaling.laws.resampling import REPLICATES

_SAME_BUDGET = 0.05  # runs whose FLOPs lie within this share of a neighbour's have one budget
_WIDEST_BUDGET = 0.25
_LEAST_SCATTER = 1e-3


@dataclass(frozen=True)
class Valley:
    """One budget's parabola of loss against log tokens, and its lowest point."""

    flops: float
    runs: Runs
    parabola: np.polynomial.Polynomial
    tokens: float
    log_params: np.polynomial.Polynomial  # against log tokens

    @property
    def params(self) -> float:
        return float(np.exp(self.log_params(np.log(self.tokens))))

    @property
    def loss(self) -> float:
        return float(self.parabola(np.log(self.tokens)))

    def along_params(self) -> dict[str, list[float]]:
        """The parabola over its runs' sizes."""
        logs, loss = self.parabola.linspace(30)
        return {"params": np.exp(self.log_params(logs)).tolist(), "loss": loss.tolist()}


@dataclass(frozen=True)
class IsoFlop:
    """best tokens = token_coefficient C^token_exponent, for C FLOPs; and likewise for params."""

    valleys: list[Valley]
    left_out: list[str]  # why each other budget has no valley

    @property
    def objective(self) -> float:
        """The parabolas' sum of squared residuals."""
        return float(
            sum(np.sum((v.parabola(v.runs.logs["tokens"]) - v.runs.loss) ** 2) for v in self.valleys)
        )

    @cached_property
    def parameters(self) -> dict[str, Interval]:
        found = {}
        for size, (intercepts, slopes) in self._lines.items():
            found[f"{size[:-1]}_exponent"] = Interval.around(slopes[0], slopes[1:])
            found[f"{size[:-1]}_coefficient"] = Interval.around(np.exp(intercepts[0]), np.exp(intercepts[1:]))
        return found

    def best_sizes(self, flops: float) -> Advice:
        check_budget(flops)
        sizes = {size: np.exp(line[0] + line[1] * np.log(float(flops))) for size, line in self._lines.items()}
        beyond = max(1, flops / self.valleys[-1].flops, self.valleys[0].flops / flops)
        return Advice({size: Interval.around(rows[0], rows[1:]) for size, rows in sizes.items()}, beyond)

    @cached_property
    def _lines(self) -> dict[str, Float[np.ndarray, "2 1+draws"]]:
        """The least-squares line through the valleys, and then draws from its Student distribution."""
        budgets, rng = np.log([valley.flops for valley in self.valleys]), np.random.default_rng(0)
        design, freedom = np.stack([budgets**0, budgets], 1), len(budgets) - 2
        errors = rng.standard_normal((len(budgets), 4 * REPLICATES))
        errors /= np.sqrt(rng.chisquare(freedom, errors.shape[1]) / freedom)
        solve, lines = np.linalg.pinv(design), {}
        for size in ("tokens", "params"):
            logs = np.log([getattr(valley, size) for valley in self.valleys])
            scatter = max(np.sqrt(np.sum((design @ solve @ logs - logs) ** 2) / freedom), _LEAST_SCATTER)
            lines[size] = (solve @ np.c_[logs, logs[:, None] + scatter * errors]).clip(-600, 600)
        return lines


def fit_isoflop(runs: Runs) -> IsoFlop:
    """A parabola for each budget, then a line through their lowest points. Runs need `flops` too."""
    flops = runs.logs["flops"]
    order = np.sort(flops)
    budget = np.searchsorted(order[1:][np.diff(order) > _SAME_BUDGET], flops, "right")
    valleys, left_out = [], []
    for number in range(budget.max() + 1):
        mine = runs[budget == number]
        found = _valley(mine)
        if isinstance(found, Valley):
            valleys.append(found)
        else:
            left_out.append(f"The budget of {np.median(mine.sizes['flops']):.3g} FLOPs {found}.")
    if len(valleys) < 3:
        raise InputError(
            f"IsoFLOP needs 3 budgets that each show their best size, and there are {len(valleys)}. "
            + " ".join(left_out[:3])
        )
    return IsoFlop(valleys, left_out)


def _valley(runs: Runs) -> Valley | str:
    tokens = runs.logs["tokens"]
    if np.ptp(runs.logs["flops"]) > _WIDEST_BUDGET:
        return "is not one budget: its runs' FLOPs differ by more than a quarter"
    if len(np.unique(tokens.round(3))) < 3:
        return "has fewer than 3 sizes"
    parabola = np.polynomial.Polynomial.fit(tokens, runs.loss, 2)
    if parabola.coef[2] <= 0 or not tokens.min() <= (best := parabola.deriv().roots()[0]) <= tokens.max():
        return "has no lowest loss within its sizes"
    log_params = np.polynomial.Polynomial.fit(tokens, runs.logs["params"], 2)
    return Valley(float(np.median(runs.sizes["flops"])), runs, parabola, float(np.exp(best)), log_params)
