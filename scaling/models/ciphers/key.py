"""The search for a key, as a decipherer would make it: from a sample of each corpus, and nothing else."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Integer

from scaling.data import Sample
from scaling.models.ciphers.trigrams import TrigramModel, by_frequency, ranked_trigrams

MOST_ALIEN = 1 << 20  # symbols whose trigrams are counted
THOROUGH = 4  # an effort, for a single search: a study makes hundreds
_FOR_RESTARTS, _MOST_LOCAL = 1200, 1 << 15  # symbols
_RESTARTS = 12  # the most
_AGREEING = 3  # restarts that have found the best key, after which no more are made
_SAME = 0.9  # of the text, that two keys read alike if they agree
_MOVES = (400, 40_000)  # of a restart: for each symbol, and at most
_HOTTEST = 0.02  # nats for each symbol of the text
_CAUTION = 1.3  # a temperature: trigrams are surer of themselves than they should be


@dataclass(frozen=True)
class KeyEntry:
    """A local symbol, how often the sample has it, the alien symbol that it is read as, and how surely."""

    symbol: int
    count: int
    image: int
    sure: float


@dataclass(frozen=True)
class Key:
    """A soft map from the local symbols that were seen to the alien's. Each side is in order of frequency."""

    symbols: Integer[np.ndarray, "seen"]
    counts: Integer[np.ndarray, "seen"]
    images: Integer[np.ndarray, "images"]
    frequencies: Float[np.ndarray, "images"]
    best: Integer[np.ndarray, "seen"]  # an index into `images`
    probabilities: Float[np.ndarray, "seen images"]

    def entries(self) -> list[KeyEntry]:
        sure = self.probabilities[np.arange(len(self.best)), self.best].round(3)
        columns = self.symbols, self.counts, self.images[self.best], sure
        return [KeyEntry(*row) for row in zip(*(column.tolist() for column in columns), strict=True)]

    def joint(self, alphabet: int) -> Float[np.ndarray, "alphabet images"]:
        """How often each local symbol is expected to stand for each image.

        Nothing tells the unseen symbols apart. Together they get Good and Turing's share, which goes mostly
        to the images that no other symbol has claimed.
        """
        unclaimed = self.frequencies * (np.prod(1 - self.probabilities, 0) + 1e-3)
        each = (np.sum(self.counts == 1) + 0.5) / max(1, alphabet - len(self.symbols))
        joint = np.tile((each * unclaimed / unclaimed.sum()).astype(np.float32), (alphabet, 1))
        joint[self.symbols] = self.counts[:, None] * self.probabilities + 1e-9 * self.frequencies
        return joint


def find_key(model: TrigramModel, local: Sample, seed: int = 0, effort: int = 1) -> Key:
    """Anneal from several starts on a little of the sample, and then refine the best key on more of it.

    Relabelling or reordering either alphabet only relabels the result. `effort` multiplies the restarts.
    """
    from scaling.models.ciphers.annealing import Cryptogram, Search  # loads numba

    symbols, rng = by_frequency(local), np.random.default_rng(seed)
    trigrams, ranks = ranked_trigrams(local, symbols), len(symbols) + 1
    counts = np.bincount(trigrams[:, 2], minlength=ranks)[1:]
    little, whole = (Cryptogram.of(_spread(trigrams, most), ranks) for most in (_FOR_RESTARTS, _MOST_LOCAL))
    by_rank = np.r_[0, 1 + np.arange(len(symbols)) % len(model.symbols)]
    size, moves = little.counts.sum(), min(_MOVES[0] * int(np.count_nonzero(little.counts)), _MOVES[1])

    tries: list[Search] = []
    for _ in range(effort * _RESTARTS):
        tries.append(Search(model, little, by_rank).anneal(moves, max(1, _HOTTEST * size), rng))
        tries.sort(key=lambda one: -one.score)
        if (
            sum((one.key == tries[0].key) @ little.counts >= _SAME * size for one in tries)
            >= effort * _AGREEING
        ):
            break
    best = Search(model, whole, tries[0].key).anneal(effort * min(200 * ranks, 200_000), 3, rng)

    changes = best.alternatives()[1:, 1:] / _CAUTION
    probabilities = np.exp(changes - changes.max(1, keepdims=True))
    probabilities /= probabilities.sum(1, keepdims=True)
    # A quite different key that reads the text nearly as well is a doubt that no single change shows.
    rivals = [one for one in tries if (one.key == tries[0].key) @ little.counts < _SAME * size]
    weights = np.exp([(one.score - tries[0].score) / np.sqrt(size) for one in rivals])
    for one, weight in zip(rivals, weights, strict=True):
        tried = np.flatnonzero(little.counts[1:])
        probabilities[tried, one.key[1:][tried] - 1] += weight
    probabilities /= probabilities.sum(1, keepdims=True)
    return Key(symbols, counts, model.symbols, model.frequencies, probabilities.argmax(1), probabilities)


def _spread(trigrams: np.ndarray, most: int) -> np.ndarray:
    """At most so many, from all over the sample."""
    return trigrams[np.linspace(0, len(trigrams) - 1, min(most, len(trigrams))).round().astype(int)]
