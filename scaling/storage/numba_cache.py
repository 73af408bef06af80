"""How loops are compiled with numba."""

import hashlib
import pickle
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult

from scaling.storage.cache import read_compiled, write_compiled

Function = TypeVar("Function", bound=Callable)


def kernel(function: Function) -> Function:
    """A compiled function that allocates nothing, and so need not count references to its arrays.

    Arithmetic is strictly IEEE's, so it gives the same bits on any machine. It releases the GIL.
    """
    dispatcher = numba.njit(nogil=True, error_model="numpy", _nrt=False)(function)  # type: ignore[call-overload]
    dispatcher._cache = _CheckedCache(f"{function.__module__}.{function.__qualname__}")
    return cast(Function, dispatcher)


def inlined(function: Function) -> Function:
    """A step of a kernel's inner loop."""
    return cast(Function, numba.njit(error_model="numpy", _nrt=False, forceinline=True)(function))  # type: ignore[call-overload]


class _CheckedCache(NullCache):
    """numba's own cache runs a damaged entry, and writes beside the source if its folder is read-only."""

    def __init__(self, name: str) -> None:
        self._name = name

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        content = read_compiled(self._key(sig, target_context.codegen()))
        return CompileResult._rebuild(target_context, *pickle.loads(content)) if content else None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if not cres.library.has_dynamic_globals:  # those are addresses in this process
            write_compiled(self._key(sig, cres.codegen), serialize.dumps(cres._reduce()))

    def _key(self, signature: Any, codegen: Any) -> str:
        versions = sys.version, numba.__version__, _sources_digest()
        return repr((self._name, str(signature), codegen.magic_tuple(), versions))


@cache
def _sources_digest() -> str:
    """Of every kernel's source, since one may call a function in another file."""
    sources = (file.read_bytes() for file in sorted(Path(__file__).parents[1].rglob("*.py")))
    return hashlib.sha256(b"".join(source for source in sources if __name__.encode() in source)).hexdigest()
