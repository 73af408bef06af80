"""Where work goes, as pure functions of what it needs and what the cluster has."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from scaling.errors import InputError
from scaling.parsing.sizes import next_power_of_two, previous_power_of_two
from scaling.training.memory import Footprint

Device = Literal["cpu", "gpu", "tpu"]

USABLE = 0.9  # of an accelerator's memory
_SYMBOLS_IN_A_PACK = 1 << 19  # in one step; more would fill no accelerator better
_FLOPS_IN_A_PACK = 2e12
_PACKS_MEMORY = 1 / 4  # of a node's, shared among its accelerators
_PACK_STEP = 16
_FLOPS_FOR_A_DEVICE = 1e18  # about an hour of a fast one; a longer run is spread over more
_FEWEST_SYMBOLS_EACH = 4096  # of a step, for spreading to pay
_MEMORY_STEP = 0.75e9


def device_name(device: Device, *, plural: bool = False) -> str:
    name = "CPU core" if device == "cpu" else device.upper()
    return f"{name}s" if plural else name


@dataclass(frozen=True)
class Node:
    id: str
    address: str
    cpus: int
    memory: float
    device: Device = "cpu"
    accelerators: int = 0
    accelerator_memory: float = 0  # of each device
    model: str = ""  # of its accelerators
    slice: str = ""  # the name of the TPU slice that it is a host of
    slice_hosts: int = 1
    per_chip: int = 1  # devices that JAX shows for each accelerator
    bfloat16: bool = True  # whether its accelerators have it in hardware

    def count(self, device: Device) -> int:
        return self.cpus if device == "cpu" else self.accelerators if self.device == device else 0


@dataclass(frozen=True)
class TaskRequirements:
    footprint: Footprint
    step_flops: float
    flops: float  # of the whole run, rounded
    runs: int = 1  # that could be packed together


@dataclass(frozen=True)
class ResourceRequest:
    """What a worker group holds: `each` chips or cores and `memory` bytes on each of `hosts` nodes."""

    hosts: int
    each: int
    memory: float
    device: Device
    models: tuple[str, ...] = ()  # of accelerator, where not every one will do
    slice: str = ""
    per_chip: int = 1  # devices that are used on each chip

    @property
    def devices(self) -> int:
        return self.hosts * self.each * self.per_chip

    @property
    def on_any_slice(self) -> "ResourceRequest":
        return replace(self, slice="")

    def is_met_by(self, devices: int) -> bool:
        """Whether JAX shows the right number. Work for one device leaves a TPU chip's second one idle."""
        return devices == self.devices or (self.device, self.devices, devices) == ("tpu", 1, 2)

    def can_span(self, nodes: Sequence[Node]) -> bool:
        """TPU hosts work together only as one whole slice, which Ray does not see to unless it is named."""
        if self.device != "tpu" or self.hosts == 1:
            return True
        return {(node.slice, node.slice_hosts) for node in nodes} == {(nodes[0].slice, self.hosts)}

    def resources(self) -> dict[str, float]:
        """On each host, in Ray's terms."""
        return {"CPU": 1, self.device.upper(): self.each, "memory": self.memory}

    def __str__(self) -> str:
        name = device_name(self.device, plural=self.each > 1)
        hosts = f" on each of {self.hosts} nodes" if self.hosts > 1 else ""
        return f"{self.each:g} {name} and {self.memory / 1e9:.3g} GB of memory{hosts}"


@dataclass(frozen=True)
class Placement:
    request: ResourceRequest
    pack: int = 1  # runs side by side
    shards: int = 1  # devices that hold one copy of a run's state


def place(
    requirements: TaskRequirements,
    nodes: Sequence[Node],
    device: Device,
    devices: int | None = None,
    pack: int | None = None,
) -> Placement:
    """The least that holds the work, or `devices` if that is given. An error says why nothing does."""
    models = defaultdict(list)
    for node in nodes:
        if node.count(device) and node.cpus:
            models["" if device == "cpu" else node.model].append(node)
    if not models:
        raise InputError(f"there is no {device_name(device)} to train on")
    options = {
        model: found
        for model, same in models.items()
        if (found := _on(requirements, same, device, devices, pack))
    }
    if not options:
        raise InputError(
            _shortfall(requirements, [node for same in models.values() for node in same], device, devices)
        )
    best = min(
        options.values(), key=lambda one: (one.request.hosts * one.request.each, one.request.hosts, one.pack)
    )
    good = sorted(
        model for model, one in options.items() if (one.request, one.shards) == (best.request, best.shards)
    )
    good = good[:1] if best.request.hosts > 1 else good  # a mesh is of one model
    return replace(best, request=replace(best.request, models=tuple(good) if len(good) < len(models) else ()))


