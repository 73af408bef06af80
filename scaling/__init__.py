"""Scaling laws, emergence thresholds and convergence sizes for corpora of any era, language or species."""

from importlib.metadata import version

from scaling.errors import InputError

__all__ = ["InputError", "__version__"]
__version__ = version("civ-scaling")
