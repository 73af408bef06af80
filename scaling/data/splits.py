"""Training, validation and test passages, and nested samples of each.

A passage is a whole document, or a contiguous block of a document too long to hold out whole. Its
split follows from a hash, so it depends on neither the seed nor the data size.
"""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np
from jaxtyping import Bool, Integer, UInt64

from scaling.data.corpus import Corpus, DocumentIndex
from scaling.errors import InputError

HELD_OUT = 0.1  # of the symbols, for test and again for validation
MIN_SYMBOLS = 1000
_LONG_DOCUMENT = 1 / 8  # of the corpus
_BLOCKS = 200  # a long document is cut into blocks of this fraction of the corpus
_MIN_BLOCK = 64
_MIN_TEST_PASSAGES = 3
_PIECE = 256


@dataclass(frozen=True)
class Sample:
    """Segments of a corpus, end to end. A model's history begins afresh with each segment."""

    symbols: Integer[np.ndarray, "n"]
    starts: Integer[np.ndarray, "segments"]  # where each begins in `symbols`
    passages: Integer[np.ndarray, "segments"]  # which of its split's passages each is from

    @classmethod
    def of(cls, symbols: Integer[np.ndarray, "n"]) -> "Sample":
        """One unbroken sequence."""
        return cls(np.asarray(symbols), np.zeros(1, int), np.zeros(1, int))

    def __len__(self) -> int:
        return len(self.symbols)

    def segment(self) -> Integer[np.ndarray, "n"]:
        """The segment that each symbol is in."""
        return np.repeat(np.arange(len(self.starts)), np.diff(self.starts, append=len(self)))

    def history(self) -> Integer[np.ndarray, "n"]:
        """How many symbols come before each in its segment."""
        return np.arange(len(self)) - self.starts[self.segment()]

    def most_segments(self, window: int) -> int:
        """The most that any window has, if the sample is read as a ring."""
        ring = (self.starts + len(self) * np.arange(window // len(self) + 2)[:, None]).ravel()
        # The fullest window has a segment's last symbol first, so its other segments begin in the rest.
        following = np.searchsorted(ring, self.starts + window - 1) - np.arange(len(self.starts))
        return 1 + int(following.max())

    def within(
        self, firsts: Integer[np.ndarray, "spans"], lasts: Integer[np.ndarray, "spans"]
    ) -> Bool[np.ndarray, "n"]:
        """Whether each symbol lies in any of the spans, ends included."""
        edges = np.bincount(firsts, minlength=len(self) + 1) - np.bincount(lasts + 1, minlength=len(self) + 1)
        return np.cumsum(edges)[:-1] > 0

    def inputs(self, positions: Integer[np.ndarray, "*shape"]) -> Integer[np.ndarray, "*shape"]:
        """What a model sees when it predicts each position: 0 at a start, else the symbol before, plus 1."""
        first = self.starts[np.searchsorted(self.starts, positions, "right") - 1] == positions
        return np.where(first, 0, self.symbols[positions - 1].astype(np.int32) + 1)


@dataclass(frozen=True)
class Part:
    """The passages of one split."""

    corpus: Corpus
    starts: Integer[np.ndarray, "passages"]
    stops: Integer[np.ndarray, "passages"]
    _pieces: dict[int, tuple[np.ndarray, ...]] = field(default_factory=dict, compare=False, repr=False)

    @cached_property
    def symbols(self) -> int:
        return int(np.sum(self.stops - self.starts))

    def sample(self, size: int, seed: int, piece: int) -> Sample:
        """`size` symbols, or all if there are fewer, drawn across passages in pieces of at most `piece`.

        A seed fixes one order of the pieces and every size takes the first of them, so that a smaller
        sample is nested in a larger. Pieces that touch are joined again.
        """
        if piece not in self._pieces:
            self._pieces[piece] = _cut(self.starts, self.stops, np.full(len(self.starts), piece))
        passages, _, starts, stops = self._pieces[piece]
        order = np.random.default_rng([seed, piece]).permutation(len(starts))
        size, filled = min(size, self.symbols), np.cumsum((stops - starts)[order])
        last = np.searchsorted(filled, size)
        chosen = np.sort(order[: last + 1])
        passages, starts = passages[chosen], starts[chosen]
        taken = stops[chosen] - starts - (chosen == order[last]) * (filled[last] - size)
        first = np.r_[True, (starts[1:] != (starts + taken)[:-1]) | (np.diff(passages) != 0)]
        lengths = np.add.reduceat(taken, np.flatnonzero(first))
        symbols = self.corpus.read(starts[first], starts[first] + lengths)
        return Sample(symbols, np.cumsum(lengths) - lengths, passages[first])


@dataclass(frozen=True)
class Splits:
    train: Part
    validation: Part
    test: Part

    def training_sample(self, size: int, seed: int, piece: int = _PIECE) -> Sample:
        """The `size` symbols that a seed trains on."""
        return self.train.sample(size, seed, piece)

    def validation_sample(self, size: int, piece: int = _PIECE) -> Sample:
        return self.validation.sample(size, 0, max(piece, size // 64))

    def test_sample(self, size: int, piece: int = _PIECE) -> Sample:
        return self.test.sample(size, 0, max(piece, size // 64))


def piece_for(context: int) -> int:
    """Samples are drawn in pieces of several contexts, so that most symbols have a whole one behind them."""
    return max(_PIECE, 4 * context)


@lru_cache(maxsize=32)  # a worker trains many runs on few corpora
def split(corpus: Corpus) -> Splits:
    """Hold out about a tenth for test and a tenth for validation. Equal documents share a split."""
    spans = passages_by_split(corpus.index)
    if len(corpus.alphabet) < 2:
        raise InputError("The corpus repeats a single symbol, so there is nothing to predict.")
    (starts, stops), *held_out = spans
    # Training has no use for passages, and longer segments give more context: join neighbouring blocks.
    first = np.r_[True, starts[1:] != stops[:-1]] | np.isin(starts, corpus.offsets)
    return Splits(
        Part(corpus, starts[first], stops[np.roll(first, -1)]), *(Part(corpus, *s) for s in held_out)
    )


def passages_by_split(index: DocumentIndex) -> list[tuple[np.ndarray, np.ndarray]]:
    """The starts and stops of the training, validation and test passages."""
    if (symbols := index.offsets[-1]) < MIN_SYMBOLS:
        raise InputError(
            f"The corpus has {symbols:,} symbols, too few to split into training, validation and "
            f"test. It needs at least {MIN_SYMBOLS:,}."
        )
    starts, stops, keys = _passages(index)
    if index.contents is None:
        test = _lowest(keys, stops - starts, np.ones(len(keys), bool), _MIN_TEST_PASSAGES)
        validation = _lowest(keys, stops - starts, ~test, 1)
        train = ~test & ~validation
    else:
        # A passage's name alone decides, so translations agree whatever their lengths. Where equal
        # passages have different names, those outside the most held-out split are not used at all.
        rank, contents = keys / 2.0**64, index.contents
        test = rank < HELD_OUT
        validation = (rank < 2 * HELD_OUT) & ~np.isin(contents, contents[test])
        train = (rank >= 2 * HELD_OUT) & ~np.isin(contents, contents[test | validation])
    spans = [(starts[mine], stops[mine]) for mine in (train, validation, test)]
    if min(np.sum(stops - starts) for starts, stops in spans) < _MIN_BLOCK // 2:
        cure = (
            "Add text, or remove duplicate documents" if index.contents is None else "Make more, with `group`"
        )
        raise InputError(
            f"The corpus has only {len(np.unique(keys))} different passages, too few to split into "
            f"training, validation and test. {cure}."
        )
    return spans


def _passages(index: DocumentIndex) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The start, stop and key of every passage."""
    lengths = np.diff(index.offsets)
    distinct = lengths[np.unique(index.keys, return_index=True)[1]].sum()
    long = (lengths > _LONG_DOCUMENT * distinct) & (index.contents is None)
    block = np.where(long, max(_MIN_BLOCK, distinct // _BLOCKS), lengths)
    documents, blocks, starts, stops = _cut(index.offsets[:-1], index.offsets[1:], block)
    # Steps of 2^64 over the golden ratio spread a document's held-out blocks evenly along it.
    return starts, stops, index.keys[documents] + blocks.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)


def _cut(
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


def _lowest(
    keys: UInt64[np.ndarray, "passages"],
    lengths: Integer[np.ndarray, "passages"],
    free: Bool[np.ndarray, "passages"],
    at_least: int,
) -> Bool[np.ndarray, "passages"]:
    """The free passages with the lowest keys, until they make up the held-out fraction."""
    distinct, group = np.unique(keys[free], return_inverse=True)
    filled = np.cumsum(np.bincount(group, lengths[free]))
    count = max(at_least, int(np.searchsorted(filled, HELD_OUT * lengths.sum())) + 1)
    return free & np.isin(keys, distinct[:count])
