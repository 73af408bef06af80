"""How much memory a run needs, so that it is placed where it fits, or refused before it starts."""

import math
from dataclasses import dataclass

from scaling.models.shape import padded
from scaling.training.run import Run

_SYMBOLS_AT_ONCE = 2048
_PROCESS_BYTES = 600e6
_COPIES_OF_WEIGHTS = 12  # weights, average and momentum around two calls; best; gradient; update
_COPIES_ON_HOST = 8  # a checkpoint, as arrays and as one vector
_COPIES_IN_A_RACE = 4  # for each candidate


@dataclass(frozen=True)
class Footprint:
    """Rough sizes in bytes, rounded up in steps of a fifth so that like runs share a footprint."""

    state: float
    window: float  # the activations of one window
    lane: float  # what its process holds for it, apart from its devices
    batch: int
    context: int

    @classmethod
    def of(cls, run: Run, alphabet: int) -> "Footprint":
        shape = run.shape
        layer = 16 * shape.width + 3 * shape.hidden + 2 * shape.heads * shape.context
        copies = _COPIES_OF_WEIGHTS + (_COPIES_IN_A_RACE * len(run.start.candidates) if run.start else 0)
        weights = 4 * shape.total_params(padded(alphabet))
        sizes = (
            copies * weights,
            4 * shape.context * (shape.depth * layer + 3 * padded(alphabet)),
            1e6 + _COPIES_ON_HOST * weights + 6 * run.unique_tokens,
        )
        state, window, lane = (2 ** (math.ceil(4 * math.log2(size)) / 4) for size in sizes)
        return cls(state, window, lane, run.recipe.batch, shape.context)

    @property
    def windows_on_cpu(self) -> int:
        """A CPU takes a large batch in parts: that bounds memory, and is quicker, as parts stay in cache."""
        return min(self.batch, power_of_two(_SYMBOLS_AT_ONCE / self.context))

    def on_host(self, device: str, lanes: int = 1) -> float:
        working = self.state + self.windows_on_cpu * self.window if device == "cpu" else 0
        return _PROCESS_BYTES + lanes * (self.lane + working)

    def windows_in(self, memory: float, shards: int) -> int:
        """How many windows a device takes at once."""
        return min(self.batch, power_of_two((memory - self.state / shards) / self.window))


def power_of_two(most: float) -> int:
    """The largest that is at most `most`, and at least 1."""
    return 1 << max(1, int(most)).bit_length() - 1
