"""One dial for model size, and exact counts of parameters and FLOPs."""

import math
from dataclasses import dataclass

from scaling.errors import InputError
from scaling.sizes import format_size

MIN_PARAMS = 32
MAX_PARAMS = 10**10
MAX_CONTEXT = 8192
TAPS = 4  # how many recent symbols are mixed into each position before the first block

_NARROW_WIDTHS = (2, 4, 6, 8, 10, 12, 16, 20, 24, 28, 32, 40, 48, 56, 64, 80, 96, 128, 160, 192)
_WIDTHS = (*_NARROW_WIDTHS, *range(256, 8192, 64))


def padded(alphabet: int) -> int:
    """Embeddings have spare rows, so that corpora with alphabets of like size share compiled steps.

    16 rows hold a genome or a song, and 112 the bytes of most texts.
    """
    return 16 if alphabet < 16 else -(-(alphabet + 1) // 112) * 112


@dataclass(frozen=True)
class Shape:
    width: int
    depth: int
    heads: int
    hidden: int  # the feed-forward layer's width
    context: int

    @classmethod
    def of_size(cls, params: int, context: int = 64) -> "Shape":
        """The shape with close to `params` parameters, embeddings apart.

        Depth grows as the cube root of size up to 8 layers, and more slowly after. Width is the one
        that makes the feed-forward layer nearest to four times as wide, and that layer takes up the rest.
        """
        if not MIN_PARAMS <= params <= MAX_PARAMS:
            raise InputError(
                f"There is no model of {params:,} parameters. Choose from {format_size(MIN_PARAMS)} to "
                f"{format_size(MAX_PARAMS)}."
            )
        if not 2 <= context <= MAX_CONTEXT:
            raise InputError(
                f"There is no model with a context of {context:,}. Choose from 2 to {MAX_CONTEXT}."
            )
        layers = (params / 12_288) ** (1 / 3)
        depth = max(1, round(min(layers, 8 * (layers / 8) ** (2 / 3))))
        width = min(_WIDTHS, key=lambda width: abs(math.log(width * (12 * depth * width + TAPS) / params)))
        # The feed-forward layer fills whole vector registers.
        unit = 64 if width >= 256 else 16 if width >= 64 else 8 if width >= 32 else 1
        hidden = ((params - TAPS * width) / depth - 4 * width**2) / (2 * width)
        heads = max(1, width // (64 if width >= 256 else 32))
        return cls(width, depth, heads, unit * round(hidden / unit), context)

    @property
    def params(self) -> int:
        """Parameters without the input and output embeddings. Laws use this count."""
        return self._block_params + TAPS * self.width

    def total_params(self, alphabet: int) -> int:
        """Parameters with both embeddings. The input has one more row, for the start of a stretch."""
        return self.params + (2 * alphabet + 1) * self.width

    def flops_per_token(self, alphabet: int) -> int:
        """FLOPs of the model's matrix products for one symbol, forward and backward.

        A product costs 2 FLOPs for each weight going forward and 4 going back. Attention's two products
        run over the whole window, masked half included. The optimiser and padding are not counted.
        """
        attention = 2 * self.depth * self.context * self.width
        return 6 * (self._block_params + attention + self.width * alphabet)

    @property
    def _block_params(self) -> int:
        return self.depth * (4 * self.width**2 + 2 * self.width * self.hidden)
