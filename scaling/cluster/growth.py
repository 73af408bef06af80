"""What to ask an autoscaler for, as pure functions.

Worker groups that have to wait make it add nodes, and unlike its own requests they end with the driver.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

from scaling.cluster.compute import Compute
from scaling.cluster.placement import Device, Node, ResourceRequest, TaskRequirements, place
from scaling.errors import InputError

_MOST_HOSTS = 1024


def any_node(device: Device, memory: float = 1 << 20) -> ResourceRequest:
    """What to ask for before a node has shown what its devices hold."""
    return ResourceRequest(1, 1, memory, device)


def request_to_grow(
    requirements: TaskRequirements, seen: Iterable[Node], device: Device, compute: Compute
) -> ResourceRequest | None:
    """For work that cannot be placed: its request on the fewest nodes like those `seen`, if any would do."""
    kinds = {replace(node, id="", address="", slice="") for node in seen if node.count(device)}
    memory = math.ceil(requirements.footprint.on_host(device))
    if all(node.memory < memory for node in kinds):
        return any_node(device, memory)
    for doublings in range(_MOST_HOSTS.bit_length()):
        nodes = [replace(node, slice=node.model) for node in kinds] * (1 << doublings)
        with suppress(InputError):
            return place(requirements, nodes, device, compute.devices, compute.pack).request
    return None


def waiting_groups(
    demand: Mapping[ResourceRequest, int],
    held: Counter[ResourceRequest],
    unplaced: Collection[ResourceRequest],
    most: int | None,
) -> Counter[ResourceRequest]:
    """Groups beyond those `held`, for at `most` so many in all.

    Each `unplaced` request gets one, and the most urgent `demand` that is unmet gets as many again as it has.
    """
    kinds = Counter(request.on_any_slice for request in held.elements())
    waiting = list(unplaced)
    if unmet := next((request for request in demand if demand[request] > kinds[request]), None):
        waiting += [unmet] * min(demand[unmet] - kinds[unmet], max(1, kinds[unmet]))
    return Counter(waiting[: most - held.total() if most else None])
