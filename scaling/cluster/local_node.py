"""What the machine that this runs on has."""

import os
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path

import psutil

from scaling.cluster.placement import Device, Node


def this_node() -> Node:
    """As a private Ray will have it. GPUs that JAX cannot use are left out."""
    gpus = gpu_memories() if has_plugin("gpu") else []
    memory = 0.95 * psutil.virtual_memory().total
    device: Device = "gpu" if gpus else "cpu"
    return Node("", "this machine", _usable_cores(), memory, device, len(gpus), min(gpus, default=0))


def _usable_cores() -> int:
    """How many cores this process may use: no more than a container's quota pays for."""
    quota = Path("/sys/fs/cgroup/cpu.max")
    allowed, period = quota.read_text().split() if quota.exists() else ("max", "")
    cores = len(allowed_cores())
    return cores if allowed == "max" else min(cores, max(1, int(allowed) // int(period)))


def allowed_cores() -> list[int]:
    return (
        sorted(os.sched_getaffinity(0))
        if hasattr(os, "sched_getaffinity")
        else list(range(os.cpu_count() or 1))
    )


def gpu_memories() -> list[float]:
    """In bytes, for each NVIDIA GPU that CUDA_VISIBLE_DEVICES leaves."""
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=index,uuid,memory.total", "--format=csv,noheader,nounits"]
    rows = [
        line.split(", ") for line in subprocess.run(query, capture_output=True, text=True).stdout.splitlines()
    ]
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    # A container may number its GPUs anew, so only the count of the visible ones is relied on.
    count = None if visible is None else sum(name not in ("", "-1") for name in visible.split(","))
    return sorted(2.0**20 * int(row[2]) for row in rows if len(row) == 3 and row[2].isdigit())[:count]


def has_plugin(device: str) -> bool:
    return any(map(find_spec, ["libtpu"] if device == "tpu" else ["jax_cuda12_plugin", "jax_cuda13_plugin"]))


def unused_accelerators() -> str | None:
    """Why a study on this machine alone would leave its accelerators idle, if it would."""
    if gpu_memories() and not has_plugin("gpu"):
        return "This machine has a GPU that JAX cannot use. For it, install the extra: pip install '.[cuda]'."
    if has_plugin("tpu"):
        return "To train on this machine's TPUs, start Ray with launch/node.sh and give --address."
    return None
