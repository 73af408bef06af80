"""The devices that one population is spread over, in one process or in several."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh

from scaling.models.policy import AXES


def _memory() -> int | None:
    return (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit")


@dataclass(frozen=True)
class Devices:
    """The first `count` devices divide each batch. Every `shards` hold one copy of the state (FSDP).

    Programs take their settings from `platform` and `memory`, so an accelerator's can be tried on a CPU.
    """

    count: int = 1
    shards: int = 1
    platform: str = field(default_factory=jax.default_backend)
    memory: float | None = field(
        default_factory=_memory
    )  # bytes that this process may use on each accelerator

    @cached_property
    def mesh(self) -> Mesh | None:
        if self.count == 1:
            return None
        return Mesh(np.array(jax.devices()[: self.count]).reshape(-1, self.shards), AXES)

    @property
    def is_primary(self) -> bool:
        """Whether this is the process that writes."""
        return jax.process_index() == 0

    def put(self, tree: Any, like: Any) -> Any:
        """Arrays that every process has on its host, with the shardings of `like`."""
        if not self.mesh:
            return jax.device_put(tree, may_alias=False)

        def put(array: np.ndarray, spec: jax.ShapeDtypeStruct) -> jax.Array:
            return jax.make_array_from_callback(array.shape, spec.sharding, np.asarray(array).__getitem__)

        return jax.tree.map(put, tree, like)

    def fetch(self, tree: Any) -> Any:
        """The whole of each array, on the host.

        Every process must ask. Nothing else waits for the devices.
        """

        def whole(array: jax.Array) -> Any:
            local = array.is_fully_addressable or array.is_fully_replicated
            return array if local else multihost_utils.process_allgather(array, tiled=True)

        return jax.device_get(jax.tree.map(whole, tree))

    def all_min(self, value: int) -> int:
        """The least of every process's `value`.

        Processes must take the same turns, whatever each one sees.
        """
        if jax.process_count() == 1:
            return value
        return int(multihost_utils.process_allgather(np.int32(value)).min())
