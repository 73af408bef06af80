"""Predictors of the next symbol. Importing this loads neither JAX nor numba."""

from scaling.models.architecture import Architecture
from scaling.models.predictor import Predictor, Scores
from scaling.models.transformer_config import TransformerConfig

__all__ = ["Architecture", "Predictor", "Scores", "TransformerConfig"]
