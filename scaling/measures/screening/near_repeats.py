"""Repeats in which some symbols are changed, lost or added, as a noisy channel leaves them.

They are found by seed and extend: an n-gram that also occurs earlier suggests an alignment, and the edit
distance of the windows that follow its two occurrences decides.
"""

import math
from collections.abc import Callable

import numpy as np
from jaxtyping import Bool, Integer

from scaling.data import Corpus, Sample
from scaling.data.rolling_hash import rolling_hashes
from scaling.measures.screening.repeats import Span, first_occurrences
from scaling.storage.numba_cache import kernel

_SEEDS = (8, 16, 24, 32, 48)  # short ones escape the errors, and long ones tell a message's parts apart
_TRIED = 3  # alignments for each length of seed
_ANCHORS = 200
# Two copies differ by the errors of both. Related genes and stereotyped songs come near each other too, but
# the longer the window, the less often.
_LONG_WINDOW, _LONG_EDITS = 1024, 1 / 5
_SHORT_WINDOW, _SHORT_EDITS = 256, 1 / 8
_OF_CHANCE, _DEVIATIONS = 0.5, 4  # against the distance to the same window shuffled


def nearly_repeated_fraction(corpus: Corpus, per_character: float = 1) -> float:
    """The share of its long windows that nearly copy earlier ones.

    Text of several bytes `per_character` is compared in characters, since their first bytes always agree.
    """
    window = min(_LONG_WINDOW, int(corpus.symbols / per_character) // 4)
    stored = math.ceil(window * per_character)

    def windows(starts: np.ndarray) -> np.ndarray:
        rows = corpus.read(starts, starts + stored).reshape(-1, stored)
        if per_character == 1:
            return rows
        return (
            np.array([corpus.decode(row) for row in rows], f"U{window}").view(np.uint32).reshape(-1, window)
        )

    if window < 2 * _SEEDS[-1]:
        return 0.0
    anchors = np.random.default_rng(0).integers(corpus.symbols - stored - stored // 2, size=_ANCHORS)
    seeds = [round(length * per_character) for length in _SEEDS]
    starts, earlier, owners = _alignments(corpus.span, corpus.symbols, np.sort(anchors), stored // 2, seeds)
    return len(_alike(windows, starts, earlier, owners, _LONG_EDITS)) / _ANCHORS


def nearly_repeated(symbols: Integer[np.ndarray, "n"]) -> Bool[np.ndarray, "n"]:
    """Whether each symbol lies in or beside a short window that nearly copies an earlier one."""
    window, count = _SHORT_WINDOW, len(symbols)
    if not len(anchors := np.arange(0, count - window - window // 2, window // 2)):
        return np.zeros(count, bool)
    starts, earlier, owners = _alignments(
        lambda a, b: symbols[a:b], count, anchors, window // 2, list(_SEEDS)
    )
    windows = np.lib.stride_tricks.sliding_window_view(symbols, window)
    alike = _alike(windows.__getitem__, starts, earlier, owners, _SHORT_EDITS)
    starts, lags = starts[alike], (starts - earlier)[alike]
    # A copy's ends fill no window of their own. Its original, before the lag, always stays.
    firsts = np.maximum(starts - window, np.maximum(lags, np.minimum(starts, window)))
    return Sample.of(symbols).within(firsts, np.minimum(starts + 2 * window, count - 1))


def _alignments(
    span: Span, symbols: int, anchors: np.ndarray, reach: int, seeds: list[int]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Seeds that lie within `reach` after an anchor: where each is, where it first was, and whose it is.

    Each anchor has those of the lags that most of its seeds agree on.
    """
    width, found = reach + max(seeds), []
    around = Sample.of(np.concatenate([span(anchor, anchor + width) for anchor in anchors.tolist()]))
    starts, owners = (anchors[:, None] + np.arange(reach)).ravel(), np.arange(len(anchors)).repeat(reach)
    for length in seeds:
        hashes = rolling_hashes(around, length).reshape(-1, width)[:, length - 1 :][:, :reach]
        lags = starts - first_occurrences(span, symbols, hashes.ravel(), length)
        seen = np.flatnonzero(lags > reach // 4)  # any nearer, and a window would align with itself
        _, first, votes = np.unique(owners[seen] * symbols + lags[seen], True, return_counts=True)
        ranked = seen[first][np.lexsort([-votes, owners[seen][first]])]
        best = ranked[np.arange(len(ranked)) - np.searchsorted(owners[ranked], owners[ranked]) < _TRIED]
        found.append([starts[best], starts[best] - lags[best], owners[best]])
    starts, earlier, owners = np.concatenate(found, axis=1)
    return starts, earlier, owners


def _alike(
    windows: Callable[[np.ndarray], np.ndarray],
    starts: np.ndarray,
    earlier: np.ndarray,
    owners: np.ndarray,
    most: float,
) -> Integer[np.ndarray, "found"]:
    """Each owner's first pair of windows, if any, that needs at `most` that share of edits, and far fewer
    than by chance."""
    found, untried, rng = [np.zeros(0, int)], np.arange(len(starts)), np.random.default_rng(0)
    while len(untried):
        pairs = untried[np.unique(owners[untried], return_index=True)[1]]
        later = windows(starts[pairs])
        edits = edit_distances(later, windows(earlier[pairs]))
        close = edits <= most * later.shape[1]
        chance = edit_distances(later[close], rng.permuted(later[close], axis=1))
        beyond_chance = edits[close] < np.minimum(_OF_CHANCE * chance, chance - _DEVIATIONS * np.sqrt(chance))
        found.append(pairs[close][beyond_chance])
        untried = untried[~np.isin(untried, pairs) & ~np.isin(owners[untried], owners[found[-1]])]
    return np.concatenate(found)


def edit_distances(
    these: Integer[np.ndarray, "pairs window"], those: Integer[np.ndarray, "pairs window"]
) -> Integer[np.ndarray, "pairs"]:
    """From each of these to a prefix of its partner, or the other way round.

    The two may drift apart by a twelfth of their length.
    """
    window, band = these.shape[1], these.shape[1] // 12
    # The pairs lie along the last axis, so that vector instructions take many at once.
    these, those = (np.ascontiguousarray(rows.T, np.int32) for rows in (these, those))
    row = np.full((2 * band + 3, these.shape[1]), window, np.int32)
    row[band + 1 : -1] = np.arange(band + 1)[:, None]
    distances = np.full(these.shape[1], window, np.int32)
    _levenshtein(these, those, row, distances)
    return np.minimum(distances, row[1 : band + 2].min(0))


@kernel
def _levenshtein(these: np.ndarray, those: np.ndarray, row: np.ndarray, ends: np.ndarray) -> None:
    """`row[middle + k]` is the distance between i of these and i + k of those.

    `ends` keeps the least distance from any prefix of these to all of those.
    """
    window, middle = len(these), len(row) // 2
    for i in range(window):
        if i + 1 < middle:
            for pair in range(len(ends)):
                row[middle - i - 1, pair] = i + 1
        for j in range(max(0, i - middle + 1), min(window, i + middle)):
            cell = middle + j - i
            left, here, above, this, that = row[cell - 1], row[cell], row[cell + 1], these[i], those[j]
            for pair in range(len(here)):
                here[pair] = min(here[pair] + (this[pair] != that[pair]), min(left[pair], above[pair]) + 1)
        if i + middle >= window:
            for pair in range(len(ends)):
                ends[pair] = min(ends[pair], row[middle + window - 1 - i, pair])
