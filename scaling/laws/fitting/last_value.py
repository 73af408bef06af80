"""The forecast that a curve stays where it last was."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float

from scaling.laws.fitting.forms import Logs
from scaling.laws.fitting.runs import Runs


@dataclass(frozen=True)
class LastValue:
    """For runs along one size.

    It has no parameters, and often beats a law on a curve that is levelling off.
    """

    runs: Runs
    refits: int

    @cached_property
    def _points(self) -> tuple[np.ndarray, np.ndarray]:
        """The log of each distinct size, and its mean log loss."""
        runs = self.runs
        return np.unique(runs.scale), np.bincount(runs.point, np.log(runs.loss)) / np.bincount(runs.point)

    @cached_property
    def held_out_error(self) -> float:
        """As for a law: the RMS log error at the largest sizes, when they are left out."""
        largest = self.runs.largest()
        _, losses = LastValue(self.runs[~largest], 0)._points
        return float(np.sqrt(np.mean((np.log(self.runs.loss[largest]) - losses[-1]) ** 2)))

    def possible_losses(self, logs: Logs, scatter: bool = True) -> Float[np.ndarray, "1+refits sizes"]:
        """Beyond the largest run the loss is a random walk, at the pace that the held-out error shows."""
        scale, largest = self.runs.scale, self.runs.largest()
        reach = np.mean(scale[largest]) - scale[~largest].max()
        variance = np.maximum(logs["x"] - scale.max(), 0) / reach + scatter
        draws = np.r_[0, np.random.default_rng(0).standard_normal(self.refits)][:, None]
        drift = (draws * self.held_out_error * np.sqrt(variance)).clip(-3, 3)
        return np.exp(np.interp(logs["x"], *self._points) + drift)
