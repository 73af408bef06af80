"""The transformer as an architecture: its size dial, its weights, and exact counts. No JAX is needed."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from scaling.models.architecture import Architecture, Weights, WeightSpec

if TYPE_CHECKING:
    from scaling.models.transformer import Transformer

TAPS = 4  # how many recent symbols are mixed into each position before the first block

_MOST_WITH_RIVALS = 500  # parameters
_NARROW_WIDTHS = (2, 4, 6, 8, 10, 12, 16, 20, 24, 28, 32, 40, 48, 56, 64, 80, 96, 128, 160, 192)
_WIDTHS = (*_NARROW_WIDTHS, *range(256, 8192, 64))


@dataclass(frozen=True)
class TransformerConfig(Architecture):
    name = "transformer"

    heads: int
    hidden: int  # the feed-forward layer's width

    @classmethod
    def nearest(cls, params: int, context: int) -> Self:
        """Depth grows as the cube root of size up to 8 layers, and more slowly after.

        Width is the one that makes the feed-forward layer nearest to four times as wide, and that layer takes
        up the rest.
        """
        layers = (params / 12_288) ** (1 / 3)
        depth = max(1, round(min(layers, 8 * (layers / 8) ** (2 / 3))))
        width = min(_WIDTHS, key=lambda width: abs(math.log(width * (12 * depth * width + TAPS) / params)))
        # The feed-forward layer fills whole vector registers.
        unit = 64 if width >= 256 else 16 if width >= 64 else 8 if width >= 32 else 1
        hidden = ((params - TAPS * width) / depth - 4 * width**2) / (2 * width)
        heads = max(1, width // (64 if width >= 256 else 32))
        return cls(width, depth, context, heads, unit * round(hidden / unit))

    def rivals(self) -> dict[tuple[str, int], Self]:
        """A tiny model's accuracy turns on its width, so the widest shape competes, and one of two layers."""
        if self.params > _MOST_WITH_RIVALS:
            return {}

        found = {}
        for trait, width, depth in (
            *(("width", width, 1) for width in _NARROW_WIDTHS),
            ("depth", self.width, 2),
        ):
            hidden = round(((self.params - TAPS * width) / depth - 4 * width**2) / (2 * width))
            shape = replace(self, width=width, depth=depth, hidden=hidden)
            fits = hidden >= 1 and abs(shape.params / self.params - 1) <= 0.05
            if fits and width > (self.width if trait == "width" else 2):
                found[trait] = shape
        return {(trait, getattr(shape, trait)): shape for trait, shape in found.items()}

    @property
    def params(self) -> int:
        return self._block_params + TAPS * self.width

    def flops_per_token(self, alphabet: int) -> int:
        """A product costs 2 FLOPs for each weight going forward and 4 going back.

        Attention's two products run over the whole window, masked half included. The optimiser and padding
        are not counted.
        """
        attention = 2 * self.depth * self.context * self.width
        return 6 * (self._block_params + attention + self.width * alphabet)

    def activations_per_layer(self) -> tuple[int, int]:
        return 16 * self.width + 3 * self.hidden + 2 * self.heads * self.context, 5 * self.width + self.hidden

    def weight_specs(self, vocabulary: int) -> dict[str, WeightSpec]:
        """Every matrix that writes to the residual stream or to the logits starts at zero."""
        depth, width, hidden = self.depth, self.width, self.hidden
        return {
            "qkv_YxDx3D": WeightSpec((depth, width, 3 * width), "hidden", width**-0.5, matrices=3),
            "out_YxDxD": WeightSpec((depth, width, width), "hidden", 0),
            "up_YxDxF": WeightSpec((depth, width, hidden), "hidden", width**-0.5),
            # Kept transposed: its gradient is twice as quick on a CPU.
            "down_YxDxF": WeightSpec((depth, width, hidden), "hidden", 0),
            "taps_TxD": WeightSpec((TAPS, width), "input", 0.6 ** np.arange(TAPS, dtype=np.float32)[:, None]),
            "embed_VxD": WeightSpec((vocabulary, width), "input", 1.0, vocabulary_axis=0),
            "unembed_DxV": WeightSpec((width, vocabulary), "output", 0, vocabulary_axis=1),
        }

    def module(self, weights: Weights) -> "Transformer":
        from scaling.models.transformer import Transformer

        return Transformer(self.heads, weights)

    @property
    def head_width(self) -> int:
        return self.width // self.heads

    @property
    def _block_params(self) -> int:
        return self.depth * (4 * self.width**2 + 2 * self.width * self.hidden)
