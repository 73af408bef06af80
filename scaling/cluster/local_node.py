"""What the machine that this runs on has."""

import os
from dataclasses import replace
from importlib.util import find_spec

from scaling.cluster.gpus import Gpus, visible_gpus
from scaling.cluster.limits import usable_cores, usable_memory
from scaling.cluster.placement import USABLE, Node
from scaling.errors import InputError

MEMORY_FRACTION, OLD_MEMORY_FRACTION = "XLA_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_MEM_FRACTION"


def this_node() -> Node:
    """As a private Ray will have it. GPUs that JAX cannot use are left out."""
    node = Node("", "this machine", usable_cores(), 0.95 * usable_memory())
    if not has_plugin("gpu") or not (gpus := usable_gpus()).count:
        return node
    return replace(
        node, device="gpu", accelerators=gpus.count, accelerator_memory=gpus.memory, bfloat16=gpus.bfloat16
    )


def usable_gpus() -> Gpus:
    """With less memory, where a site allows JAX less of it than placement counts on."""
    gpus = visible_gpus()
    return replace(gpus, memory=gpus.memory * min(1, memory_fraction() / USABLE)) if gpus.count else gpus


def memory_fraction() -> float:
    """How much of a GPU's memory JAX is to take."""
    for name in (MEMORY_FRACTION, OLD_MEMORY_FRACTION):
        if value := os.environ.get(name):
            try:
                return float(value)
            except ValueError:
                raise InputError(f"{name} is {value!r}. Set it to a number like 0.9, or unset it.") from None
    return USABLE


def has_plugin(device: str) -> bool:
    return any(map(find_spec, ["libtpu"] if device == "tpu" else ["jax_cuda12_plugin", "jax_cuda13_plugin"]))


def unused_accelerators() -> str | None:
    """Why a study on this machine alone would leave its accelerators idle, if it would."""
    gpus = visible_gpus()
    if gpus.trouble:
        return f"This machine has a GPU that cannot be used: {gpus.trouble}"
    if gpus.count and not has_plugin("gpu"):
        return "This machine has a GPU that JAX cannot use. For it, install the extra: pip install '.[cuda]'."
    if has_plugin("tpu"):
        return "To train on this machine's TPUs, start Ray with launch/node.sh and give --address."
    return None
