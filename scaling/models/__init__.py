"""Predictors of the next symbol. Importing this loads neither JAX nor numba."""

from scaling.models.predictor import Predictor, Scores
from scaling.models.shape import Shape

__all__ = ["Predictor", "Scores", "Shape"]
