"""Scaling laws, emergence thresholds and convergence sizes for corpora of any era, language or species."""

from importlib import import_module
from typing import Any

from scaling.errors import InputError

# Loaded on first use, so that `import scaling` is quick.
_HOMES = {
    "fit": "scaling.tables",
    "threshold": "scaling.tables",
    "plot": "scaling.report.fits",
    "load_corpus": "scaling.data",
}

__all__ = ["InputError", "__version__", "fit", "load_corpus", "plot", "threshold"]
__version__ = "0.1.0"  # a submitted job carries this package without installing it


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'scaling' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
