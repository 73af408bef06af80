"""A decoder-only transformer: pre-norm, rotary positions, QK norm, squared ReLU and no biases.

Names carry shapes: B batch, L length, N = B x L, D width, H heads, K head width, F feed-forward width,
V vocabulary, T taps, and Y layers, over which the blocks' matrices are stacked.
"""

from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.ad_checkpoint import checkpoint_name
from jaxtyping import Array, Float, Int

from scaling.models.architecture import Weights
from scaling.models.attention import MASKED, Heads, SegmentIds, attend, attention_weights
from scaling.models.policy import Policy
from scaling.models.transformer_config import TAPS

_MOST_ONE_HOT = 512
_MOST_UNROLLED = 4  # layers; on a CPU a scan's copies cost an eighth of the step


class Transformer(nnx.Module):
    def __init__(self, heads: int, weights: Weights) -> None:
        self.heads = heads
        self.taps_TxD = nnx.Param(weights["taps_TxD"])
        self.embed_VxD = nnx.Param(weights["embed_VxD"])
        self.qkv_YxDx3D = nnx.Param(weights["qkv_YxDx3D"])
        self.out_YxDxD = nnx.Param(weights["out_YxDxD"])
        self.up_YxDxF = nnx.Param(weights["up_YxDxF"])
        self.down_YxDxF = nnx.Param(weights["down_YxDxF"])
        self.unembed_DxV = nnx.Param(weights["unembed_DxV"])

    def __call__(
        self, inputs_BxL: Int[Array, "B L"], alphabet: int | Array, policy: Policy
    ) -> Float[Array, "B L V"]:
        """Logits for the symbol after each input. Input 0 starts a segment, which sees nothing before it."""
        with policy.matmul_precision():
            x_NxD, _ = self._residual_stream(inputs_BxL, policy)
            unembed_DxV = self.unembed_DxV[...].astype(x_NxD.dtype)
            logits_NxV = jnp.matmul(_norm(x_NxD), unembed_DxV, preferred_element_type=jnp.float32)
        logits_BxLxV = logits_NxV.reshape(*inputs_BxL.shape, -1)
        return jnp.where(jnp.arange(logits_BxLxV.shape[-1]) < alphabet, logits_BxLxV, MASKED)

    def attention(self, inputs_BxL: Int[Array, "B L"], policy: Policy) -> Float[Array, "Y B H L L"]:
        with policy.matmul_precision():
            return self._residual_stream(inputs_BxL, policy, with_attention=True)[1]

    def _residual_stream(
        self, inputs_BxL: Array, policy: Policy, with_attention: bool = False
    ) -> tuple[Float[Array, "N D"], Any]:
        """After the last block. Layers are scanned, so a deep model compiles as soon as a shallow one."""
        segment_ids = jax.lax.cummax(jnp.where(inputs_BxL == 0, jnp.arange(inputs_BxL.shape[1]), 0), axis=1)

        def block(x_NxD: Array, matrices: tuple[Array, ...]) -> tuple[Array, Array | None]:
            qkv_Dx3D, out_DxD, up_DxF, down_DxF = (matrix.astype(x_NxD.dtype) for matrix in matrices)

            def product(x: Array, matrix: Array) -> Array:
                return checkpoint_name(policy.shard_batch(x @ matrix), "product")

            qkv_BxLx3HxK = product(_norm(x_NxD), qkv_Dx3D).reshape(*inputs_BxL.shape, 3 * self.heads, -1)
            q, k, v = jnp.split(qkv_BxLx3HxK, 3, axis=2)
            q, k = _rotate(_norm(q)), _rotate(_norm(k))
            x_NxD += product(attend(q, k, v, segment_ids, policy).reshape(x_NxD.shape), out_DxD)
            x_NxD += product(_squared_relu(product(_norm(x_NxD), up_DxF)), down_DxF.T)
            return x_NxD, attention_weights(q, k, segment_ids) if with_attention else None

        layer: Any = block
        if policy.remat:
            products = jax.checkpoint_policies.save_only_these_names("product")
            layer = jax.checkpoint(block, prevent_cse=False, policy=products)
        stacks = tuple(w[...] for w in (self.qkv_YxDx3D, self.out_YxDxD, self.up_YxDxF, self.down_YxDxF))
        unroll = not policy.accelerator and len(stacks[0]) <= _MOST_UNROLLED
        x_NxD = policy.shard_batch(self._embed(inputs_BxL, segment_ids, policy))
        return jax.lax.scan(layer, x_NxD, stacks, unroll=unroll)

    def _embed(self, inputs_BxL: Array, segment_ids: SegmentIds, policy: Policy) -> Float[Array, "N D"]:
        """Each position starts from its last few symbols, so that even one layer has n-grams at once.

        Without this, small models spend their only attention on looking back one step.
        """
        back_LxT = np.arange(inputs_BxL.shape[1])[:, None] - np.arange(TAPS)
        recent_NxT = jnp.where(
            back_LxT >= segment_ids[..., None], inputs_BxL[:, back_LxT.clip(0)], 0
        ).reshape(-1, TAPS)
        rows = len(self.embed_VxD[...])
        table_TVxD = jnp.multiply(self.taps_TxD[:, None], self.embed_VxD[...]).reshape(TAPS * rows, -1)
        if policy.accelerator and rows <= _MOST_ONE_HOT:
            # A look-up's gradient is a scatter, whose many writes to few rows would wait on each other.
            hot_NxTV = jax.nn.one_hot(recent_NxT, rows, dtype=policy.precision).reshape(-1, TAPS * rows)
            return hot_NxTV @ table_TVxD.astype(policy.precision)
        x_TNxD = table_TVxD.at[(recent_NxT + rows * np.arange(TAPS)).T.ravel()].get(mode="promise_in_bounds")
        return reduce(jnp.add, jnp.split(x_TNxD, TAPS)).astype(policy.precision)


@jax.custom_jvp
def _squared_relu(x: Array) -> Array:
    return jnp.square(jnp.maximum(x, 0))


# The derivative in one product; the automatic one also keeps and applies a mask.
_squared_relu.defjvps(lambda tangent, _, x: 2 * jnp.maximum(x, 0) * tangent)


def _norm(x: Float[Array, "*rest D"]) -> Float[Array, "*rest D"]:
    rows = x.reshape(-1, x.shape[-1]).astype(
        jnp.float32
    )  # a CPU is slow to reduce beside an axis of one head
    return (
        (rows * jax.lax.rsqrt(jnp.mean(rows * rows, -1, keepdims=True) + 1e-6))
        .astype(x.dtype)
        .reshape(x.shape)
    )


def _rotate(x: Heads) -> Heads:
    """Turn pairs of channels by angles that grow with position. The slowest barely turns in a window."""
    length, half = x.shape[1], x.shape[-1] // 2
    angles = np.arange(length)[:, None, None] * (2.0 * length) ** -(np.arange(half) / half)
    cos, sin = np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)
    first, second = jnp.split(x, 2, -1)
    return jnp.concatenate([first * cos - second * sin, first * sin + second * cos], -1).astype(x.dtype)
