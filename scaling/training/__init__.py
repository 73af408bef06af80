"""One run: its spec, recipe, loop, metrics and checkpoints. Importing this does not load JAX."""

from scaling.training.recipe import Tuning
from scaling.training.run import Record, Run, Scoring

__all__ = ["Record", "Run", "Scoring", "Tuning"]
