"""How loops are compiled with numba."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TypeVar, cast

import numba

from scaling.storage.paths import cache_folder

Function = TypeVar("Function", bound=Callable)


def kernel(function: Function) -> Function:
    """A compiled function that allocates nothing, and so need not count references to its arrays.

    Arithmetic is strictly IEEE's, so it gives the same bits on any machine. It releases the GIL.
    """
    before, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _cache()  # type: ignore[attr-defined]
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy", _nrt=False)(function))  # type: ignore[call-overload]
    finally:
        numba.config.CACHE_DIR = before  # type: ignore[attr-defined]


def inlined(function: Function) -> Function:
    """A step of a kernel's inner loop."""
    return cast(Function, numba.njit(error_model="numpy", _nrt=False, forceinline=True)(function))  # type: ignore[call-overload]


@cache
def _cache() -> str:
    """Named by every kernel's source. numba itself would miss a change to a function in another file."""
    sources = (file.read_bytes() for file in sorted(Path(__file__).parents[1].rglob("*.py")))
    digest = hashlib.sha256(b"".join(source for source in sources if __name__.encode() in source))
    return str(cache_folder() / "compiled" / f"numba-{digest.hexdigest()[:12]}")
