"""Predicted losses with intervals, from one law or from several."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from scaling.errors import InputError
from scaling.laws.fitting.forms import Form, Logs
from scaling.laws.fitting.runs import Runs

FAR = 10  # times beyond the measured sizes


class Prediction(NamedTuple):
    """A new run's loss, its 95% interval, and the factor by which it lies outside the measured sizes."""

    estimate: float
    low: float
    high: float
    beyond: float

    @property
    def far(self) -> bool:
        return self.beyond > FAR


class Forecast(ABC):
    """Sizes are `x`, or `params` and `tokens`. Unless `unique_tokens` is given too, no data repeats."""

    form: Form
    runs: Runs

    @abstractmethod
    def possible_losses(self, logs: Logs, scatter: bool = True) -> Float[np.ndarray, "1+refits sizes"]:
        """The best estimate, and then each refit's loss: with `scatter`, as one new run might measure it."""

    def predict(self, **sizes: float) -> Prediction:
        if (
            sizes.get("unique_tokens", np.inf) < sizes.get("tokens", 0)
            and "unique_tokens" not in self.form.sizes
        ):
            raise InputError("Only the data-constrained law knows what repeating data costs.")
        estimate, low, high = (values.item() for values in self.band(**sizes))
        return Prediction(estimate, low, high, self.runs.beyond(sizes))

    def band(self, **sizes: np.ndarray | float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For arrays of sizes: the estimates, and the low and high ends of their intervals."""
        losses = self.possible_losses(self.logs(sizes))
        low, high = np.quantile(losses[1:], [0.025, 0.975], 0)
        return losses[0], np.minimum(low, losses[0]), np.maximum(high, losses[0])

    def logs(self, sizes: Mapping[str, np.ndarray | float]) -> dict[str, np.ndarray]:
        needed = self.form.sizes[:2]
        if not set(needed) <= set(sizes):
            raise InputError(f"A prediction from the {self.form.name} law needs {' and '.join(needed)}.")
        arrays = {name: np.asarray(size, float) for name, size in sizes.items()}
        if not all(np.all(np.isfinite(size) & (size > 0)) for size in arrays.values()):
            raise InputError("A prediction needs finite sizes above zero.")
        if "tokens" in needed:
            arrays["unique_tokens"] = np.minimum(arrays.get("unique_tokens", np.inf), arrays["tokens"])
        return {name: np.log(size) for name, size in arrays.items()}
