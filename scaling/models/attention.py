"""Causal attention within stretches, plain or by a fused kernel.

Names carry shapes, as in the transformer.
"""

from collections.abc import Callable
from functools import cache, partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import PartitionSpec
from jaxtyping import Array, Bool, Float, Int

from scaling.models.arithmetic import AXES, Arithmetic, Kernel

MASKED = -1e9

Heads = Float[Array, "B H L K"]


def attend(q: Heads, k: Heads, v: Heads, start_BxL: Int[Array, "B L"], how: Arithmetic) -> Heads:
    """`start_BxL` is the place at which each position's stretch begins."""
    kernel = _KERNELS[how.attention]
    if how.mesh and how.attention != "xla":  # the compiler cannot divide a fused kernel by itself
        layout = PartitionSpec(AXES)
        kernel = jax.shard_map(kernel, mesh=how.mesh, in_specs=layout, out_specs=layout, check_vma=False)
    return kernel(q, k, v, start_BxL)


def _visible(start_BxL: Int[Array, "B L"]) -> Bool[Array, "B 1 L L"]:
    place_L = jnp.arange(start_BxL.shape[1])
    return ((start_BxL[:, :, None] <= place_L) & (place_L <= place_L[:, None]))[:, None]


def shares(q: Heads, k: Heads, start_BxL: Int[Array, "B L"]) -> Float[Array, "B H L L"]:
    """How much each position takes from each one up to it."""
    scores_BxHxLxL = jnp.matmul(q, k.mT, preferred_element_type=jnp.float32) * q.shape[-1] ** -0.5
    return jax.nn.softmax(scores_BxHxLxL + jnp.where(_visible(start_BxL), 0.0, MASKED))


def _xla(q: Heads, k: Heads, v: Heads, start_BxL: Array) -> Heads:
    return shares(q, k, start_BxL).astype(v.dtype) @ v


def _cudnn(q: Heads, k: Heads, v: Heads, start_BxL: Array) -> Heads:
    q, k, v = (x.swapaxes(1, 2) for x in (q, k, v))
    mixed = jax.nn.dot_product_attention(
        q, k, v, mask=_visible(start_BxL), is_causal=True, implementation="cudnn"
    )
    return mixed.swapaxes(1, 2)


def _pallas(q: Heads, k: Heads, v: Heads, start_BxL: Array) -> Heads:
    from jax.experimental.pallas.ops.tpu.flash_attention import SegmentIds, flash_attention

    stretches = SegmentIds(start_BxL, start_BxL)
    return flash_attention(q, k, v, segment_ids=stretches, causal=True, sm_scale=q.shape[-1] ** -0.5)


_KERNELS = {"xla": _xla, "cudnn": _cudnn, "pallas": _pallas}


@cache
def best_kernel(backend: str, context: int, head_width: int, packed: bool) -> Kernel:
    """For bfloat16.

    Which shapes a fused kernel takes depends on the chip and its libraries, so it is tried.
    """
    if backend == "gpu" and agrees("cudnn", context, head_width, packed):
        return "cudnn"
    # On a TPU the compiler's own fusion is the quicker for short windows.
    if backend == "tpu" and context >= 512 and agrees("pallas", context, head_width, packed):
        return "pallas"
    return "xla"


def agrees(kernel: Kernel, context: int, head_width: int, packed: bool) -> bool:
    """Whether the kernel runs here, and gives the plain one's values and gradients."""
    rng, lanes = np.random.default_rng(0), (2,) * packed
    q, k, v = rng.standard_normal((3, *lanes, 2, 2, context, head_width)).astype(jnp.bfloat16)
    starts = np.maximum.accumulate(np.arange(context) * (rng.random((*lanes, 2, context)) < 3 / context), -1)

    def both_ways(name: Kernel, q: Heads, k: Heads, v: Heads, starts: Array) -> Array:
        mixed, back = jax.vjp(partial(_KERNELS[name], start_BxL=starts), q, k, v)
        return jnp.stack([mixed, *back(v)]).astype(jnp.float32)

    def run(name: Kernel) -> np.ndarray:
        function: Callable[..., Array] = partial(both_ways, name)
        return np.asarray(
            jax.jit(jax.vmap(function) if packed else function)(q, k, v, starts.astype(np.int32))
        )

    try:
        fused = run(kernel)
    except (NotImplementedError, RuntimeError, ValueError):
        return False
    plain = run("xla")
    return bool(np.linalg.norm(fused - plain) < 0.03 * np.linalg.norm(plain))
