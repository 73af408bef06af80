"""A worker group: the workers that hold some resources together, one on each of its hosts."""

import time
from collections.abc import Callable, Collection, Iterator
from typing import Any

from scaling.cluster.nodes import Cluster
from scaling.cluster.placement import ResourceRequest
from scaling.cluster.queue import ClusterTask
from scaling.cluster.worker import Worker, WorkerContext


class WorkerGroup:
    """Ray places it, so one that has to wait is a demand that an autoscaler sees."""

    def __init__(self, cluster: Cluster, request: ResourceRequest) -> None:
        self.request, self._cluster, self._ray = request, cluster, cluster.ray
        self.tasks: list[ClusterTask] = []  # given and not yet reported
        self._by_key: dict[Any, ClusterTask] = {}
        self.affinity: Any = None  # that of its latest tasks
        self.idle_since = time.monotonic()
        self.cores: set[tuple[str, int]] = set()  # node and index, of those that it is pinned to
        self.hosts: list[str] = []  # node ids, once it has been placed
        self.started = False
        self._streams: list[Any] = []
        self._first: Any = None  # the stream of rank 0, whose results count
        self._reservation, self._workers = self._start_actors()
        where = self._ray.get_runtime_context
        self._placing = [
            worker.__ray_call__.remote(lambda _: where().get_node_id()) for worker in self._workers
        ]

    def _start_actors(self) -> tuple[Any, list[Any]]:
        ray, request = self._ray, self.request
        selector = {
            "ray.io/accelerator-type": request.models and f"in({','.join(request.models)})",
            "ray.io/tpu-slice-name": request.slice,
            "ray.io/node-id": self._cluster.excluded_nodes
            and f"!in({','.join(self._cluster.excluded_nodes)})",
        }
        selector = {label: value for label, value in selector.items() if value}
        takes = request.resources()
        options = {
            "num_cpus": takes.pop("CPU"),
            "num_gpus": takes.pop("GPU", 0),
            "memory": takes.pop("memory"),
        }
        worker = ray.remote(**options, resources=takes)(Worker)
        if request.hosts == 1:
            return None, [worker.options(label_selector=selector).remote()]
        reservation = ray.util.placement_group(
            [request.resources()] * request.hosts,
            "STRICT_SPREAD",
            bundle_label_selector=[selector] * request.hosts,
        )
        within = ray.util.scheduling_strategies.PlacementGroupSchedulingStrategy
        return reservation, [
            worker.options(scheduling_strategy=within(reservation, rank)).remote()
            for rank in range(request.hosts)
        ]

    @property
    def awaited(self) -> list[Any]:
        return self._placing or self._streams

    @property
    def idle(self) -> bool:
        return self.started and not self.busy

    @property
    def busy(self) -> bool:
        return bool(self._streams)

    def start(self, taken: Collection[tuple[str, int]]) -> None:
        """Give the workers their contexts, if they have been placed on nodes that have been inspected."""
        ray, request = self._ray, self.request
        if self._placing and not ray.wait(self._placing, num_returns=request.hosts, timeout=0)[1]:
            self.hosts, self._placing = ray.get(self._placing), []
        nodes = [node for host in self.hosts if (node := self._cluster.node(host))]
        if len(nodes) < request.hosts or not request.can_span(nodes):
            return
        coordinator = ""
        if request.hosts > 1:
            address = nodes[0].address
            port = ray.get(self._workers[0].free_port.remote(address))
            coordinator = f"[{address}]:{port}" if ":" in address else f"{address}:{port}"
        for rank, (worker, node) in enumerate(zip(self._workers, nodes, strict=True)):
            pinned = request.device == "cpu" and self._cluster.owns_cores(node)
            free = [core for core in range(node.cpus) if (node.id, core) not in taken] if pinned else []
            cores = tuple(free[: request.each])
            self.cores |= {(node.id, core) for core in cores}
            worker.start.remote(WorkerContext(request, rank, coordinator, cores))
        self.started, self.idle_since = True, time.monotonic()

    def give(
        self, tasks: list[ClusterTask], do: Callable[..., Iterator[Any]], *arguments: Any, with_jax: bool
    ) -> None:
        self.tasks, self.affinity = list(tasks), tasks[0].affinity
        self._by_key = {task.key: task for task in tasks}
        keys = list(self._by_key)
        self._streams = [
            worker.work.remote(do, keys, *arguments, with_jax=with_jax) for worker in self._workers
        ]
        self._first = self._streams[0]

    def results(self, ready: Collection[Any]) -> Iterator[tuple[ClusterTask, Any]]:
        """What has come in. Raises Ray's error if any of the workers has failed."""
        for stream in [stream for stream in self._streams if stream in ready]:
            yield from self._drain(stream)

    def _drain(self, stream: Any) -> Iterator[tuple[ClusterTask, Any]]:
        while self._ray.wait([stream], timeout=0)[0]:
            if (answer := next(stream, None)) is None:
                self._streams.remove(stream)
                self.idle_since = time.monotonic()
                return
            key, result = self._ray.get(answer)
            if stream is self._first:
                self.tasks.remove(task := self._by_key[key])
                yield task, result

    def shutdown(self) -> None:
        for worker in self._workers:
            self._ray.kill(worker)
        if self._reservation:
            self._ray.util.remove_placement_group(self._reservation)
