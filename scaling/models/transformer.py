"""A decoder-only transformer: pre-norm, rotary positions, QK norm, squared ReLU and no biases.

Names carry shapes: B batch, L length, D width, H heads, K head width, F feed-forward width, V alphabet.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int

from scaling.models.arithmetic import Arithmetic
from scaling.models.attention import MASKED, Heads, attend, shares
from scaling.models.shape import TAPS, Shape, padded

_MOST_ONE_HOT = 512


class Transformer(nnx.Module):
    """Weights are drawn with NumPy: it needs no compiling, and gives the same numbers on any device."""

    def __init__(self, shape: Shape, alphabet: int, seed: int | None) -> None:
        """Without a seed, the weights take no memory and are there to be replaced."""
        rng = None if seed is None else np.random.default_rng([seed, shape.width, shape.depth])
        self.blocks = nnx.List([Block(shape, rng) for _ in range(shape.depth)])
        self.taps_TxD = _normal(rng, (TAPS, shape.width), 0.6 ** np.arange(TAPS, dtype=np.float32)[:, None])
        self.embed_VxD = _normal(rng, (padded(alphabet), shape.width), 1.0)
        self.unembed_DxV = _zeros((shape.width, padded(alphabet)))

    def __call__(
        self, inputs_BxL: Int[Array, "B L"], alphabet: int | Array, how: Arithmetic
    ) -> Float[Array, "B L V"]:
        """Logits for the symbol after each input. Input 0 starts a stretch, which sees nothing before it."""
        start_BxL = _starts(inputs_BxL)
        with how.products():
            x_NxD = self._embed(inputs_BxL, start_BxL, how)
            for block in self.blocks:
                x_NxD = block(how.by_batch(x_NxD), start_BxL, how)
            unembed_DxV = self.unembed_DxV[...].astype(x_NxD.dtype)
            logits_NxV = jnp.matmul(
                _norm(how.by_batch(x_NxD)), unembed_DxV, preferred_element_type=jnp.float32
            )
        logits_BxLxV = logits_NxV.reshape(*inputs_BxL.shape, -1)
        return jnp.where(jnp.arange(logits_BxLxV.shape[-1]) < alphabet, logits_BxLxV, MASKED)

    def attention(self, inputs_BxL: Int[Array, "B L"], how: Arithmetic) -> Float[Array, "depth B H L L"]:
        start_BxL, layers = _starts(inputs_BxL), []
        with how.products():
            x_NxD = self._embed(inputs_BxL, start_BxL, how)
            for block in self.blocks:
                q_BxHxLxK, k_BxHxLxK, _ = block.project(x_NxD, start_BxL, how)
                layers.append(shares(q_BxHxLxK, k_BxHxLxK, start_BxL))
                x_NxD = block(x_NxD, start_BxL, how)
        return jnp.stack(layers)

    def _embed(self, inputs_BxL: Array, start_BxL: Array, how: Arithmetic) -> Float[Array, "N D"]:
        """Each position starts from its last few symbols, so that even one layer has n-grams at once.

        Without this, small models spend their only attention on looking back one step.
        """
        back_TxL = jnp.arange(inputs_BxL.shape[1]) - jnp.arange(TAPS)[:, None]
        recent_BxTxL = jnp.where(back_TxL >= start_BxL[:, None], inputs_BxL[:, back_TxL.clip(0)], 0)
        tables_TxVxD = self.taps_TxD[:, None] * self.embed_VxD[...]
        if how.accelerated and (rows := tables_TxVxD.shape[1]) <= _MOST_ONE_HOT:
            # A look-up's gradient is a scatter, whose many writes to few rows would wait on each other.
            hot_BxLxTxV = jax.nn.one_hot(recent_BxTxL.mT, rows, dtype=how.precision)
            return hot_BxLxTxV.reshape(-1, TAPS * rows) @ tables_TxVxD.reshape(TAPS * rows, -1).astype(
                how.precision
            )
        x_NxD: Any = sum(
            tables_TxVxD[tap].at[recent_BxTxL[:, tap].ravel()].get(mode="promise_in_bounds")
            for tap in range(TAPS)
        )
        return x_NxD.astype(how.precision)


class Block(nnx.Module):
    """Attention, then a feed-forward layer. Both output matrices start at zero."""

    def __init__(self, shape: Shape, rng: np.random.Generator | None) -> None:
        width, hidden = shape.width, shape.hidden
        self.heads = shape.heads
        self.query_DxD = _normal(rng, (width, width), width**-0.5)
        self.key_DxD = _normal(rng, (width, width), width**-0.5)
        self.value_DxD = _normal(rng, (width, width), width**-0.5)
        self.out_DxD = _zeros((width, width))
        self.up_DxF = _normal(rng, (width, hidden), width**-0.5)
        self.down_DxF = _zeros((width, hidden))  # kept transposed: its gradient is twice as quick on a CPU

    def __call__(
        self, x_NxD: Float[Array, "N D"], start_BxL: Int[Array, "B L"], how: Arithmetic
    ) -> Float[Array, "N D"]:
        up_DxF, down_DxF = (matrix[...].astype(x_NxD.dtype) for matrix in (self.up_DxF, self.down_DxF))
        mixed_BxHxLxK = attend(*self.project(x_NxD, start_BxL, how), start_BxL, how)
        x_NxD += mixed_BxHxLxK.swapaxes(1, 2).reshape(x_NxD.shape) @ self.out_DxD[...].astype(x_NxD.dtype)
        return x_NxD + _squared_relu(how.by_batch(_norm(x_NxD) @ up_DxF)) @ down_DxF.T

    def project(
        self, x_NxD: Float[Array, "N D"], start_BxL: Int[Array, "B L"], how: Arithmetic
    ) -> tuple[Heads, Heads, Heads]:
        """Queries, keys and values."""
        normed_NxD = _norm(x_NxD)
        q_BxHxLxK, k_BxHxLxK, v_BxHxLxK = (
            how.by_batch(normed_NxD @ matrix[...].astype(x_NxD.dtype))
            .reshape(*start_BxL.shape, self.heads, -1)
            .swapaxes(1, 2)
            for matrix in (self.query_DxD, self.key_DxD, self.value_DxD)
        )
        return _rotate(_norm(q_BxHxLxK)), _rotate(_norm(k_BxHxLxK)), v_BxHxLxK


def _starts(inputs_BxL: Int[Array, "B L"]) -> Int[Array, "B L"]:
    """The place at which each position's stretch begins."""
    return jax.lax.cummax(jnp.where(inputs_BxL == 0, jnp.arange(inputs_BxL.shape[1]), 0), axis=1)


