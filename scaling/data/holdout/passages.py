"""Which passages are for training, validation and test.

A passage is a whole document, or a contiguous block of a document too long to hold out whole. Its split
follows from hashes of the documents, so it depends on neither their order, the seed nor the data size.

Corpora of format 1 store no split, and get theirs from `choose_passages`. With its defaults, and no groups or
given splits, its answer must therefore never change.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Integer, UInt64

from scaling.data.corpus import DocumentIndex, Passages, Split
from scaling.errors import InputError

HELD_OUT = 0.1  # of the symbols, for test and again for validation
MIN_SYMBOLS = 1000
_LONG_DOCUMENT = 1 / 8  # of the corpus
_BLOCKS = 200  # a long document is cut into blocks of this fraction of the corpus
_MIN_BLOCK = 64
_MIN_TEST_PASSAGES = 3
_ANY_ODD = 0xD6E8FEB86659FD93
_FEW_GROUPS = 8  # of fewer, test takes one


class Fold(NamedTuple):
    """One round of cross-validation. Each passage is tested in exactly one of the `folds`."""

    number: int  # from 0
    folds: int


def choose_passages(
    index: DocumentIndex, fold: Fold | None = None, blocks_by_place: bool = False
) -> Passages:
    """In order of position. Where a held-out split is not given, it takes about a tenth of the rest.

    With `blocks_by_place`, which blocks of a long document are held out does not turn on its every symbol, so
    a text that has gained a line keeps nearly the same ones.
    """
    if (symbols := index.offsets[-1]) < MIN_SYMBOLS:
        raise InputError(
            f"The corpus has {symbols:,} symbols, too few to split into training, validation and "
            f"test. It needs at least {MIN_SYMBOLS:,}."
        )
    given = np.full(len(index.keys), Split.NONE) if index.given is None else index.given
    if index.contents is not None and index.groups is None and np.all(given == Split.NONE):
        splits = _by_name(index.keys, index.contents, fold)
        return Passages(index.offsets[:-1], index.offsets[1:], splits, index.keys).where(splits != Split.NONE)
    documents, starts, stops, keys = _blocks(index, given, blocks_by_place)
    splits, together = given[documents], keys
    if index.groups is not None:
        together = _group_keys(index.keys, index.groups)[documents]
    _hold_out(splits, together, stops - starts, fold, grouped=index.groups is not None)
    # Intervals resample whole groups, if there are enough of them.
    by_group = fold or len(np.unique(together[splits == Split.TEST])) >= _MIN_TEST_PASSAGES
    return Passages(starts, stops, splits, together if by_group else keys)


def check_sizes(passages: Passages, aligned: bool = False) -> Passages:
    if min(passages.of(split).symbols for split in Split.used()) < _MIN_BLOCK // 2:
        cure = "Make more, with `group`" if aligned else "Add text, or remove duplicate documents"
        raise InputError(
            f"The corpus has only {len(np.unique(passages.keys))} different passages, too few to split into "
            f"training, validation and test. {cure}."
        )
    return passages


def cut(
    starts: Integer[np.ndarray, "spans"],
    stops: Integer[np.ndarray, "spans"],
    longest: Integer[np.ndarray, "spans"],
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Cut each span into near-equal pieces: the span, number within it, start and stop of every piece."""
    lengths = stops - starts
    counts = -(-lengths // longest)
    span = np.repeat(np.arange(len(starts)), counts)
    number = np.arange(len(span)) - (np.cumsum(counts) - counts)[span]
    first, last = (starts[span] + (number + end) * lengths[span] // counts[span] for end in (0, 1))
    return span, number, first, last


def _by_name(keys: np.ndarray, contents: np.ndarray, fold: Fold | None) -> np.ndarray:
    """A passage's name alone decides, so translations agree whatever their lengths.

    Where equal passages have different names, those outside the most held-out split are not used at all.
    """
    rank, tested = keys / 2.0**64, HELD_OUT
    if fold:
        rank, tested = (rank - fold.number / fold.folds) % 1, 1 / fold.folds
    test = rank < tested
    validation = (rank < tested + HELD_OUT) & ~np.isin(contents, contents[test])
    train = (rank >= tested + HELD_OUT) & ~np.isin(contents, contents[test | validation])
    return np.select([train, validation, test], list(Split.used()), Split.NONE)


def _blocks(
    index: DocumentIndex, given: np.ndarray, by_place: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The document, start, stop and key of every passage. A given test file is cut too, for intervals."""
    lengths = np.diff(index.offsets)
    block = lengths.copy()
    for split in (Split.NONE, Split.VALIDATION, Split.TEST):
        mine = given == split
        distinct = lengths[mine][np.unique(index.keys[mine], return_index=True)[1]].sum()
        blocks = _BLOCKS if split == Split.NONE else round(HELD_OUT * _BLOCKS)
        block[mine & (lengths > _LONG_DOCUMENT * distinct)] = max(_MIN_BLOCK, distinct // blocks)
    documents, numbers, starts, stops = cut(index.offsets[:-1], index.offsets[1:], block)
    firsts, long = index.keys.copy(), block < lengths
    if by_place:
        firsts[long] = np.unique(firsts[long], return_inverse=True)[1].astype(np.uint64) * np.uint64(_ANY_ODD)
    # Steps of 2^64 over the golden ratio spread a document's held-out blocks evenly along it.
    keys = firsts[documents] + numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return documents, starts, stops, keys


def _group_keys(
    keys: UInt64[np.ndarray, "documents"], groups: Integer[np.ndarray, "documents"]
) -> np.ndarray:
    """The sum of the keys in each document's group, which neither its name nor any order changes."""
    sums = np.zeros(groups.max() + 1, np.uint64)
    np.add.at(sums, groups, keys)
    return sums[groups]


def _hold_out(
    splits: np.ndarray, keys: np.ndarray, lengths: np.ndarray, fold: Fold | None, grouped: bool
) -> None:
    """Decide those of `splits` that are open. Passages with one key stay together."""
    free, fewest = splits == Split.NONE, _MIN_TEST_PASSAGES
    wanted = [split for split in (Split.TEST, Split.VALIDATION) if split not in splits]
    distinct, member = np.unique(keys[free], return_inverse=True)
    sizes, needed = np.bincount(member, lengths[free]), max(len(wanted) + 1, fold.folds if fold else 0)
    if (grouped or fold) and len(distinct) < needed:
        have = "groups to hold out by" if grouped else "different passages"
        purpose = f"{fold.folds} folds" if fold and fold.folds == needed else "training, validation and test"
        raise InputError(f"The corpus has {len(distinct)} {have}, and {purpose} need {needed}.")
    open_to_holding_out = free.copy()
    if grouped:  # the largest group is the one that training can least spare
        open_to_holding_out &= keys != distinct[sizes.argmax()]
        fewest = fewest if len(distinct) >= _FEW_GROUPS else 1
    for split in wanted:
        left = splits == Split.NONE
        if fold and split == Split.TEST:
            chosen = np.isin(keys, distinct[_folds(sizes, fold.folds) == fold.number]) & left
        else:
            at_least, room = fewest if split == Split.TEST else 1, HELD_OUT * lengths[free].sum()
            chosen = _lowest(keys, lengths, left & open_to_holding_out, at_least, room, spare=grouped)
        splits[chosen] = split
    splits[splits == Split.NONE] = Split.TRAIN


def _folds(sizes: np.ndarray, folds: int) -> np.ndarray:
    """Dealt out from the largest, back and forth, so that the folds are of like size and none is empty."""
    turn = np.argsort(np.argsort(-sizes, kind="stable")) % (2 * folds)
    return np.minimum(turn, 2 * folds - 1 - turn)


def _lowest(
    keys: UInt64[np.ndarray, "passages"],
    lengths: Integer[np.ndarray, "passages"],
    free: Bool[np.ndarray, "passages"],
    at_least: int,
    symbols: float,
    spare: bool,
) -> Bool[np.ndarray, "passages"]:
    """The free passages with the lowest keys, until they make up so many symbols. `spare` leaves one."""
    distinct, group = np.unique(keys[free], return_inverse=True)
    filled = np.cumsum(np.bincount(group, lengths[free]))
    count = max(at_least, int(np.searchsorted(filled, symbols)) + 1)
    return free & np.isin(keys, distinct[: min(count, max(1, len(distinct) - 1)) if spare else count])
