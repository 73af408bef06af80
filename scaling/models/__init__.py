"""Predictors of the next symbol. Importing this does not load JAX."""

from scaling.models.markov import Markov
from scaling.models.predictor import Predictor, Scores
from scaling.models.shape import Shape

__all__ = ["Markov", "Predictor", "Scores", "Shape"]
