"""Text that both training and a held-out split have, at a length that the source's formulae do not explain.

A stretch is a copy if it is many times as long as what the source repeats in the ordinary way, and occurs
only a few times. A bird's stereotyped phrases fail the first test, and a beacon's endless message the second.
"""

from typing import NamedTuple

import numpy as np

from scaling.data.corpus import CHUNK, Corpus, Passages, Split
from scaling.data.holdout.content import Content
from scaling.data.rolling_hash import rolling_hashes, sampled_ngrams
from scaling.data.splits import Part, Sample

_ORDINARY_LENGTHS = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128)
_TIMES_ORDINARY = 24
_STRETCH, _STRETCHES = 2048, 16  # in which ordinary repeats are measured
_FORMULA = 10  # occurrences
_MOST_NGRAMS = 1 << 20  # of a larger corpus a share is compared, chosen by their hashes
_SHORTEST_REMNANT = 16


class _Repeats(NamedTuple):
    """N-grams that occur more than once. Equal ones have one `kind`."""

    starts: np.ndarray
    kinds: np.ndarray
    length: int
    margin: int  # symbols on either side that probably belong to the same copy


def without_copies(corpus: Corpus, passages: Passages) -> tuple[Passages, dict[str, int]]:
    """The passages less the copies, and how many symbols each split has lost.

    Copies are taken out of validation and test. If that would take most of test, as when a text is pasted
    twice, they are taken out of training instead.
    """
    if not passages.of(Split.TRAIN).symbols or not len((repeats := _repeats(corpus, passages)).starts):
        return passages, {}
    held_out, train = [Split.VALIDATION, Split.TEST], [Split.TRAIN]
    left = _without(corpus, passages, repeats, held_out, train)
    if 2 * left.of(Split.TEST).symbols < passages.of(Split.TEST).symbols:
        left = _without(corpus, passages, repeats, train, held_out)
    lost = {split.name.lower(): passages.of(split).symbols - left.of(split).symbols for split in Split.used()}
    before, after = passages.of(Split.TEST), left.of(Split.TEST)
    whole = np.isin(before.starts, after.starts[np.isin(after.stops, before.stops)])
    return left, {
        name: count for name, count in (lost | {"test_passages": int(np.sum(~whole))}).items() if count
    }


def copy_length(corpus: Corpus, passages: Passages) -> int:
    """24 times the length at which a few pages of the source no longer repeat half of their n-grams."""
    train = passages.of(Split.TRAIN).in_order_of_keys(corpus)
    symbols = Part(corpus, train.starts, train.stops).sample(_STRETCH * _STRETCHES, 0, _STRETCH).symbols
    stretches = max(1, len(symbols) // _STRETCH)
    for length in _ORDINARY_LENGTHS:
        hashes = np.sort(
            rolling_hashes(Sample.of(symbols), length)[: stretches * _STRETCH].reshape(stretches, -1)
        )
        if 2 * np.sum(hashes[:, 1:] == hashes[:, :-1]) < hashes.size:
            break
    return _TIMES_ORDINARY * length


def _repeats(corpus: Corpus, passages: Passages) -> _Repeats:
    length, share = copy_length(corpus, passages), min(1, _MOST_NGRAMS / corpus.symbols)
    content, found = Content(corpus), []
    for first in range(0, corpus.symbols, CHUNK):
        codes = content.span(first, min(first + CHUNK + length - 1, corpus.symbols))
        hashes, starts = sampled_ngrams(codes, length, share)
        starts += first
        within = corpus.document_at(starts) == corpus.document_at(starts + length - 1)
        hashes, starts = hashes[within], starts[within]
        if len(hashes) > 2 * share * CHUNK:  # a formula has been chosen, and would fill the memory
            order = hashes.argsort()
            early = np.delete(
                order, _FORMULA + np.flatnonzero(hashes[order[_FORMULA:]] == hashes[order[:-_FORMULA]])
            )
            hashes, starts = hashes[early], starts[early]
        found.append((hashes, starts))
    hashes, starts = map(np.concatenate, zip(*found, strict=True))
    order = hashes.argsort()
    hashes = hashes[order]
    same = hashes[1:] == hashes[:-1]
    repeated = np.flatnonzero(np.r_[same, False] | np.r_[False, same])
    _, kinds, counts = np.unique(hashes[repeated], return_inverse=True, return_counts=True)
    rare = counts[kinds] < _FORMULA
    return _Repeats(starts[order[repeated[rare]]], kinds[rare], length, round(2 / share) - 2)


def _without(
    corpus: Corpus, passages: Passages, repeats: _Repeats, mine: list[Split], theirs: list[Split]
) -> Passages:
    """With what `theirs` have too taken out of the splits `mine`."""
    starts, kinds, length, margin = repeats
    first, middle, last = (passages.split_at(starts + step) for step in (0, length // 2, length - 1))

    def elsewhere(*splits: np.ndarray) -> np.ndarray:
        return np.isin(middle, mine) & np.isin(kinds, kinds[np.isin(splits, theirs).all(0)])

    # Blocks may be shorter than an n-gram. If the other copy straddles splits, only its middle counts.
    whole, chosen = elsewhere(first, middle, last), elsewhere(middle)
    document = corpus.document_at(starts)
    begins = np.maximum(starts + np.where(whole, 0, length // 2) - margin, corpus.offsets[document])[chosen]
    ends = np.minimum(
        starts + np.where(whole, length, length // 2 + 1) + margin, corpus.offsets[document + 1]
    )[chosen]
    begins, ends = np.sort(begins), np.sort(ends)
    apart = np.flatnonzero(begins[1:] > ends[:-1])
    edges = np.sort(np.r_[begins[:1], begins[apart + 1], ends[apart], ends[-1:]])

    cuts = np.unique(np.r_[passages.starts, passages.stops, edges])
    rows, splits = np.searchsorted(passages.starts, cuts[:-1], "right") - 1, passages.split_at(cuts[:-1])
    copied = (np.searchsorted(edges, cuts[:-1], "right") % 2 == 1) & np.isin(splits, mine)
    left = Passages(cuts[:-1], cuts[1:], splits, passages.keys[rows])
    kept = ~copied & (splits != Split.NONE)
    left, rows = left.where(kept), rows[kept]
    left = left.joined(np.diff(rows) == 0)
    rows = np.searchsorted(passages.starts, left.starts, "right") - 1
    lengths = left.stops - left.starts
    return left.where((lengths >= _SHORTEST_REMNANT) | (lengths == (passages.stops - passages.starts)[rows]))
