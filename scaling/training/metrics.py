"""Simple and composite tasks, scored for each test passage. They work on any predictor's scores."""

from typing import Any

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
    """Score every task. A composite task succeeds only if the best guess is right at each of its steps.

    That equals greedy generation of the whole answer: until the first mistake, both see the same history.
    """
    stretch = sample.stretch()
    passages, passage = np.unique(sample.passages[stretch], return_inverse=True)
    mistakes = np.append(0, np.cumsum(scores.guesses != sample.symbols))
    spent = np.append(0, np.cumsum(scores.bits))

    def total(firsts: np.ndarray, lasts: np.ndarray, bits: bool = False) -> tuple[list[float], list[int]]:
        """Over the spans that lie within one stretch: how many are wholly right, or their cost in bits."""
        whole = stretch[firsts] == stretch[lasts]
        firsts, lasts = firsts[whole], lasts[whole]
        values = spent[lasts + 1] - spent[firsts] if bits else mistakes[lasts + 1] == mistakes[firsts]
        sums = np.bincount(passage[firsts], values, len(passages))
        return sums.tolist(), np.bincount(passage[firsts], minlength=len(passages)).tolist()

    places = np.arange(len(sample))
    tallies = {"bits_per_symbol": total(places, places, bits=True), "accuracy": total(places, places)}
    for k in STEPS:
        tallies[f"accuracy_{k}"] = total(places[: 1 - k], places[k - 1 :])
    if corpus.unit != "label":
        in_bytes = corpus.unit == "byte"
        codes = np.array([symbol if isinstance(symbol, int) else ord(symbol) for symbol in corpus.alphabet])
        text = codes[sample.symbols]
        firsts, lasts = _characters(text) if in_bytes else (places, places)
        tallies["bits_per_character"] = total(firsts, lasts, bits=True)
        tallies["character_accuracy"] = total(firsts, lasts)
        spaces = np.isin(text, list(b" \t\n"))
        if np.count_nonzero(spaces) * _LONGEST_MEAN_WORD >= len(text):
            firsts, lasts = _words(spaces)
            seen_to_begin = stretch[firsts - 1] == stretch[firsts]
            tallies["word_accuracy"] = total(firsts[seen_to_begin], lasts[seen_to_begin])
    return {metric: (sums, counts) for metric, (sums, counts) in tallies.items() if any(counts)}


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