@jax.custom_jvp
def _squared_relu(x: Array) -> Array:
    return jnp.square(jnp.maximum(x, 0))


# The derivative in one product; the automatic one also keeps and applies a mask.
_squared_relu.defjvps(lambda tangent, _, x: 2 * jnp.maximum(x, 0) * tangent)


def _norm(x: Float[Array, "*rest D"]) -> Float[Array, "*rest D"]:
    wide = x.astype(jnp.float32)
    return (wide * jax.lax.rsqrt(jnp.mean(wide * wide, -1, keepdims=True) + 1e-6)).astype(x.dtype)


def _rotate(x: Float[Array, "B H L K"]) -> Float[Array, "B H L K"]:
    """Turn pairs of channels by angles that grow with position. The slowest barely turns in a window."""
    length, half = x.shape[-2], x.shape[-1] // 2
    angles = np.arange(length)[:, None] * (2.0 * length) ** -(np.arange(half) / half)
    cos, sin = np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)
    first, second = jnp.split(x, 2, -1)
    return jnp.concatenate([first * cos - second * sin, first * sin + second * cos], -1).astype(x.dtype)


def _normal(rng: np.random.Generator | None, shape: tuple[int, int], scale: float | np.ndarray) -> nnx.Param:
    return nnx.Param(rng.standard_normal(shape, np.float32) * scale) if rng else _zeros(shape)


def _zeros(shape: tuple[int, int]) -> nnx.Param:
    return nnx.Param(np.zeros(shape, np.float32))
