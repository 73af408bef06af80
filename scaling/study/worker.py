"""A long-lived process that works on its share of a node, and keeps its compiled steps meanwhile."""

import os
import socket
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from scaling.errors import InputError
from scaling.study.machine import allowed_cores
from scaling.study.placement import USABLE, Claim

_PLATFORMS = {"cpu": "cpu", "gpu": "cuda", "tpu": "tpu"}
_EXTRAS = {"cpu": "`cluster`", "gpu": "`cuda` or `cuda13`", "tpu": "`tpu`"}


@dataclass(frozen=True)
class Post:
    """A worker's place in its crew."""

    claim: Claim
    rank: int
    coordinator: str  # the address and port of rank 0
    cores: tuple[int, ...]  # places among the allowed cores, to be pinned to; none where others share them


class Worker:
    def __init__(self) -> None:
        self._post: Post | None = None
        self._has_devices = False

    def free_port(self, address: str) -> int:
        with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as probe:
            probe.bind((address, 0))
            return probe.getsockname()[1]

    def start(self, post: Post) -> None:
        """All of this must come before JAX loads."""
        self._post, claim = post, post.claim
        os.environ["JAX_PLATFORMS"] = _PLATFORMS[claim.device]  # so that a missing accelerator is an error
        if claim.device == "gpu":
            os.environ["XLA_PYTHON_CLIENT_MEM_FRACTION"] = str(USABLE)
        if claim.device == "cpu":
            os.environ["PJRT_NPROC"] = str(claim.each)  # the size of XLA's thread pools
            if post.cores and hasattr(os, "sched_setaffinity"):
                os.sched_setaffinity(0, [allowed_cores()[place] for place in post.cores])

    def work(self, do: Callable[..., Iterator[Any]], *arguments: Any, with_jax: bool) -> Iterator[Any]:
        if with_jax and not self._has_devices:
            assert self._post
            _take_devices(self._post)
            self._has_devices = True
        yield from do(*arguments)


def _take_devices(post: Post) -> None:
    import jax

    from scaling.models.compiling import keep_compiled_steps

    claim = post.claim
    keep_compiled_steps()
    if claim.device == "cpu":
        jax.config.update("jax_num_cpu_devices", claim.each)
    if claim.hosts > 1:
        jax.distributed.initialize(
            post.coordinator,
            claim.hosts,
            post.rank,
            cluster_detection_method="deactivate",  # or JAX looks for a cloud
            coordinator_bind_address=post.coordinator,
        )
    try:
        found = jax.device_count()
    except (RuntimeError, AssertionError) as error:
        raise MissingDeviceError(
            f"JAX cannot use the {claim.device.upper()}s of {socket.gethostname()}: {error} "
            f"Check the driver, and that the extra {_EXTRAS[claim.device]} is installed there."
        ) from None
    if found != claim.devices:
        raise MissingDeviceError(
            f"JAX finds {found} devices on {socket.gethostname()}, where Ray gave {claim}."
        )


class MissingDeviceError(InputError):
    """No other run would fare better, so the study stops."""
