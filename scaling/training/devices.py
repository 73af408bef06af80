"""The devices that one run is spread over, in one process or in several."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from scaling.models.arithmetic import AXES, Arithmetic


@dataclass(frozen=True)
class Devices:
    """The first `count` devices divide each batch.

    Every `shards` of them hold one copy of the state (FSDP).
    """

    count: int = 1
    shards: int = 1

    @cached_property
    def mesh(self) -> Mesh | None:
        if self.count == 1:
            return None
        return Mesh(np.array(jax.devices()[: self.count]).reshape(-1, self.shards), AXES)

    @property
    def leads(self) -> bool:
        """Whether this is the process that writes."""
        return jax.process_index() == 0

    @property
    def memory(self) -> int | None:
        """The bytes that this process may use on each accelerator."""
        return (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit")

    def put_weights(self, tree: Any) -> Any:
        if not self.mesh:
            return jax.device_put(tree)
        layout = Arithmetic(mesh=self.mesh).weight_layout
        return jax.tree.map(lambda leaf: self._put(leaf, layout(leaf.shape)), tree)

    def put_windows(self, windows: np.ndarray) -> Any:
        """Steps x parts x batch x context."""
        return self._put(windows, PartitionSpec(None, None, AXES)) if self.mesh else windows

    def fetch(self, tree: Any) -> Any:
        """The whole of each array, on the host. Every process must ask."""
        if jax.process_count() == 1:
            return jax.device_get(tree)
        return jax.tree.map(
            lambda leaf: (
                leaf if isinstance(leaf, np.ndarray) else multihost_utils.process_allgather(leaf, tiled=True)
            ),
            tree,
        )

    def least(self, value: int) -> int:
        """The least of every process's `value`.

        Processes must take the same turns, whatever each one sees.
        """
        if jax.process_count() == 1:
            return value
        return int(multihost_utils.process_allgather(np.int32(value)).min())

    def _put(self, array: np.ndarray, layout: PartitionSpec) -> jax.Array:
        assert self.mesh
        return jax.make_array_from_callback(
            array.shape, NamedSharding(self.mesh, layout), np.asarray(array).__getitem__
        )
