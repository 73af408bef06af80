"""This machine's NVIDIA GPUs, as CUDA shows them to a program.

Unlike `nvidia-smi`, CUDA applies CUDA_VISIBLE_DEVICES in its own order, and knows the memory of a MIG slice
and of a GPU that shares the host's. This file asks it as a script, since a process that has cannot fork.
"""

import ctypes
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

_LIBRARY = "libcuda.so.1"
_CONTROL_DEVICE = Path("/dev/nvidiactl")
_NOTHING_THERE = (34, 100)  # CUDA_ERROR_STUB_LIBRARY and CUDA_ERROR_NO_DEVICE
_COMPUTE_CAPABILITY_MAJOR = 75
_AMPERE = 8
_ANSWER_SECONDS = 60


@dataclass(frozen=True)
class Gpus:
    """The least that each of them has. With `trouble`, there are GPUs that CUDA cannot use."""

    count: int = 0
    memory: float = 0  # bytes
    bfloat16: bool = True  # in hardware
    trouble: str | None = None


@cache
def visible_gpus() -> Gpus:
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible in ("", "-1"):
        return Gpus()
    try:
        ctypes.CDLL(_LIBRARY)
    except OSError:
        missing = f"{_LIBRARY} is not found. Put the NVIDIA driver's folder on LD_LIBRARY_PATH."
        return Gpus(trouble=missing if _CONTROL_DEVICE.exists() else None)
    found = []
    # A process is shown only one MIG slice.
    for names in visible.split(",") if visible and visible.startswith("MIG-") else [visible]:
        try:
            answer = subprocess.run(
                [sys.executable, "-I", "-S", __file__],
                env=os.environ | ({"CUDA_VISIBLE_DEVICES": names} if names else {}),
                capture_output=True,
                text=True,
                timeout=_ANSWER_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return Gpus(trouble=f"CUDA gives no answer in {_ANSWER_SECONDS} s. Check the NVIDIA driver.")
        if answer.returncode:
            said = answer.stderr.strip().rpartition("\n")[2] or "a crash"
            return Gpus(trouble=f"CUDA fails with {said}. Check the NVIDIA driver.")
        found += json.loads(answer.stdout)
    if not found:
        return Gpus()
    memories, generations = zip(*found, strict=True)
    return Gpus(len(found), min(memories), min(generations) >= _AMPERE)


def _ask_cuda() -> list[tuple[int, int]]:
    """Each GPU's memory and major compute capability. It makes no context, and so occupies none of them."""
    cuda = ctypes.CDLL(_LIBRARY)

    def check(status: int) -> None:
        if status:
            name = ctypes.c_char_p()
            cuda.cuGetErrorName(status, ctypes.byref(name))
            sys.exit(name.value.decode() if name.value else f"error {status}")

    if (status := cuda.cuInit(0)) in _NOTHING_THERE:
        return []
    check(status)
    count, device, major, memory = ctypes.c_int(), ctypes.c_int(), ctypes.c_int(), ctypes.c_size_t()
    check(cuda.cuDeviceGetCount(ctypes.byref(count)))
    found = []
    for ordinal in range(count.value):
        check(cuda.cuDeviceGet(ctypes.byref(device), ordinal))
        check(cuda.cuDeviceTotalMem_v2(ctypes.byref(memory), device))
        check(cuda.cuDeviceGetAttribute(ctypes.byref(major), _COMPUTE_CAPABILITY_MAJOR, device))
        found.append((memory.value, major.value))
    return found


if __name__ == "__main__":
    print(json.dumps(_ask_cuda()))
