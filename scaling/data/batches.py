"""Training batches as a pure function of seed and step, so that a resumed run equals an unbroken one."""

import numpy as np
from jaxtyping import Int
from numpy.lib.stride_tricks import sliding_window_view

from scaling.data.splits import Sample


class Batches:
    """Each epoch cuts the sample into windows at a new offset, and takes them all once in a new order.

    The sample is read as a ring, so one shorter than the context still fills a window.
    """

    def __init__(self, sample: Sample, batch: int, context: int, seed: int) -> None:
        self._length, self._batch, self._context, self._seed = len(sample), batch, context, seed
        inputs = np.roll(sample.symbols, 1).astype(np.min_scalar_type(int(sample.symbols.max()) + 1))
        inputs += 1
        inputs[sample.starts] = 0
        self._inputs, self._targets = (
            sliding_window_view(np.pad(ring, (0, context - 1), "wrap"), context)
            for ring in (inputs, sample.symbols)
        )
        self._windows = -(-len(sample) // context)
        self._latest = (-1, np.empty(0, int))

    def take(
        self, step: int, count: int
    ) -> tuple[Int[np.ndarray, "count batch context"], Int[np.ndarray, "count batch context"]]:
        """Inputs and targets for `count` steps from `step` on."""
        epochs, places = np.divmod(np.arange(step * self._batch, (step + count) * self._batch), self._windows)
        starts = np.concatenate([self._epoch(int(e))[places[epochs == e]] for e in np.unique(epochs)])
        starts = starts.reshape(count, self._batch) % self._length
        return self._inputs[starts], self._targets[starts]

    def _epoch(self, epoch: int) -> Int[np.ndarray, "windows"]:
        if self._latest[0] != epoch:
            rng = np.random.default_rng([self._seed, epoch, self._context])
            offset = rng.integers(self._length)
            self._latest = (epoch, offset + rng.permutation(self._windows) * self._context)
        return self._latest[1]
