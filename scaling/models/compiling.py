"""How functions are compiled."""

import functools
from collections.abc import Callable
from typing import Any

import jax

from scaling.paths import cache_folder

# On a CPU, compiling can cost more than a small run. These settings shorten it and leave the step as fast.
_CPU_OPTIONS = {
    "xla_backend_optimization_level": 1,
    "xla_cpu_parallel_codegen_split_count": 1,
    "xla_cpu_use_fusion_emitters": False,
}


def jit(function: Callable[..., Any]) -> Callable[..., Any]:
    """`jax.jit` with the settings for the device in use. The first argument is static."""

    @functools.cache
    def compiled() -> Callable[..., Any]:
        settings = _CPU_OPTIONS if jax.default_backend() == "cpu" else None
        return jax.jit(function, static_argnums=0, compiler_options=settings)

    return lambda *arguments: compiled()(*arguments)


def keep_compiled_steps() -> None:
    """Keep this process's compiled steps in the user's cache, however quick they were to compile."""
    jax.config.update("jax_compilation_cache_dir", str(cache_folder() / "compiled"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
