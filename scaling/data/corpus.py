"""A corpus: documents over one alphabet, stored once under a digest of its content."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Integer, UInt64

from scaling.data.tokenizers import MAX_TOKENS, Chunk, Tokenizer, tokenizer_named
from scaling.errors import InputError
from scaling.storage.folder import Folder

FORMAT = 1
MARKER = "corpus.json"
CHUNK = 1 << 20
_MOST_COMPARED = 32 * CHUNK
_MOST_HELD = 8 * CHUNK  # symbols; a corpus of no more is read once, since a study draws many samples of it


@dataclass(frozen=True)
class Document:
    """One book, speech, song or chromosome, in chunks so that it need not fit in memory.

    A chunk is text, raw bytes or labels. `passage` names the part of a work that translations share, like
    `bible/GEN.1`. Its split follows from its `key`: by default, a hash of that name or of its content.
    """

    chunks: Iterable[Chunk]
    passage: str | None = None
    key: int | None = None


class DocumentIndex(NamedTuple):
    """All that decides the splits. `contents` is given where the `keys` are hashes of names."""

    offsets: Integer[np.ndarray, "documents+1"]
    keys: UInt64[np.ndarray, "documents"]
    contents: UInt64[np.ndarray, "documents"] | None = None


@dataclass(frozen=True)
class Corpus:
    """A stored corpus. Symbol i is `alphabet[i]`: a byte value, a character or a label."""

    folder: Folder
    digest: str
    unit: str  # the name of its tokenizer
    alphabet: tuple[int, ...] | tuple[str, ...]
    symbols: int
    documents: int
    empty_documents: int
    aligned: bool  # documents are named passages of a work that has translations
    # How it was read. This is not stored with it.
    reading: dict[str, Any] = field(default_factory=dict, compare=False)

    @classmethod
    def open(cls, folder: Folder) -> "Corpus | None":
        """The corpus in `folder`, or None unless all of it is there."""
        facts = folder.read_json(MARKER)
        if facts is None:
            return None
        if facts.pop("format") != FORMAT:
            raise InputError(f"A newer civ-scaling wrote the corpus in {folder}. Upgrade to open it.")
        return cls(folder, **facts | {"alphabet": tuple(facts["alphabet"])})

    def copy_to(self, folder: Folder) -> None:
        """Write what `folder` lacks or has wrong. A large corpus that is there already is not compared."""
        if self.symbols > _MOST_COMPARED and folder.read(MARKER) == self.folder.read(MARKER):
            return
        self.folder.copy_to(folder, sorted(self.folder.names(), key=MARKER.__eq__))

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return tokenizer_named(self.unit, self.alphabet)

    @cached_property
    def offsets(self) -> Integer[np.ndarray, "documents+1"]:
        """Document i is the symbols from `offsets[i]` up to `offsets[i + 1]`."""
        return self.folder.read_array("offsets")

    @cached_property
    def keys(self) -> UInt64[np.ndarray, "documents"]:
        """A hash of each document's passage name, or of its content where it has none."""
        return self.folder.read_array("keys")

    @cached_property
    def contents(self) -> UInt64[np.ndarray, "documents"]:
        """A hash of each document's content."""
        return self.folder.read_array("contents")

    @cached_property
    def _stored(self) -> Any:
        return self.folder.open_array("symbols", cached=True)

    @cached_property
    def _all_symbols(self) -> np.ndarray:
        with self.folder.explaining(damage=True):
            return self._stored[: self.symbols].read().result()

    @cached_property
    def _ids(self) -> np.ndarray:
        """The index in the alphabet of each stored value."""
        ids = np.arange(MAX_TOKENS, dtype=self._stored.dtype.numpy_dtype)
        ids[list(self.tokenizer.codes())] = np.arange(len(self.alphabet))
        return ids

    @property
    def stored_bytes(self) -> int:
        """Roughly, as stored: in whole chunks."""
        symbols = -(-self.symbols // CHUNK) * CHUNK * np.dtype(self.tokenizer.dtype).itemsize
        return symbols + 24 * max(self.documents, CHUNK // 64)

    @property
    def meanings(self) -> list[Any]:
        """What each symbol is, to match it with another corpus's. An ASCII byte is its character."""
        return self.tokenizer.meanings()

    @property
    def index(self) -> DocumentIndex:
        return DocumentIndex(self.offsets, self.keys, self.contents if self.aligned else None)

    def read(
        self, starts: Integer[np.ndarray, "spans"], stops: Integer[np.ndarray, "spans"]
    ) -> Integer[np.ndarray, "n"]:
        """The symbols of the spans, end to end.

        Of a large corpus, only the chunks that hold them are read.
        """
        if self.symbols <= _MOST_HELD:
            spans = (
                self._all_symbols[start:stop]
                for start, stop in zip(starts.tolist(), stops.tolist(), strict=True)
            )
            return self._ids[np.concatenate([self._all_symbols[:0], *spans])]
        stored, ids = self._stored, self._ids
        ends = np.cumsum(stops - starts)
        symbols = np.empty(int(np.sum(stops - starts)), ids.dtype)
        held, first = symbols[:0], 0
        for span in np.argsort(starts):
            start, stop = int(starts[span]), int(stops[span])
            if start < first or stop > first + len(held):
                first = start
                with self.folder.explaining(damage=True):
                    held = stored[first : min(max(stop, first + CHUNK), self.symbols)].read().result()
            symbols[ends[span] - (stop - start) : ends[span]] = ids[held[start - first : stop - first]]
        return symbols

    def span(self, start: int, stop: int) -> Integer[np.ndarray, "n"]:
        return self.read(np.array([start]), np.array([min(stop, self.symbols)]))

    def decode(self, symbols: Integer[np.ndarray, "n"]) -> str:
        """Symbols as a person reads them: text, or labels with spaces between."""
        return self.tokenizer.decode(np.asarray(symbols, int))
