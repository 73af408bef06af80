"""A decoder-only transformer: pre-norm, rotary positions, QK norm, squared ReLU and no biases.

Names carry shapes: B batch, L length, D width, H heads, K head width, F feed-forward width, V alphabet.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int

from scaling.models.shape import TAPS, Shape

_MASKED = -1e9


def padded(alphabet: int) -> int:
    """Embeddings have spare rows, so that corpora with alphabets of like size share compiled steps.

    16 rows hold a genome or a song, and 112 the bytes of most texts.
    """
    return 16 if alphabet < 16 else -(-(alphabet + 1) // 112) * 112


class Transformer(nnx.Module):
    """Weights are drawn with NumPy: it needs no compiling, and gives the same numbers on any device."""

    def __init__(self, shape: Shape, alphabet: int, seed: int) -> None:
        rng = np.random.default_rng([seed, shape.width, shape.depth])
        self.blocks = nnx.List([Block(shape, rng) for _ in range(shape.depth)])
        self.taps_TxD = _normal(rng, (TAPS, shape.width), 0.6 ** np.arange(TAPS, dtype=np.float32)[:, None])
        self.embed_VxD = _normal(rng, (padded(alphabet), shape.width), 1.0)
        self.unembed_DxV = _zeros((shape.width, padded(alphabet)))

    def __call__(self, inputs_BxL: Int[Array, "B L"], alphabet: int | Array) -> Float[Array, "B L V"]:
        """Logits for the symbol after each input. Input 0 starts a stretch, which sees nothing before it."""
        batch, length = inputs_BxL.shape
        place_L = jnp.arange(length)
        start_BxL = jax.lax.cummax(jnp.where(inputs_BxL == 0, place_L, 0), axis=1)
        visible_BxLxL = (start_BxL[:, :, None] <= place_L) & (place_L <= place_L[:, None])
        mask_BxLxL = jnp.where(visible_BxLxL, 0.0, _MASKED)

        # Each position starts from its last few symbols, so that even one layer has n-grams at once.
        # Without this, small models spend their only attention on looking back one step.
        back_TxL = place_L - jnp.arange(TAPS)[:, None]
        recent_BxTxL = jnp.where(back_TxL >= start_BxL[:, None], inputs_BxL[:, back_TxL.clip(0)], 0)
        tables_TxVxD = self.taps_TxD[:, None] * self.embed_VxD[...]
        x_NxD: Any = sum(
            tables_TxVxD[tap].at[recent_BxTxL[:, tap].ravel()].get(mode="promise_in_bounds")
            for tap in range(TAPS)
        )
        for block in self.blocks:
            x_NxD = block(x_NxD, mask_BxLxL)
        logits_BxLxV = (_norm(x_NxD) @ self.unembed_DxV[...]).reshape(batch, length, -1)
        return jnp.where(jnp.arange(logits_BxLxV.shape[-1]) < alphabet, logits_BxLxV, _MASKED)


class Block(nnx.Module):
    """Attention, then a feed-forward layer. Both output matrices start at zero."""

    def __init__(self, shape: Shape, rng: np.random.Generator) -> None:
        width, hidden = shape.width, shape.hidden
        self.heads = shape.heads
        self.query_DxD = _normal(rng, (width, width), width**-0.5)
        self.key_DxD = _normal(rng, (width, width), width**-0.5)
        self.value_DxD = _normal(rng, (width, width), width**-0.5)
        self.out_DxD = _zeros((width, width))
        self.up_DxF = _normal(rng, (width, hidden), width**-0.5)
        self.down_DxF = _zeros((width, hidden))  # kept transposed: its gradient is twice as quick on a CPU

    def __call__(self, x_NxD: Float[Array, "N D"], mask_BxLxL: Float[Array, "B L L"]) -> Float[Array, "N D"]:
        x_NxD += self._attend(_norm(x_NxD), mask_BxLxL)
        return x_NxD + _squared_relu(_norm(x_NxD) @ self.up_DxF[...]) @ self.down_DxF[...].T

    def _attend(self, x_NxD: Float[Array, "N D"], mask_BxLxL: Float[Array, "B L L"]) -> Float[Array, "N D"]:
        q_BxHxLxK, k_BxHxLxK, v_BxHxLxK = (
            (x_NxD @ matrix[...]).reshape(*mask_BxLxL.shape[:2], self.heads, -1).swapaxes(1, 2)
            for matrix in (self.query_DxD, self.key_DxD, self.value_DxD)
        )
        q_BxHxLxK, k_BxHxLxK = _rotate(_norm(q_BxHxLxK)), _rotate(_norm(k_BxHxLxK))
        scores_BxHxLxL = q_BxHxLxK @ k_BxHxLxK.mT * q_BxHxLxK.shape[-1] ** -0.5
        weights_BxHxLxL = jax.nn.softmax(scores_BxHxLxL + mask_BxLxL[:, None])
        mixed_BxHxLxK = weights_BxHxLxL @ v_BxHxLxK
        return mixed_BxHxLxK.swapaxes(1, 2).reshape(x_NxD.shape) @ self.out_DxD[...]


@jax.custom_jvp
def _squared_relu(x: Array) -> Array:
    return jnp.square(jnp.maximum(x, 0))


# The derivative in one product; the automatic one also keeps and applies a mask.
_squared_relu.defjvps(lambda tangent, _, x: 2 * jnp.maximum(x, 0) * tangent)


def _norm(x: Float[Array, "*rest D"]) -> Float[Array, "*rest D"]:
    return x * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-6)


def _rotate(x: Float[Array, "B H L K"]) -> Float[Array, "B H L K"]:
    """Turn pairs of channels by angles that grow with position. The slowest barely turns in a window."""
    length, half = x.shape[-2], x.shape[-1] // 2
    angles = np.arange(length)[:, None] * (2.0 * length) ** -(np.arange(half) / half)
    cos, sin = np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)
    first, second = jnp.split(x, 2, -1)
    return jnp.concatenate([first * cos - second * sin, first * sin + second * cos], -1)


def _normal(rng: np.random.Generator, shape: tuple[int, int], scale: float | np.ndarray) -> nnx.Param:
    return nnx.Param(jax.device_put(rng.standard_normal(shape, np.float32) * scale))


def _zeros(shape: tuple[int, int]) -> nnx.Param:
    return nnx.Param(jax.device_put(np.zeros(shape, np.float32)))
