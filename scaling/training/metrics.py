"""Simple and composite tasks, scored for each test passage. They work on any predictor's scores."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from scaling.data import Corpus, Sample
from scaling.models import Scores

# For each metric, its sum and the number of things summed, in every passage. The metric is their ratio.
Tallies = dict[str, tuple[list[float], list[Any]]]

STEPS = (2, 4, 8)
COMPOSITE = "accuracy_4"  # the headline composite task
METRICS = (
    "bits_per_symbol",
    "accuracy",
    *(f"accuracy_{k}" for k in STEPS),
    "word_accuracy",
    "bits_per_character",
    "character_accuracy",
)
_LONGEST_MEAN_WORD = 24  # bytes; beyond this, the script does not put spaces between words


def in_bits(metric: str) -> bool:
    """Then it is a loss, with no upper limit. Every other metric is a share, and more is better."""
    return metric.startswith("bits_")


def tally(scores: Scores, sample: Sample, corpus: Corpus) -> Tallies:
    return Tallier(sample, corpus)(scores)


class _Spans(NamedTuple):
    """What one metric is summed over. Consecutive spans of one passage form a block."""

    firsts: np.ndarray
    stops: np.ndarray
    block_starts: np.ndarray
    block_passages: np.ndarray
    counts: list[int]  # in each passage


class Tallier:
    """Scores every task on one sample, for any number of models.

    A composite task succeeds only if the best guess is right at each of its steps. That equals greedy
    generation of the whole answer: until the first mistake, both see the same history.
    """

    def __init__(self, sample: Sample, corpus: Corpus) -> None:
        self.sample, self._spans = sample, dict[str, _Spans]()
        segment = sample.stretch()
        passages, passage = np.unique(sample.passages[segment], return_inverse=True)
        for metric, (firsts, lasts) in _spans(sample, corpus).items():
            if (whole := segment[firsts] == segment[lasts]).any():
                owners = passage[firsts[whole]]
                blocks = np.flatnonzero(np.diff(owners, prepend=-1))
                counts = np.bincount(owners, minlength=len(passages)).tolist()
                self._spans[metric] = _Spans(firsts[whole], lasts[whole] + 1, blocks, owners[blocks], counts)

    def __call__(self, scores: Scores) -> Tallies:
        """Over the spans that lie within one segment: how many are wholly right, or their cost in bits."""
        mistakes = np.cumulative_sum(
            scores.guesses != self.sample.symbols, dtype=np.int32, include_initial=True
        )
        spent, tallies = np.cumulative_sum(scores.bits, include_initial=True), {}
        for metric, (firsts, stops, block_starts, block_passages, counts) in self._spans.items():
            if in_bits(metric):
                sums = np.add.reduceat(spent.take(stops) - spent.take(firsts), block_starts)
            else:
                sums = np.add.reduceat(
                    mistakes.take(stops) == mistakes.take(firsts), block_starts, dtype=np.int32
                )
            tallies[metric] = np.bincount(block_passages, sums, len(counts)).tolist(), counts
        return tallies


def _spans(sample: Sample, corpus: Corpus) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each metric, the first and last symbol of everything that it scores."""
    each = np.arange(len(sample))
    spans = {"bits_per_symbol": (each, each), "accuracy": (each, each)}
    spans |= {f"accuracy_{k}": (each[: 1 - k], each[k - 1 :]) for k in STEPS}
    if corpus.unit == "label":
        return spans
    codes = np.array([symbol if isinstance(symbol, int) else ord(symbol) for symbol in corpus.alphabet])
    text, segment = codes[sample.symbols], sample.stretch()
    characters = _characters(text) if corpus.unit == "byte" else (each, each)
    spans |= {"bits_per_character": characters, "character_accuracy": characters}
    spaces = np.isin(text, list(b" \t\n"))
    if np.count_nonzero(spaces) * _LONGEST_MEAN_WORD >= len(text):
        firsts, lasts = _words(spaces)
        seen_to_begin = segment[firsts - 1] == segment[firsts]
        spans["word_accuracy"] = firsts[seen_to_begin], lasts[seen_to_begin]
    return spans


def summarise(tallies: Tallies) -> dict[str, float | None]:
    """Each metric over all passages, or None where it does not apply."""
    found = {metric: sum(sums) / sum(counts) for metric, (sums, counts) in tallies.items()}
    return {metric: found.get(metric) for metric in METRICS}


def _characters(text: Int[np.ndarray, "n"]) -> tuple[np.ndarray, np.ndarray]:
    """The first and last byte of each UTF-8 character."""
    firsts = np.flatnonzero(text & 0xC0 != 0x80)
    lasts = firsts + np.searchsorted([0xC0, 0xE0, 0xF0], text[firsts], "right")
    return firsts[lasts < len(text)], lasts[lasts < len(text)]


def _words(spaces: Bool[np.ndarray, "n"]) -> tuple[np.ndarray, np.ndarray]:
    """The first byte of each word, and the space that ends it: knowing where a word stops is part of it."""
    places = np.flatnonzero(spaces)
    filled = np.diff(places) > 1
    return places[:-1][filled] + 1, places[1:][filled]
