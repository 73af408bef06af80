"""Predictors of the next symbol. JAX is loaded only with `scaling.models.transformer` and `network`."""

from scaling.models.markov import Markov
from scaling.models.predictor import Predictor, Scores
from scaling.models.shape import Shape

__all__ = ["Markov", "Predictor", "Scores", "Shape"]
