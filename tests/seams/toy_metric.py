"""A whole metric in one file: the share of symbols to which the model gave less than a quarter."""

import numpy as np

from scaling.evaluation.metrics import Metric


def prepare(sample, corpus):
    passage = np.unique(sample.passages, return_inverse=True)[1][sample.segment()]

    def score(predictions):
        return np.bincount(passage, predictions.scores.bits > 2).tolist(), np.bincount(passage).tolist()

    return score


UNLIKELY = Metric("Symbols under 25%", prepare, lower_is_better=True)
