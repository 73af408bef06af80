"""The measured losses that a law is fitted to."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float, Integer

from scaling.errors import InputError

MAX_RUNS = 20_000


@dataclass(frozen=True)
class Runs:
    """`sizes` holds `x`, or `params` and `tokens`, or those and `unique_tokens`.

    `replicates` are the losses as they might have come out with other seeds and test data, if that is known.
    """

    sizes: Mapping[str, Float[np.ndarray, "runs"]]
    loss: Float[np.ndarray, "runs"]
    replicates: Float[np.ndarray, "replicates runs"] | None = None

    def __post_init__(self) -> None:
        if not 0 < len(self.loss) <= MAX_RUNS:
            raise InputError(f"A fit takes 1 to {MAX_RUNS:,} runs, and there are {len(self.loss):,}.")
        for name, values in {**self.sizes, "loss": self.loss}.items():
            if np.shape(values) != np.shape(self.loss) or not np.all(np.isfinite(values) & (values > 0)):
                raise InputError(f"Every run needs a finite {name} above zero.")

    def __getitem__(self, kept: Bool[np.ndarray, "runs"]) -> "Runs":
        return Runs({name: size[kept] for name, size in self.sizes.items()}, self.loss[kept])

    @cached_property
    def logs(self) -> dict[str, np.ndarray]:
        return {name: np.log(size, dtype=float) for name, size in self.sizes.items()}

    @cached_property
    def point(self) -> Integer[np.ndarray, "runs"]:
        """Runs of equal sizes are repeats of one point. This numbers the points."""
        return np.unique(np.stack(list(self.logs.values()), 1), axis=0, return_inverse=True)[1].ravel()

    @property
    def points(self) -> int:
        return int(self.point.max()) + 1

    @cached_property
    def scale(self) -> Float[np.ndarray, "runs"]:
        return log_scale(self.logs)

    def largest(self) -> Bool[np.ndarray, "runs"]:
        """The largest fifth of the distinct sizes, and at least one."""
        scales = np.unique(self.scale.round(9))
        return self.scale.round(9) >= scales[-max(1, len(scales) // 5)]

    def beyond(self, sizes: Mapping[str, float]) -> float:
        """By what factor `sizes` lie outside those of the runs; 1 if they lie within."""
        spans = [(size, self.sizes[name]) for name, size in sizes.items() if name in self.sizes]
        return float(max(max(1, size / known.max(), known.min() / size) for size, known in spans))


def log_scale(logs: Mapping[str, np.ndarray]) -> np.ndarray:
    """The log of how large a run is: its one size, or parameters times tokens."""
    return logs["x"] if "x" in logs else logs["params"] + logs["tokens"]
