"""A finite-context model: the cheap baseline that a network has to beat."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float, Int, UInt64
from scipy.sparse import csr_array

from scaling.data import Sample
from scaling.models.predictor import Scores

_CELLS = 1 << 21  # probabilities held at once


def context_hashes(sample: Sample, order: int) -> Iterator[UInt64[np.ndarray, "n"]]:
    """For k = 0 to `order`, a hash of the k symbols before each position, as far back as its stretch goes."""
    history = sample.history()
    hashes = np.zeros(len(sample), np.uint64)
    yield hashes
    for k in range(1, order + 1):
        earlier = np.where(history >= k, np.roll(sample.symbols, k).astype(np.uint64) + 2, 1)
        hashes = (hashes ^ earlier) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
        yield hashes


class Markov:
    """Counts after the last `order` symbols, blended with shorter contexts by Witten and Bell's rule.

    p_k(s) = (count(s) + t p_{k-1}(s)) / (total + t), where t symbols have followed the context and
    p_{-1} is uniform. Order 0 always guesses the most frequent symbol.
    """

    def __init__(self, sample: Sample, alphabet: int, order: int) -> None:
        self.order, self._alphabet = order, alphabet
        self._tables = []
        for hashes in context_hashes(sample, order):
            contexts, rows = np.unique(hashes, return_inverse=True)
            # One more row, left empty, stands for every context that was never seen.
            counts = csr_array((np.ones(len(rows)), (rows, sample.symbols)), (len(contexts) + 1, alphabet))
            self._tables.append((contexts, counts))

    def predict(self, history: Int[np.ndarray, "n"]) -> Float[np.ndarray, "alphabet"]:
        sample = Sample.of(np.append(history, 0).astype(int))
        return self._blend([hashes[-1:] for hashes in context_hashes(sample, self.order)])[0]

    def score(self, sample: Sample) -> Scores:
        hashes = list(context_hashes(sample, self.order))
        bits, guesses = np.empty(len(sample)), np.empty(len(sample), int)
        rows = max(1, _CELLS // self._alphabet)
        for start in range(0, len(sample), rows):
            part = slice(start, start + rows)
            odds = self._blend([of_order[part] for of_order in hashes])
            bits[part] = -np.log2(odds[np.arange(len(odds)), sample.symbols[part]])
            guesses[part] = odds.argmax(1)
        return Scores(bits, guesses)

    def _blend(self, hashes: list[UInt64[np.ndarray, "n"]]) -> Float[np.ndarray, "n alphabet"]:
        odds = np.full((len(hashes[0]), self._alphabet), 1 / self._alphabet)
        for wanted, (contexts, table) in zip(hashes, self._tables, strict=True):
            rows = np.searchsorted(contexts, wanted).clip(max=len(contexts) - 1)
            counts = table[np.where(contexts[rows] == wanted, rows, len(contexts))]
            types = np.maximum(np.diff(counts.indptr), 1)[:, None]
            odds = (counts.toarray() + types * odds) / (counts.sum(1)[:, None] + types)
        return odds
