"""Training batches as a pure function of seed and step, so that a resumed run equals an unbroken one."""

import numpy as np
from jaxtyping import Int

from scaling.data.splits import Sample


class Batches:
    """Each epoch cuts the sample into windows at a new offset, and takes them all once in a new order.

    The sample is read as a ring, so one shorter than the context still fills a window.
    """

    def __init__(self, sample: Sample, batch: int, context: int, seed: int) -> None:
        self._sample, self._batch, self._context, self._seed = sample, batch, context, seed
        self._windows = -(-len(sample) // context)
        self._latest = (-1, np.empty(0, int))

    def take(
        self, step: int, count: int
    ) -> tuple[Int[np.ndarray, "count batch context"], Int[np.ndarray, "count batch context"]]:
        """Inputs and targets for `count` steps from `step` on."""
        epochs, places = np.divmod(np.arange(step * self._batch, (step + count) * self._batch), self._windows)
        starts = np.concatenate([self._epoch(int(e))[places[epochs == e]] for e in np.unique(epochs)])
        positions = (starts.reshape(count, self._batch, 1) + np.arange(self._context)) % len(self._sample)
        return self._sample.inputs(positions), self._sample.symbols[positions].astype(np.int32)

    def _epoch(self, epoch: int) -> Int[np.ndarray, "windows"]:
        if self._latest[0] != epoch:
            rng = np.random.default_rng([self._seed, epoch, self._context])
            offset = rng.integers(len(self._sample))
            self._latest = (epoch, offset + rng.permutation(self._windows) * self._context)
        return self._latest[1]
