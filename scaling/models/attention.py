"""Causal attention within segments, plain or by a fused kernel.

Names carry shapes, as in the transformer. Queries and keys must have an RMS of at most 1.
"""

import math
from collections.abc import Callable
from dataclasses import fields
from functools import partial

import jax
import jax.numpy as jnp
from jax.sharding import PartitionSpec
from jaxtyping import Array, Bool, Float, Int

from scaling.models.policy import AXES, Policy

MASKED = -1e9
_TPU_BLOCK = 512

Heads = Float[Array, "B L H K"]
SegmentIds = Int[Array, "B L"]  # a segment's id is its first position in the window


def attend(q: Heads, k: Heads, v: Heads, segment_ids: SegmentIds, policy: Policy) -> Heads:
    if policy.attention == "xla":
        return _plain(q, k, v, segment_ids)
    kernels: dict[str, Callable[..., Array]] = {
        "cudnn": partial(_cudnn, max_segments=policy.max_segments),
        "cudnn-masked": _cudnn_masked,
        "pallas": _pallas,
    }
    kernel = kernels[policy.attention]
    if policy.packed:
        kernel = _over_one_batch(kernel)
    if not policy.mesh:
        return kernel(q, k, v, segment_ids)
    # The compiler cannot divide a fused kernel by itself, and each device must get as many windows.
    batch, spare = PartitionSpec(AXES), -len(q) % policy.mesh.size
    kernel = jax.shard_map(kernel, mesh=policy.mesh, in_specs=batch, out_specs=batch, check_vma=False)
    padded = (jnp.pad(x, [(0, spare)] + [(0, 0)] * (x.ndim - 1)) for x in (q, k, v, segment_ids))
    return kernel(*padded)[: len(q)]


def attention_weights(q: Heads, k: Heads, segment_ids: SegmentIds) -> Float[Array, "B H L L"]:
    """How much each position takes from each one up to it."""
    weights_BxHxLxL = _unnormalised(q, k, segment_ids)
    return weights_BxHxLxL / weights_BxHxLxL.sum(-1, keepdims=True)


def _visible(segment_ids: SegmentIds) -> Bool[Array, "B 1 L L"]:
    position_L = jnp.arange(segment_ids.shape[1])
    return ((segment_ids[:, :, None] <= position_L) & (position_L <= position_L[:, None]))[:, None]


def _unnormalised(q: Heads, k: Heads, segment_ids: SegmentIds) -> Float[Array, "B H L L"]:
    """QK norm keeps logits within the square root of the head width, so no maximum need be subtracted."""
    q_BxHxLxK, k_BxHxLxK = (q * q.shape[-1] ** -0.5).swapaxes(1, 2), k.swapaxes(1, 2)
    logits_BxHxLxL = jnp.matmul(q_BxHxLxK, k_BxHxLxK.mT, preferred_element_type=jnp.float32)
    return jnp.exp(logits_BxHxLxL + jnp.where(_visible(segment_ids), 0.0, MASKED))


def _plain(q: Heads, k: Heads, v: Heads, segment_ids: SegmentIds) -> Heads:
    weights_BxHxLxL = _unnormalised(q, k, segment_ids)
    mixed_BxHxLxK = weights_BxHxLxL.astype(v.dtype) @ v.swapaxes(1, 2)
    weights, mixed = (x.reshape(-1, x.shape[-1]) for x in (weights_BxHxLxL, mixed_BxHxLxK))
    return (
        (mixed / weights.sum(-1, keepdims=True)).astype(v.dtype).reshape(mixed_BxHxLxK.shape).swapaxes(1, 2)
    )


def segment_offsets(
    segment_ids: SegmentIds, max_segments: int
) -> tuple[Int[Array, "B max_segments"], Int[Array, "B max_segments+1"]]:
    """Each segment's length and first position, with -1 after a window's last: cuDNN's packed layout."""
    ordinal_BxL = jnp.cumsum(segment_ids == jnp.arange(segment_ids.shape[1]), axis=1) - 1
    lengths = (ordinal_BxL[:, None] == jnp.arange(max_segments + 1)[:, None]).sum(-1, dtype=jnp.int32)
    offsets = lengths.cumsum(-1) - lengths
    return jnp.where(lengths > 0, lengths, -1)[:, :-1], jnp.where(lengths > 0, offsets, -1)


def _cudnn(q: Heads, k: Heads, v: Heads, segment_ids: SegmentIds, max_segments: int) -> Heads:
    # `jax.nn.dot_product_attention` calls this too, but has no argument for offsets.
    from jax._src.cudnn.fused_attention_stablehlo import MaskType, dot_product_attention

    lengths, offsets = segment_offsets(segment_ids, max_segments)
    return dot_product_attention(
        q,
        k,
        v,
        q_seqlen=lengths,
        kv_seqlen=lengths,
        q_offsets=offsets,
        kv_offsets=offsets,
        scale=q.shape[-1] ** -0.5,
        mask_type=MaskType.PADDING_CAUSAL,
    )


def _cudnn_masked(q: Heads, k: Heads, v: Heads, segment_ids: SegmentIds) -> Heads:
    """For GPUs before Hopper, which lack the packed layout, and for windows of very many segments."""
    mask = _visible(segment_ids)
    return jax.nn.dot_product_attention(q, k, v, mask=mask, is_causal=True, implementation="cudnn")


def _pallas(q: Heads, k: Heads, v: Heads, segment_ids: SegmentIds) -> Heads:
    from jax.experimental.pallas.ops.tpu import flash_attention as flash

    block = math.gcd(q.shape[1], _TPU_BLOCK)  # JAX's default, 128, is only a placeholder
    blocks = {field.name: 1 if field.name == "block_b" else block for field in fields(flash.BlockSizes)}
    mixed_BxHxLxK = flash.flash_attention(
        *(x.swapaxes(1, 2) for x in (q, k, v)),
        segment_ids=flash.SegmentIds(segment_ids, segment_ids),
        causal=True,
        sm_scale=q.shape[-1] ** -0.5,
        block_sizes=flash.BlockSizes(**blocks),
    )
    return mixed_BxHxLxK.swapaxes(1, 2)


def _over_one_batch(kernel: Callable[..., Array]) -> Callable[..., Array]:
    """Under `vmap`, all runs' windows go to the kernel as one batch. Gradients must be taken outside of it.

    JAX's own batching rule for cuDNN misshapes both masks and offsets.
    """
    batched = jax.custom_batching.custom_vmap(kernel)

    @batched.def_vmap
    def rule(runs: int, _: list[bool], *arrays: Array) -> tuple[Array, bool]:
        mixed = kernel(*(x.reshape(-1, *x.shape[2:]) for x in arrays))
        return mixed.reshape(runs, -1, *mixed.shape[1:]), True

    return batched
