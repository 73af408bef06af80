"""Training: a run's spec and recipe, the loop, and checkpoints. Importing this loads neither JAX nor Ray."""

from scaling.training.recipe import Tuning
from scaling.training.run import Run, Scoring

__all__ = ["Run", "Scoring", "Tuning"]