def _on(
    requirements: TaskRequirements, nodes: list[Node], device: Device, devices: int | None, pack: int | None
) -> Placement | None:
    """On nodes with one model of device."""
    size = requirements.footprint
    host = size.on_host(device)
    nodes = [node for node in nodes if node.memory >= host]
    if not nodes:
        return None
    least = min(node.memory for node in nodes)

    def memory(width: int = 1) -> int:
        """Requests have few sizes, so that few workers have to be replaced."""
        steps = max(0, math.ceil(math.log2(size.on_host(device, width) / _MEMORY_STEP)))
        return int(min(_MEMORY_STEP * 2**steps, least))

    room = math.inf if device == "cpu" else USABLE * min(node.accelerator_memory for node in nodes)
    wanted = min(devices or _devices_wanted(requirements, device), size.batch)
    if wanted == 1 and size.state + size.remat_window <= room:
        if device == "cpu":
            width = min(pack or 1, next_power_of_two(requirements.runs))
            return Placement(ResourceRequest(1, 1, memory(width), device), width)
        # One worker owns the device whatever it trains, and so keeps all that it has compiled.
        share = _PACKS_MEMORY * min(node.memory / node.accelerators for node in nodes)
        most = pack or min(
            _SYMBOLS_IN_A_PACK / (size.batch * size.context),
            _FLOPS_IN_A_PACK / requirements.step_flops,
            room / (size.state + size.batch * size.window),
            share / (2 * size.host),  # as many again are being prepared
        )
        width = _pack_width(requirements.runs, most)
        return Placement(ResourceRequest(1, 1, max(memory(), int(share)), device), width)
    fitting, per_chip = [], 1 if device == "cpu" else nodes[0].per_chip
    for hosts, each in sorted(set(_meshes(nodes, device)), key=lambda mesh: (mesh[0] * mesh[1], mesh[0])):
        request = ResourceRequest(hosts, each, memory(), device, per_chip=per_chip)
        count = request.devices
        shards = next((n for n in _powers(count) if size.state / n + size.remat_window <= room), None)
        if shards and size.batch % count == 0:
            fitting.append(Placement(request, shards=shards))
    if enough := [one for one in fitting if one.request.devices >= wanted]:
        return enough[0]
    return fitting[-1] if fitting and not devices else None


def _pack_width(runs: int, most: float) -> int:
    """Rounded, so that a study that has grown a little keeps its programs."""
    wanted = next_power_of_two(runs) if runs <= _PACK_STEP else _PACK_STEP * math.ceil(runs / _PACK_STEP)
    return min(wanted, previous_power_of_two(most))


def _devices_wanted(requirements: TaskRequirements, device: Device) -> int:
    if device == "cpu":
        return 1
    symbols = requirements.footprint.batch * requirements.footprint.context
    return previous_power_of_two(
        min(requirements.flops / _FLOPS_FOR_A_DEVICE, symbols / _FEWEST_SYMBOLS_EACH)
    )


def _meshes(nodes: list[Node], device: Device) -> Iterator[tuple[int, int]]:
    """Hosts, and devices on each. TPU chips come as one, two, or a whole slice, which may be one host."""
    if device == "tpu":
        present = Counter(node.slice for node in nodes)
        for node in nodes:
            yield from ((1, each) for each in (1, 2) if each <= node.accelerators)
            if present[node.slice] >= node.slice_hosts:
                yield node.slice_hosts, node.accelerators
        return
    for each in _powers(max(node.count(device) for node in nodes)):
        yield from ((hosts, each) for hosts in _powers(sum(node.count(device) >= each for node in nodes)))


def _powers(most: int) -> list[int]:
    return [1 << n for n in range(most.bit_length())]


def _shortfall(requirements: TaskRequirements, nodes: list[Node], device: Device, devices: int | None) -> str:
    size, name = requirements.footprint, device_name(device, plural=True)
    host, most = size.on_host(device), max(node.memory for node in nodes)
    if host > most:
        return f"it needs about {host / 1e9:.0f} GB of memory, and no machine has over {most / 1e9:.0f} GB"
    if devices and _on(requirements, nodes, device, None, None):
        return f"it is to have {devices} {name}, and so many cannot be had together"
    total = sum(node.accelerators * node.per_chip * node.accelerator_memory for node in nodes)
    return (
        f"it needs about {(size.state + size.remat_window) / 1e9:.0f} GB on {name} that can share its batch "
        f"of {size.batch}, and there are {sum(node.accelerators for node in nodes)} with "
        f"{total / 1e9:.0f} GB in all"
    )


def bin_pack(
    demand: Mapping[ResourceRequest, int], nodes: Sequence[Node], most: int | None = None
) -> Counter[ResourceRequest]:
    """How many worker groups of each request the nodes hold at once, in order, and at `most` in all.

    A worker group that takes a whole TPU slice is given its name.
    """
    free = {
        node: {"CPU": node.cpus, "memory": node.memory, "GPU": node.count("gpu"), "TPU": node.count("tpu")}
        for node in nodes
    }
    packed = Counter[ResourceRequest]()
    for request in demand:
        left, takes = min(demand[request], most - packed.total() if most else math.inf), request.resources()
        pools = defaultdict(list)
        for node in nodes:
            whole_slice = request.device == "tpu" and (request.hosts > 1 or request.each > 2)
            if (not request.models or node.model in request.models) and (
                not whole_slice or node.slice_hosts == request.hosts
            ):
                pools[node.slice if whole_slice else ""].append(free[node])
        for name, pool in pools.items():
            rooms = {id(room): (room, int(min(room[key] // takes[key] for key in takes))) for room in pool}
            while left:
                hosts = [(room, count) for room, count in rooms.values() if count][: request.hosts]
                if len(hosts) < request.hosts:
                    break
                groups = int(min(left, *(count for _, count in hosts)))
                for room, count in hosts:
                    room |= {key: room[key] - groups * amount for key, amount in takes.items()}
                    rooms[id(room)] = room, count - groups
                packed[replace(request, slice=name)] += groups
                left -= groups
    return packed
