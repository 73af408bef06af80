"""What cheap predictors score, to show beside the network."""

import math
from typing import Any

from scaling.data import Corpus, Sample
from scaling.models import Markov
from scaling.training.metrics import summarise, tally

_HIGHEST_ORDER = 8


def baselines(corpus: Corpus, train: Sample, validation: Sample, test: Sample) -> dict[str, dict[str, Any]]:
    """Test metrics of chance, the most frequent symbol, and the Markov model whose order validation chose."""
    alphabet = len(corpus.alphabet)
    frequent = best = Markov(train, alphabet, 0)
    best_bits = best.score(validation).bits.mean()
    for order in range(1, _HIGHEST_ORDER + 1):
        model = Markov(train, alphabet, order)
        if (bits := model.score(validation).bits.mean()) < best_bits:
            best, best_bits = model, bits
        elif order > best.order + 1:
            break
    return {
        "chance": {"accuracy": 1 / alphabet, "bits_per_symbol": math.log2(alphabet)},
        "most_frequent": summarise(tally(frequent.score(test), test, corpus)),
        "markov": {"order": best.order, **summarise(tally(best.score(test), test, corpus))},
    }
