"""Synthetic stand-ins for a corpus, with its documents' lengths and splits but only some of its structure."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from operator import itemgetter

import numpy as np
from jaxtyping import Int

from scaling.data.corpus import CHUNK, Coded, Corpus, Document, chunk_of
from scaling.data.splits import Sample, passages_by_split, split
from scaling.data.writing import write_corpus
from scaling.parsing.corpus_options import Surrogate
from scaling.storage.folder import Folder

ORDER, PERIOD = 2, 1000
_DOCUMENT = 4096
_MOST_COUNTED = 8_000_000  # training symbols, for a Markov twin

Symbols = Int[np.ndarray, "n"]
Change = Callable[[Symbols, bool], Symbols]  # from some of a document's symbols, and whether they begin it


@dataclass(frozen=True)
class StandIn:
    kind: Surrogate
    order: int
    period: int
    seed: int
    symbols: int | None = None  # for noise of another length than the corpus

    def title(self) -> str:
        return {
            "shuffled": "shuffled",
            "markov": f"as its Markov twin of order {self.order}",
            "enciphered": "enciphered",
            "noise": "replaced by noise",
            "repeated-noise": f"replaced by {self.period:,} random symbols repeated",
        }[self.kind]

    def write(self, corpus: Corpus, folder: Folder) -> Corpus:
        rng, size = np.random.default_rng([self.seed, int(corpus.digest, 16)]), len(corpus.alphabet)
        change: Change
        if self.kind == "markov":
            change = _Twin(split(corpus).train.sample(_MOST_COUNTED, 0, 1 << 16), self.order, rng)
        elif self.kind == "repeated-noise":
            change = _Loop(rng.integers(size, size=self.period, dtype=np.uint16))
        else:
            change = {
                "shuffled": lambda symbols, _: rng.permutation(symbols),
                "enciphered": lambda symbols, _: symbols,
                "noise": lambda symbols, _: rng.integers(size, size=len(symbols)),
            }[self.kind]
        # A cipher's labels are its own, so it shares no symbol with any other corpus.
        cipher = [f"{corpus.digest[:4]}{self.seed}:{number}" for number in rng.permutation(size)]
        unit = "label" if self.kind == "enciphered" else corpus.unit

        def chunks(pieces: Iterator[tuple[int, Symbols]]) -> Iterator[bytes | Coded]:
            for number, (_, piece) in enumerate(pieces):
                symbols = change(piece, number == 0)
                yield Coded(cipher, symbols) if self.kind == "enciphered" else chunk_of(corpus, symbols)

        if self.symbols:
            blanks = (
                np.zeros(min(_DOCUMENT, self.symbols - n), int) for n in range(0, self.symbols, _DOCUMENT)
            )
            named = (Document(chunks(iter([(0, blank)])), str(n)) for n, blank in enumerate(blanks))
            return write_corpus(folder, named, unit, aligned=False)
        by_document = groupby(_pieces(corpus), itemgetter(0))
        documents = (Document(chunks(pieces), key=int(corpus.keys[n])) for n, pieces in by_document)
        return write_corpus(folder, documents, unit, aligned=corpus.aligned)


def _pieces(corpus: Corpus) -> Iterator[tuple[int, Symbols]]:
    """The corpus in order, with each piece's document. No piece spans two passages."""
    passages = [starts for starts, _ in passages_by_split(corpus.layout)]
    for first in range(0, corpus.symbols, CHUNK):
        stop = min(first + CHUNK, corpus.symbols)
        symbols = corpus.read(np.array([first]), np.array([stop]))
        inside = [cuts[slice(*np.searchsorted(cuts, [first, stop]))] for cuts in (corpus.offsets, *passages)]
        for start, end in pairwise(np.unique(np.concatenate([[first, stop], *inside])).tolist()):
            document = int(np.searchsorted(corpus.offsets, start, "right")) - 1
            yield document, symbols[start - first : end - first]


@dataclass
class _Loop:
    block: Symbols
    place: int = 0

    def __call__(self, symbols: Symbols, _: bool) -> Symbols:
        self.place += len(symbols)
        return self.block[np.arange(self.place - len(symbols), self.place) % len(self.block)]


class _Twin:
    """A Markov chain with the sample's counts: it emits what followed a random occurrence of its context."""

    def __init__(self, sample: Sample, order: int, rng: np.random.Generator) -> None:
        # Each segment gets one more place, whose context is the one that its last symbol leaves.
        places = np.arange(len(sample)) + sample.segment()
        before = np.zeros(len(sample) + len(sample.starts), np.int64)
        before[places + 1] = sample.symbols.astype(np.int64) + 1
        context = np.zeros_like(before)
        for _ in range(order):
            shorter = np.where(before > 0, np.roll(context, 1), 0)
            context = np.unique(shorter * (before.max() + 1) + before, return_inverse=True)[1]
        by_context = np.argsort(context[places], kind="stable")
        counts = np.bincount(context[places], minlength=context.max() + 1)
        after = context[places + 1][by_context]
        after[counts[after] == 0] = 0  # a dead end begins afresh, as a document does
        self._symbols, self._rng, self._context = sample.symbols[by_context], rng, 0
        self._tables = [table.data for table in (counts.cumsum() - counts, counts, after)]

    def __call__(self, symbols: Symbols, begins: bool) -> Symbols:
        firsts, counts, after = self._tables
        context = 0 if begins else self._context
        taken = []
        for draw in self._rng.random(len(symbols)).tolist():
            taken.append(occurrence := firsts[context] + int(draw * counts[context]))
            context = after[occurrence]
        self._context = context
        return self._symbols[taken]
