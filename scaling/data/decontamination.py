"""An alien's pretraining corpus: a sample of it without anything that a local corpus is scored on."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import UInt64

from scaling.data.cache import prepared
from scaling.data.corpus import Corpus, Document, chunk_of
from scaling.data.splits import Sample, split
from scaling.data.writing import write_corpus
from scaling.storage.folder import Folder, fingerprint

_RUNS = (48, 96, 192, 384)  # symbols in a row that count as a shared passage; bytes, for text
_BY_CHANCE = 0.02  # the share of a corpus's held-out runs that its own training split may have too
_MARGIN = 64  # symbols on either side of one that go with it
_PIECE = 4096
_SHORTEST = 8  # a remnant of fewer symbols is not kept


def withheld(alien: Corpus, symbols: int, held_out: Sequence[tuple[Corpus, Sample]]) -> Corpus:
    """Up to `symbols` from the alien's training split, less every run that `held_out` has too.

    The splits already keep out a corpus's own held-out passages, and their translations.
    `reading["withheld"]` counts the symbols that were taken out.
    """

    def write(folder: Folder) -> Corpus:
        sample = split(alien).training_sample(2 * symbols, 0, _PIECE)
        locals_ = {corpus.digest: corpus for corpus, _ in held_out}
        lengths = {digest: _telling_length(local) for digest, local in locals_.items()}
        forbidden = defaultdict(list)
        for local, part in held_out:
            length = lengths[local.digest]
            forbidden[length].append(_runs(local, part, length)[0])
            # A segment too short for a run may be quoted within a longer one, so its halves are looked for.
            hashes, firsts, _ = _runs(local, part, length // 2)
            short = np.diff(part.starts, append=len(part)) < length
            forbidden[length // 2].append(hashes[short[part.segment()[firsts]]])
        shared = []
        for length, runs in forbidden.items():
            hashes, *ends = _runs(alien, sample, length)
            shared.append(np.array(ends)[:, np.isin(hashes, np.concatenate(runs))])
        firsts, lasts = np.hstack(shared)
        segment = sample.segment()
        starts, stops = sample.starts, np.append(sample.starts[1:], len(sample))
        firsts = np.maximum(firsts - _MARGIN, starts[segment[firsts]])
        lasts = np.minimum(lasts + _MARGIN, stops[segment[lasts]] - 1)
        out = sample.within(firsts, lasts)

        def documents() -> Iterator[Document]:
            cuts, left = np.union1d(starts, np.flatnonzero(np.diff(out)) + 1), symbols
            segments = set(zip(starts.tolist(), stops.tolist(), strict=True))
            spans = np.c_[cuts, np.append(cuts[1:], len(sample))][~out[cuts]]
            for start, stop in np.random.default_rng(0).permutation(spans).tolist():
                whole = (start, stop) in segments
                if left > 0 and (whole or stop - start >= _SHORTEST):
                    left -= stop - start
                    yield Document([chunk_of(alien, sample.symbols[start:stop])])

        corpus = write_corpus(folder, documents(), alien.unit)
        return replace(corpus, reading={"withheld": float(out.mean())})

    content = [(corpus.digest, zlib.crc32(sample.symbols.tobytes())) for corpus, sample in held_out]
    return prepared(
        ["withheld", _RUNS, _SHORTEST, alien.digest, symbols, fingerprint(content)],
        lambda folder, _: write(folder),
    )


def _telling_length(local: Corpus) -> int:
    """The shortest run that shows copying. In a song of few patterns, short ones recur by chance."""
    splits = split(local)
    samples = splits.training_sample(500_000, 0, _PIECE), splits.validation_sample(50_000, _PIECE)
    for length in _RUNS[:-1]:
        (seen, _, _), (hashes, _, _) = (_runs(local, sample, length) for sample in samples)
        if np.isin(np.unique(hashes), seen).sum() <= _BY_CHANCE * len(samples[1]):  # boilerplate counts once
            return length
    return _RUNS[-1]


def _runs(
    corpus: Corpus, sample: Sample, length: int
) -> tuple[UInt64[np.ndarray, "runs"], np.ndarray, np.ndarray]:
    """The hash, first symbol and last symbol of every run, and of every segment too short to hold one.

    Hashes follow from what the symbols are, so they agree between alphabets and between units.
    """
    if corpus.unit == "label":
        spellings = [[256 + zlib.crc32(str(label).encode())] for label in corpus.alphabet]
    else:
        spellings = [
            [symbol] if isinstance(symbol, int) else list(symbol.encode()) for symbol in corpus.alphabet
        ]
    lengths, table = np.array(list(map(len, spellings))), np.concatenate(spellings).astype(np.uint64) + 1
    owner = np.repeat(np.arange(len(sample)), lengths[sample.symbols])
    first_of = np.searchsorted(owner, np.arange(len(sample)))
    within = np.arange(len(owner)) - first_of[owner]
    codes = table[(lengths.cumsum() - lengths)[sample.symbols[owner]] + within]
    history = np.arange(len(owner)) - first_of[sample.starts[sample.segment()[owner]]]
    hashes = np.zeros(len(codes), np.uint64)
    for back in range(length):
        hashes = (hashes + np.where(history >= back, np.roll(codes, back), 0)) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    ends = np.flatnonzero((history >= length - 1) | (np.roll(history, -1) == 0))
    return hashes[ends], owner[ends - np.minimum(history[ends], length - 1)], owner[ends]
