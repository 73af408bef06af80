"""The nodes that tasks may use: this machine, or those of a Ray cluster, which come and go."""

import logging
import math
import secrets
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from types import ModuleType
from typing import Any

from scaling.cluster import local_node
from scaling.cluster.placement import Device, Node
from scaling.cluster.ray_access import joined_ray, private_ray
from scaling.errors import InputError, StoreError
from scaling.storage.folder import Folder

logger = logging.getLogger(__name__)

_BETWEEN_SURVEYS = 2.0
_INSPECTION_SECONDS = 120
_TPU_GIGABYTES = {"TPU-V2": 16, "TPU-V3": 32, "TPU-V4": 32, "TPU-V5LITEPOD": 16, "TPU-V5P": 95, "TPU-V6E": 32}
_UNKNOWN_GIGABYTES = 16


@dataclass(frozen=True)
class Inspection:
    trouble: str | None  # with the store
    cores: int
    gpu_memory: float


def inspect(probe: tuple[Folder, str] | None) -> Inspection:
    """Runs on each node. It has the store if it reads what the driver wrote there, and can write too."""
    trouble = None
    try:
        if probe and probe[0].read(probe[1]) is None:
            trouble = "It is not there, or is another folder of that name."
        elif probe:
            probe[0].write(probe[1], b"seen")
    except StoreError as error:
        trouble = str(error)
    return Inspection(trouble, len(local_node.allowed_cores()), min(local_node.gpu_memories(), default=0))


class Cluster(ExitStack):
    """Ray is started or joined on first use, and left with the context."""

    def __init__(self, shared: Folder | None, address: str | None) -> None:
        super().__init__()
        self.shared, self.address = shared, address
        self._nodes: list[Node] | None = None
        self._surveyed = 0.0
        self._dead: set[str] = set()
        self._asked: dict[str, Any] = {}
        self._inspected: dict[str, Inspection] = {}

    @cached_property
    def ray(self) -> ModuleType:
        if self.address:
            return self.enter_context(joined_ray(self.address))
        [node] = self.nodes()
        return self.enter_context(private_ray(node.cpus, node.accelerators, node.memory))

    def nodes(self) -> list[Node]:
        """Those that are alive and have the store. At the start, one that has not is an error."""
        if self._nodes is None and not self.address:
            self._nodes = [local_node.this_node()]
        if self.address and (self._nodes is None or time.monotonic() - self._surveyed > _BETWEEN_SURVEYS):
            before, self._nodes, self._surveyed = self._nodes, self._survey(), time.monotonic()
            if before is not None:
                for node in set(before) ^ set(self._nodes):
                    logger.info(f"The node {node.address} has {'joined' if node in self._nodes else 'left'}.")
        return self._nodes or []

    def node(self, node_id: str) -> Node | None:
        return next((node for node in self.nodes() if node.id in (node_id, "")), None)

    @property
    def excluded_nodes(self) -> list[str]:
        return [node_id for node_id, found in self._inspected.items() if found.trouble]

    def ruled_out(self, node_id: str) -> bool:
        """Whether the node has died, or cannot use the store."""
        return node_id in self._dead or node_id in self.excluded_nodes

    def owns_cores(self, node: Node) -> bool:
        """Whether Ray has all the cores that the node's processes may run on. If not, others use them too."""
        return node.cpus == (
            self._inspected[node.id].cores if self.address else len(local_node.allowed_cores())
        )

    def _survey(self) -> list[Node]:
        ray, first = self.ray, self._nodes is None
        known = ray.nodes()
        self._dead = {node["NodeID"] for node in known if not node["Alive"]}
        alive = {node["NodeID"]: node for node in known if node["Alive"] and node["Resources"].get("CPU")}
        for node_id in alive.keys() - self._inspected.keys() - self._asked.keys():
            there = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy(node_id, soft=False)
            self._asked[node_id] = ray.remote(num_cpus=0, scheduling_strategy=there)(inspect).remote(
                self._probe
            )
        ready = []
        if asked := list(self._asked.values()):
            ready, _ = ray.wait(asked, num_returns=len(asked), timeout=_INSPECTION_SECONDS if first else 0)
        for node_id in [node_id for node_id, answer in self._asked.items() if answer in ready]:
            try:
                found = ray.get(self._asked.pop(node_id))
            except ray.exceptions.RayTaskError as error:
                found = Inspection(f"The check failed: {error.cause}", 0, 0)
            except ray.exceptions.RayError:  # it has left, or will be asked again
                continue
            self._inspected[node_id] = found
            if found.trouble and node_id in alive:
                address = alive[node_id]["NodeManagerAddress"]
                problem = f"The node {address} cannot use {self.shared}. {found.trouble}"
                if first:
                    raise InputError(
                        f"{problem} Give an --out that every node shares: a mounted folder or a bucket."
                    )
                logger.warning(f"{problem} It gets no work.")
        good = [
            (node, found)
            for key, node in alive.items()
            if (found := self._inspected.get(key)) and not found.trouble
        ]
        return sorted((node_of(node, found.gpu_memory) for node, found in good), key=lambda node: node.id)

    @cached_property
    def _probe(self) -> tuple[Folder, str] | None:
        if self.shared is None:
            return None
        probes, token = self.shared / "probes", secrets.token_hex(8)
        probes.write(token, b"written")

        @self.callback
        def remove() -> None:
            with suppress(StoreError):
                probes.write(token, None)

        return probes, token


def node_of(entry: dict[str, Any], gpu_memory: float) -> Node:
    """From an entry of `ray.nodes()`."""
    resources, labels = entry["Resources"], entry.get("Labels", {})
    device: Device = "gpu" if resources.get("GPU") else "tpu" if resources.get("TPU") else "cpu"
    node = Node(
        entry["NodeID"], entry["NodeManagerAddress"], int(resources["CPU"]), resources.get("memory", 0)
    )
    if device == "cpu":
        return node
    model, count = labels.get("ray.io/accelerator-type", ""), int(resources[device.upper()])
    memory = gpu_memory or 2**30 * _TPU_GIGABYTES.get(model, _UNKNOWN_GIGABYTES)
    chips = math.prod(map(int, labels.get("ray.io/tpu-topology", "1").split("x")))
    name = labels.get("ray.io/tpu-slice-name", "")
    return replace(
        node,
        device=device,
        accelerators=count,
        accelerator_memory=memory,
        model=model,
        slice=name,
        slice_hosts=max(1, chips // count),
    )
