"""A long-lived process that works on its share of a node, and keeps its compiled steps meanwhile."""

import os
import socket
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from scaling.cluster.local_node import allowed_cores
from scaling.cluster.placement import USABLE, ResourceRequest
from scaling.errors import InputError

_PLATFORMS = {"cpu": "cpu", "gpu": "cuda", "tpu": "tpu"}
_EXTRAS = {"cpu": "`cluster`", "gpu": "`cuda` or `cuda13`", "tpu": "`tpu`"}


@dataclass(frozen=True)
class WorkerContext:
    """A worker's part in its group."""

    request: ResourceRequest
    rank: int
    coordinator: str  # the address and port of rank 0
    cores: tuple[int, ...]  # indices among the allowed cores, to be pinned to; none where others share them


class Worker:
    def __init__(self) -> None:
        self._context: WorkerContext | None = None
        self._has_devices = False

    def free_port(self, address: str) -> int:
        with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as probe:
            probe.bind((address, 0))
            return probe.getsockname()[1]

    def start(self, context: WorkerContext) -> None:
        """All of this must come before JAX loads."""
        self._context, request = context, context.request
        os.environ["JAX_PLATFORMS"] = _PLATFORMS[request.device]  # so that a missing accelerator is an error
        if request.device == "gpu":
            os.environ["XLA_PYTHON_CLIENT_MEM_FRACTION"] = str(USABLE)
        if request.device == "cpu":
            os.environ["PJRT_NPROC"] = str(request.each)  # the size of XLA's thread pools
            if context.cores and hasattr(os, "sched_setaffinity"):
                os.sched_setaffinity(0, [allowed_cores()[index] for index in context.cores])

    def work(self, do: Callable[..., Iterator[Any]], *arguments: Any, with_jax: bool) -> Iterator[Any]:
        if with_jax and not self._has_devices:
            assert self._context
            _take_devices(self._context)
            self._has_devices = True
        yield from do(*arguments)


def _take_devices(context: WorkerContext) -> None:
    import jax

    from scaling.models.compiling import keep_compiled_steps

    request = context.request
    # Only the first host writes the cache. Next time it would skip compiling, while the others waited for its
    # share of the autotuning.
    if request.hosts == 1:
        keep_compiled_steps()
    if request.device == "cpu":
        jax.config.update("jax_num_cpu_devices", request.each)
    if request.hosts > 1:
        jax.distributed.initialize(
            context.coordinator,
            request.hosts,
            context.rank,
            cluster_detection_method="deactivate",  # or JAX looks for a cloud
            coordinator_bind_address=context.coordinator,
        )
    try:
        found = jax.device_count()
    except (RuntimeError, AssertionError) as error:
        raise MissingDeviceError(
            f"JAX cannot use the {request.device.upper()}s of {socket.gethostname()}: {error} "
            f"Check the driver, and that the extra {_EXTRAS[request.device]} is installed there."
        ) from None
    if found != request.devices:
        raise MissingDeviceError(
            f"JAX finds {found} devices on {socket.gethostname()}, where Ray gave {request}."
        )


class MissingDeviceError(InputError):
    """No other run would fare better, so the study stops."""
