"""An alien network, made to read and predict local symbols through a key."""

import numpy as np
from scipy.special import softmax

from scaling.data import Sample
from scaling.models.architecture import Weights
from scaling.models.ciphers.key import Key
from scaling.models.network import Network

_POSITIONS = 1024  # of the alien's text, at which the output embeddings are fitted
_RIDGE, _EVERYWHERE, _ITERATIONS = 1e-2, 0.1, 12


def translated(alien: Network, text: Sample, key: Key, fresh: Network) -> Weights:
    """The alien's weights, with embeddings for the alphabet of `fresh`. `text` is the alien's training text.

    A symbol is read as the mean of its images. It should be predicted as often as they are, times its share
    of each: else a rare symbol would tie with a common one that has the same image. No mean of embeddings
    does that, so the output embeddings are corrected by least squares.
    """
    joint = key.joint(fresh.alphabet)
    reads_as, shares = joint / joint.sum(1, keepdims=True), joint / joint.sum(0)
    inputs, outputs = (alien.embeddings(side)[key.images] for side in ("input", "output"))
    tables = {"input": reads_as @ inputs, "output": reads_as @ outputs}
    if outputs.any():
        logits = alien.logits(text, max(1, _POSITIONS // alien.shape.context))[:, key.images]
        states, probabilities = logits @ np.linalg.pinv(outputs.T, 1e-4), softmax(logits, 1)
        normaliser = logits.max(1, keepdims=True) - np.log(probabilities.max(1, keepdims=True))
        wanted = probabilities @ shares.T + 1e-20
        errors = np.log(wanted) + normaliser - states @ tables["output"].T
        tables["output"] = tables["output"] + _least_squares(states, errors, wanted / wanted.sum(0)).T

    specs = alien.shape.weight_specs(0)
    blocks = {name: alien.weights[name] for name in specs if specs[name].vocabulary_axis is None}
    return fresh.with_embeddings(tables).weights | blocks


def _least_squares(states: np.ndarray, errors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A ridge regression for each column of `errors`, with weights of its own, by conjugate gradients.

    A logit matters most where its symbol is likely. It keeps some weight elsewhere, so as not to grow there.
    """
    weights = weights + _EVERYWHERE / len(weights)
    direction = residual = states.T @ (weights * errors)
    solution = np.zeros_like(residual)
    for _ in range(_ITERATIONS):
        product = states.T @ (weights * (states @ direction)) + _RIDGE * direction
        before = np.sum(residual**2, 0) + 1e-20
        step = before / (np.sum(direction * product, 0) + 1e-20)
        solution, residual = solution + step * direction, residual - step * product
        direction = residual + np.sum(residual**2, 0) / before * direction
    return solution
