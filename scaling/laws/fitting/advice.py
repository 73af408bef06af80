"""What to train, according to a law: the best sizes for a budget, and the size that a loss needs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from scaling.errors import InputError
from scaling.laws.curve import Interval
from scaling.laws.fitting.forecast import FAR, Forecast

Cost = Callable[[np.ndarray], np.ndarray]  # FLOPs for one token, from the parameter count
_LARGEST = np.log(1e40)


@dataclass(frozen=True)
class Advice:
    """Sizes and a loss, by name. A size that the law never reaches is infinite."""

    values: dict[str, Interval]
    beyond: float  # the factor by which they lie outside the measured sizes

    @property
    def far(self) -> bool:
        return self.beyond > FAR


def six_per_parameter(params: np.ndarray) -> np.ndarray:
    return 6 * params


def check_budget(flops: float) -> None:
    if not 1 <= flops < np.inf:
        raise InputError(f"A budget must be at least one FLOP and finite, and it is {flops:g}.")


def best_sizes(
    law: Forecast, flops: float, *, unique_tokens: float | None = None, cost: Cost = six_per_parameter
) -> Advice:
    """The `params` and `tokens` of least `loss` for `flops`, with no more than `unique_tokens` of data."""
    if "x" in law.form.sizes:
        raise InputError("Sharing out a budget needs a law of both params and tokens, such as chinchilla.")
    check_budget(flops)
    return _advice(law, _allocate(law, np.log([[float(flops)]]), unique_tokens, cost))


def size_for(law: Forecast, loss: float, *, unique_tokens: float | None = None) -> Advice:
    """The smallest `x` that reaches `loss`; or the fewest `flops`, with their `params` and `tokens`."""
    if not 0 < loss < np.inf:
        raise InputError(f"A target loss must be finite and above zero, and it is {loss:g}.")
    alone = "x" in law.form.sizes

    def sizes(log: np.ndarray) -> dict[str, np.ndarray]:
        return {"x": np.exp(log)} if alone else _allocate(law, log, unique_tokens, six_per_parameter)

    # Drift can turn a loss upward again, so steps stay short until the target is first reached.
    largest = law.runs.scale.max()
    low, high = np.full((1, 1), largest - 40 if alone else 0), np.full((1, 1), _LARGEST)
    for _ in range(40):
        middle = np.minimum((low + high) / 2, np.maximum(low, largest) + np.maximum((low - largest) / 2, 1))
        reached = law.possible_losses(law.logs(_without_loss(sizes(middle))), scatter=False) <= loss
        low, high = np.where(reached, low, middle), np.where(reached, middle, high)
    found = _without_loss(sizes(high)) | ({} if alone else {"flops": np.exp(high)})
    return _advice(law, {name: np.where(high < _LARGEST, size, np.inf) for name, size in found.items()})


def _allocate(
    law: Forecast, log_flops: Float[np.ndarray, "rows 1"], unique_tokens: float | None, cost: Cost
) -> dict[str, np.ndarray]:
    """For the fit and each refit, the best point of a grid that closes in on the best model size."""
    if unique_tokens and "unique_tokens" not in law.form.sizes:
        raise InputError("Only the data-constrained law knows what repeating a limited amount of data costs.")
    centre, reach = log_flops / 2, log_flops / 2
    for _ in range(7):
        params = np.exp(centre + reach * np.linspace(-1, 1, 13))
        sizes = {"params": params, "tokens": np.exp(log_flops) / cost(params)}
        if unique_tokens:
            sizes["unique_tokens"] = np.minimum(float(unique_tokens), sizes["tokens"])
        sizes["loss"] = law.possible_losses(law.logs(sizes), scatter=False)
        best = sizes["loss"].argmin(1)[:, None]
        chosen = {name: np.take_along_axis(size, best, 1) for name, size in sizes.items()}
        centre, reach = np.log(chosen["params"]), reach / 6
    return chosen


def _without_loss(sizes: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name: size for name, size in sizes.items() if name != "loss"}


def _advice(law: Forecast, found: dict[str, np.ndarray]) -> Advice:
    values = {name: Interval.around(rows[0, 0], rows[1:, 0]) for name, rows in found.items()}
    beyond = law.runs.beyond({name: value.estimate for name, value in values.items()})
    values.pop("unique_tokens", None)
    return Advice(values, beyond)
