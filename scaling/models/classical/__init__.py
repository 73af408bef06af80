"""Predictors that count: Markov, LZ78 and context tree weighting. Importing this loads numba."""

from scaling.models.classical.predictors import CTW, LZ78, BinaryCTW, Classical, Markov

__all__ = ["CTW", "LZ78", "BinaryCTW", "Classical", "Markov"]
