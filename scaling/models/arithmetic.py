"""How a model's sums are done: in what precision, by which kernels and on which devices."""

from dataclasses import dataclass, field
from typing import Any, Literal

import jax
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array

Kernel = Literal["xla", "cudnn", "pallas"]

AXES = ("replica", "shard")  # a batch is divided over both, and weights over the second


@dataclass(frozen=True)
class Arithmetic:
    """Weights, norms and logits are float32 in any `precision`."""

    precision: str = "float32"
    attention: Kernel = "xla"
    mesh: Mesh | None = None
    accelerated: bool = field(default_factory=lambda: jax.default_backend() != "cpu")

    def products(self) -> Any:
        """A context in which float32 means float32: GPUs and TPUs would round its products to fewer bits."""
        exact = self.accelerated and self.precision == "float32"
        return jax.default_matmul_precision("highest" if exact else None)

    def by_batch(self, x: Array) -> Array:
        return self._constrain(x, PartitionSpec(AXES))

    def everywhere(self, x: Array) -> Array:
        return self._constrain(x, PartitionSpec())

    def as_weights(self, x: Array) -> Array:
        return self._constrain(x, self.weight_layout(x.shape))

    def weight_layout(self, shape: tuple[int, ...]) -> PartitionSpec:
        """A matrix is cut along its first side that divides evenly."""
        shards = self.mesh.shape["shard"] if self.mesh else 1
        if shards == 1 or len(shape) != 2 or (shape[0] % shards and shape[1] % shards):
            return PartitionSpec()
        return PartitionSpec(None, "shard") if shape[0] % shards else PartitionSpec("shard")

    def _constrain(self, x: Array, layout: PartitionSpec) -> Array:
        return jax.lax.with_sharding_constraint(x, NamedSharding(self.mesh, layout)) if self.mesh else x
