"""Text that both training and a held-out split have, at a length that the source's formulae do not explain.

A stretch is a copy if it is many times as long as what the source repeats in the ordinary way, and occurs
only a few times. A bird's stereotyped phrases fail the first test, and a beacon's endless message the second.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from scaling.data.corpus import CHUNK, Corpus, DocumentIndex, Passages, Split
from scaling.data.holdout.content import Content
from scaling.data.holdout.passages import MIN_SYMBOLS
from scaling.data.rolling_hash import rolling_hashes, sampled_ngrams
from scaling.data.splits import Part, Sample

_ORDINARY_LENGTHS = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128)
_TIMES_ORDINARY = 24
_STRETCH, _STRETCHES = 2048, 16  # in which ordinary repeats are measured
_FORMULA = 10  # occurrences
_MOST_NGRAMS = 1 << 20  # of a larger corpus a share is compared, chosen by their hashes
_SHORTEST_REMNANT = 16
_LEAST_LEFT = 0.75  # of test

_Edges = np.ndarray  # the start and the stop of each of some spans, in order


class _Repeats(NamedTuple):
    """N-grams that occur more than once. Equal ones have one `kind`."""

    starts: np.ndarray
    kinds: np.ndarray
    length: int
    margin: int  # symbols on either side that probably belong to the same copy


def split_without_copies(
    corpus: Corpus, index: DocumentIndex, choose: Callable[[DocumentIndex], Passages]
) -> tuple[Passages, dict[str, int]]:
    """The passages that `choose` gives, less the copies; and the symbols that were lost, by where.

    Copies are taken out of validation and test. If that would take over a quarter of test, as when a text is
    pasted twice, only the first of each is used at all, and what remains is split as if it were the corpus.
    """
    passages = choose(index).with_training_joined(corpus)
    if not passages.of(Split.TRAIN).symbols or not len((repeats := _repeats(corpus, passages)).starts):
        return passages, {}
    left, before = _less(passages, _held_out_copies(corpus, passages, repeats)), passages.of(Split.TEST)
    if left.of(Split.TEST).symbols < _LEAST_LEFT * before.symbols:
        passages, repeated = _split_first_copies(corpus, index, repeats, choose)
        return passages.with_training_joined(corpus), {"repeated": repeated}
    lost = {split.name.lower(): passages.of(split).symbols - left.of(split).symbols for split in Split.used()}
    after = left.of(Split.TEST)
    lost["test_passages"] = int(
        np.sum(~np.isin(before.starts, after.starts[np.isin(after.stops, before.stops)]))
    )
    return left, {name: count for name, count in lost.items() if count}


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


def _held_out_copies(corpus: Corpus, passages: Passages, repeats: _Repeats) -> _Edges:
    starts, kinds, length, margin = repeats
    first, middle, last = (passages.split_at(starts + step) for step in (0, length // 2, length - 1))

    def in_training_too(*splits: np.ndarray) -> np.ndarray:
        return (middle > Split.TRAIN) & np.isin(kinds, kinds[np.equal(splits, Split.TRAIN).all(0)])

    # Blocks may be shorter than an n-gram. If the other copy straddles splits, only its middle counts.
    whole, chosen = in_training_too(first, middle, last), in_training_too(middle)
    begins, ends = np.where(whole, 0, length // 2), np.where(whole, length, length // 2 + 1)
    return _union(corpus, starts[chosen], begins[chosen] - margin, ends[chosen] + margin)


def _split_first_copies(
    corpus: Corpus, index: DocumentIndex, repeats: _Repeats, choose: Callable[[DocumentIndex], Passages]
) -> tuple[Passages, int]:
    """With how many symbols the later copies have. Documents that are given for test count as first."""
    starts, kinds, length, margin = repeats
    document, given = corpus.document_at(starts), index.given
    assert given is not None
    order = np.lexsort([starts - corpus.offsets[document], index.keys[document], -given[document], kinds])
    later = order[1:][np.diff(kinds[order]) == 0]
    edges = _union(corpus, starts[later], -margin, length + margin)
    kept = _less(Passages(index.offsets[:-1], index.offsets[1:], np.ones_like(given), index.keys), edges)
    if kept.symbols < MIN_SYMBOLS:
        return kept._replace(splits=np.zeros_like(kept.splits)), corpus.symbols - kept.symbols

    # Positions among the symbols that are kept.
    ends = np.cumsum(kept.stops - kept.starts)
    documents, firsts = np.unique(corpus.document_at(kept.starts), return_index=True)
    columns = (None if column is None else column[documents] for column in index[1:])
    chosen = choose(DocumentIndex(np.r_[0, ends][np.append(firsts, len(ends))], *columns))  # type: ignore[arg-type]
    pieces = _cut_at(chosen, ends)
    shifts = (kept.stops - ends)[np.searchsorted(ends, pieces.starts, "right")]
    return pieces._replace(
        starts=pieces.starts + shifts, stops=pieces.stops + shifts
    ), corpus.symbols - kept.symbols


def _union(corpus: Corpus, starts: np.ndarray, begins: np.ndarray | int, ends: np.ndarray | int) -> _Edges:
    """Of the spans from `begins` to `ends` symbols after each start, within its document."""
    document = corpus.document_at(starts)
    firsts = np.sort(np.maximum(starts + begins, corpus.offsets[document]))
    lasts = np.sort(np.minimum(starts + ends, corpus.offsets[document + 1]))
    apart = np.flatnonzero(firsts[1:] > lasts[:-1])
    return np.sort(np.r_[firsts[:1], firsts[apart + 1], lasts[apart], lasts[-1:]])


def _cut_at(passages: Passages, positions: np.ndarray) -> Passages:
    cuts = np.union1d(passages.bounds, positions)
    rows, splits = np.searchsorted(passages.starts, cuts[:-1], "right") - 1, passages.split_at(cuts[:-1])
    return Passages(cuts[:-1], cuts[1:], splits, passages.keys[rows]).where(splits != Split.NONE)


def _less(passages: Passages, edges: _Edges) -> Passages:
    """Held-out passages lose what lies within the edges, and any scrap that this leaves."""
    trained = passages.splits == Split.TRAIN
    pieces = _cut_at(passages.where(~trained), edges)
    whole = np.isin(pieces.starts, passages.starts) & np.isin(pieces.stops, passages.stops)
    outside = np.searchsorted(edges, pieces.starts, "right") % 2 == 0
    left = pieces.where(outside & (whole | (pieces.stops - pieces.starts >= _SHORTEST_REMNANT)))
    both = Passages(*map(np.concatenate, zip(passages.where(trained), left, strict=True)))
    return both.where(both.starts.argsort())
