"""How a model is computed: in what precision, by which kernels and on which devices."""

from dataclasses import dataclass, field
from typing import Any, Literal

import jax
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array

Kernel = Literal["xla", "cudnn", "cudnn-masked", "pallas"]

AXES = ("replica", "shard")  # a batch is divided over both, and weights over the second


@dataclass(frozen=True)
class Policy:
    """Weights, norms and logits are float32 in any `precision`."""

    precision: str = "float32"
    attention: Kernel = "xla"
    max_segments: int = 0  # in a window; the kernel `cudnn` needs a bound
    remat: bool = False  # whether the backward pass recomputes all but each block's matrix products
    packed: bool = False  # whether the model is called under `vmap`, for several runs
    mesh: Mesh | None = None
    accelerator: bool = field(default_factory=lambda: jax.default_backend() != "cpu")

    def matmul_precision(self) -> Any:
        """A context in which float32 means float32: GPUs and TPUs would round its products to fewer bits."""
        exact = self.accelerator and self.precision == "float32"
        return jax.default_matmul_precision("highest" if exact else None)

    def shard_batch(self, x: Array) -> Array:
        return self._constrain(x, PartitionSpec(AXES))

    def shard_weights(self, x: Array) -> Array:
        return self._constrain(x, self.weight_partition(x.shape))

    def weight_partition(self, shape: tuple[int, ...]) -> PartitionSpec:
        """Matrices, stacked or not, are cut along their first side that divides evenly."""
        shards = self.mesh.shape["shard"] if self.mesh else 1
        if shards == 1 or len(shape) < 2 or (shape[-2] % shards and shape[-1] % shards):
            return PartitionSpec()
        axis = len(shape) - (1 if shape[-2] % shards else 2)
        return PartitionSpec(*[None] * axis, "shard")

    def _constrain(self, x: Array, partition: PartitionSpec) -> Array:
        return jax.lax.with_sharding_constraint(x, NamedSharding(self.mesh, partition)) if self.mesh else x
