"""Simulated annealing over maps from local symbols to alien ones. Both go by rank, and rank 0 is the start.

A map's score is the log likelihood of the local text: that of its image under the alien's trigrams, and that
of choosing each symbol among those with the same image.
"""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Integer

from scaling.models.ciphers.trigrams import TrigramModel
from scaling.storage.numba_cache import inlined, kernel

_OWN_IMAGE = 2.0  # nats of prior in favour of a symbol's not sharing its image
_SWAPS = 0.8  # of the moves to an image that is taken


class Cryptogram(NamedTuple):
    """The local text, as its distinct trigrams."""

    grams: Integer[np.ndarray, "grams 3"]
    repeats: Float[np.ndarray, "grams"]
    having: Integer[np.ndarray, "occurrences"]  # the grams that have each symbol, symbol by symbol
    firsts: Integer[np.ndarray, "ranks+1"]  # where each symbol's begin in `having`
    counts: Integer[np.ndarray, "ranks"]
    sharing: Float[np.ndarray, "n+1"]  # what an image adds to the score, by how often it occurs

    @classmethod
    def of(cls, trigrams: Integer[np.ndarray, "n 3"], ranks: int) -> "Cryptogram":
        cells, repeats = np.unique(np.ravel_multi_index(tuple(trigrams.T), (ranks,) * 3), return_counts=True)
        grams = np.stack(np.unravel_index(cells, (ranks,) * 3), 1)
        symbols, having = np.divmod(
            np.unique(grams * len(grams) + np.arange(len(grams))[:, None]), len(grams)
        )
        times = np.arange(len(trigrams) + 1)
        return cls(
            grams.astype(np.int32),
            repeats.astype(float),
            having.astype(np.int32),
            np.searchsorted(symbols, np.arange(ranks + 1)),
            np.bincount(trigrams[:, 2], minlength=ranks),
            _OWN_IMAGE * (times > 0) - times * np.log(times.clip(1)),
        )


class _State(NamedTuple):
    key: Integer[np.ndarray, "ranks"]
    scores: Float[np.ndarray, "grams"]
    loads: Integer[np.ndarray, "images"]  # how often each image occurs
    owners: Integer[np.ndarray, "images"]  # a symbol that has each image, or once had it


class Search:
    """One map, and the ways to improve it."""

    def __init__(self, model: TrigramModel, text: Cryptogram, key: Integer[np.ndarray, "ranks"]) -> None:
        self._model, self._text, self.key = model, text, key.copy()
        images = len(model.bigrams)
        owners = np.zeros(images, np.int64)
        owners[key[::-1]] = np.arange(len(key))[::-1]
        loads = np.bincount(key, text.counts, images).astype(np.int64)
        self._state = _State(self.key, np.zeros(len(text.grams)), loads, owners)
        _score_all(model, text, self._state)

    @property
    def score(self) -> float:
        """In nats, but for a constant."""
        return float(self._state.scores @ self._text.repeats + self._text.sharing[self._state.loads].sum())

    def anneal(self, moves: int, hottest: float, rng: np.random.Generator) -> "Search":
        """Common symbols are tried more often, on either side."""
        ours, theirs = self._text.counts**0.25, np.sqrt(np.r_[0, self._model.frequencies])
        symbols, images = (_draws(weights, moves, rng) for weights in (ours, theirs))
        allowed = np.geomspace(hottest, 0.5, moves) * rng.standard_exponential(moves)
        _anneal(self._model, self._text, self._state, symbols, images, rng.random(moves) < _SWAPS, allowed)
        return self

    def alternatives(self) -> Float[np.ndarray, "ranks images"]:
        """The change in score if one symbol alone took each image, or swapped for it if that is better."""
        changes = np.full((len(self.key), len(self._model.bigrams)), -np.inf)
        _alternatives(self._model, self._text, self._state, changes)
        return changes


def _draws(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """From a table, which is several times as quick as `rng.choice`."""
    table = np.repeat(np.arange(len(weights)), np.ceil(weights * (1 << 14) / weights.sum()).astype(int))
    return table[rng.integers(len(table), size=count)]


@inlined
def _gram_score(model: TrigramModel, text: Cryptogram, key: np.ndarray, gram: int) -> float:
    a, b, c = key[text.grams[gram, 0]], key[text.grams[gram, 1]], key[text.grams[gram, 2]]
    return model.trigrams[a, b, c] if max(a, b, c) < len(model.trigrams) else model.bigrams[b, c]


@inlined
def _change(
    model: TrigramModel, text: Cryptogram, state: _State, symbol: int, image: int, other: int
) -> float:
    """In the score, if `symbol` took `image`, and `other`, unless it is 0, took the image of `symbol`."""
    key, grams, old, moved = (
        state.key,
        text.grams,
        state.key[symbol],
        text.counts[symbol] - text.counts[other],
    )
    change = text.sharing[state.loads[old] - moved] - text.sharing[state.loads[old]]
    change += text.sharing[state.loads[image] + moved] - text.sharing[state.loads[image]]
    key[symbol] = image
    if other:
        key[other] = old
        for index in range(text.firsts[other], text.firsts[other + 1]):
            gram = text.having[index]
            apart = (grams[gram, 0] != symbol) & (grams[gram, 1] != symbol) & (grams[gram, 2] != symbol)
            change += apart * text.repeats[gram] * (_gram_score(model, text, key, gram) - state.scores[gram])
    for index in range(text.firsts[symbol], text.firsts[symbol + 1]):
        gram = text.having[index]
        change += text.repeats[gram] * (_gram_score(model, text, key, gram) - state.scores[gram])
    key[symbol] = old
    if other:
        key[other] = image
    return change


@inlined
def _assign(model: TrigramModel, text: Cryptogram, state: _State, symbol: int, image: int) -> None:
    state.loads[state.key[symbol]] -= text.counts[symbol]
    state.loads[image] += text.counts[symbol]
    state.key[symbol], state.owners[image] = image, symbol
    for index in range(text.firsts[symbol], text.firsts[symbol + 1]):
        state.scores[text.having[index]] = _gram_score(model, text, state.key, text.having[index])


@inlined
def _owner(state: _State, image: int) -> int:
    return state.owners[image] if state.key[state.owners[image]] == image else 0


@kernel
def _score_all(model: TrigramModel, text: Cryptogram, state: _State) -> None:
    for gram in range(len(text.grams)):
        state.scores[gram] = _gram_score(model, text, state.key, gram)


@kernel
def _anneal(
    model: TrigramModel,
    text: Cryptogram,
    state: _State,
    symbols: np.ndarray,
    images: np.ndarray,
    swaps: np.ndarray,
    allowed: np.ndarray,
) -> None:
    """Each move is made if it loses less than it is `allowed` to."""
    for move in range(len(symbols)):
        symbol, image = symbols[move], images[move]
        old = state.key[symbol]
        state.owners[old] = symbol
        other = _owner(state, image) if swaps[move] else 0
        if image != old and _change(model, text, state, symbol, image, other) > -allowed[move]:
            _assign(model, text, state, symbol, image)
            if other:
                _assign(model, text, state, other, old)


@kernel
def _alternatives(model: TrigramModel, text: Cryptogram, state: _State, changes: np.ndarray) -> None:
    for symbol in range(1, len(state.key)):
        for image in range(1, len(state.loads)):
            best = 0.0
            if image != state.key[symbol]:
                best, other = _change(model, text, state, symbol, image, 0), _owner(state, image)
                best = max(best, _change(model, text, state, symbol, image, other) if other else -math.inf)
            changes[symbol, image] = best
