"""One run: its spec, recipe, loop, metrics and checkpoints. Importing this does not load JAX."""

from scaling.training.metrics import Tallies, tally
from scaling.training.recipe import Recipe, Tuning
from scaling.training.run import Record, Run, Scoring

__all__ = ["Recipe", "Record", "Run", "Scoring", "Tallies", "Tuning", "tally"]
