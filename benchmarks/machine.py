"""What the benchmarks share: one core, and a name for it."""

import os
import platform
import re
from pathlib import Path


def pin(core: int = 0) -> None:
    """Keep this process and its children to one core. Call it before importing JAX or NumPy."""
    os.sched_setaffinity(0, {sorted(os.sched_getaffinity(0))[core]})
    os.environ["JAX_PLATFORMS"] = "cpu"
    # Some machines set these to force an old BLAS kernel, which would flatter us.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)


def processor() -> str:
    info = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", info)
    vectors = "AVX-512" if "avx512f" in info else "AVX2" if "avx2" in info else platform.machine()
    return f"{name[1] if name else 'unknown processor'} ({vectors})"
