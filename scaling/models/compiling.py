"""How functions are compiled."""

import functools
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import jax
from jax._src import compilation_cache

from scaling.storage.cache import cache_folder, read_compiled, write_compiled

# On a CPU, compiling can cost more than a small run. The first two shorten it and leave the step as fast.
_CPU_OPTIONS = {
    "xla_backend_optimization_level": 1,
    "xla_cpu_parallel_codegen_split_count": 1,
    "xla_cpu_prefer_vector_width": 512,
}
_WITHOUT_AUTOTUNING = {"xla_gpu_autotune_level": 0, "xla_gpu_enable_triton_gemm": False}


def compiler_options(autotune: bool = False) -> dict[str, Any]:
    """For the device in use. On a GPU, autotuning takes most of a minute and saves a sixth of each step."""
    if jax.default_backend() == "cpu":
        return _CPU_OPTIONS
    return _WITHOUT_AUTOTUNING if jax.default_backend() == "gpu" and not autotune else {}


def jit(function: Callable[..., Any]) -> Callable[..., Any]:
    """`jax.jit` with the options for the device that is in use at the first call. Argument 0 is static."""

    @functools.cache
    def compiled() -> Callable[..., Any]:
        return jax.jit(function, static_argnums=0, compiler_options=compiler_options())

    return lambda *arguments: compiled()(*arguments)


def keep_compiled_steps() -> None:
    """Keep this process's compiled steps in the user's cache, however quick they were to compile.

    JAX's own files have no checksum, and it never replaces one that is damaged.
    """

    def checked_cache(path: str) -> Any:
        return SimpleNamespace(get=read_compiled, put=write_compiled, _path=Path(path)), path

    compilation_cache.get_file_cache = checked_cache
    jax.config.update("jax_compilation_cache_dir", str(cache_folder() / "compiled"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
