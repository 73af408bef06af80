"""Measures of a corpus, built on predictors and runs."""

from scaling.measures.baselines import baselines
from scaling.measures.overlap import overlap

__all__ = ["baselines", "overlap"]
