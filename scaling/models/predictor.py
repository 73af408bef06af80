"""What every model of a corpus can do."""

from typing import NamedTuple, Protocol

import numpy as np
from jaxtyping import Float, Int

from scaling.data import Sample


class Scores(NamedTuple):
    """For each symbol, from those before it in its stretch: its cost in bits, and the model's best guess."""

    bits: Float[np.ndarray, "n"]
    guesses: Int[np.ndarray, "n"]


class Predictor(Protocol):
    def predict(self, history: Int[np.ndarray, "n"]) -> Float[np.ndarray, "alphabet"]:
        """The distribution of the symbol that follows `history`."""

    def score(self, sample: Sample) -> Scores:
        """Predict every symbol of `sample` in one call."""
