"""A corpus: documents over one alphabet, stored once under a digest of its content."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from jaxtyping import Int, UInt64

from scaling.errors import InputError
from scaling.storage import Folder, fingerprint

Unit = Literal["byte", "label"]

FORMAT = 1
MAX_LABELS = 1 << 16
_MARKER = "corpus.json"
_CHUNK = 1 << 20


@dataclass(frozen=True)
class Document:
    """One book, speech, song or chromosome, in chunks so that it need not fit in memory.

    A chunk is UTF-8 `bytes` or a sequence of labels. `passage` names the place in a work that
    translations share, like `bible/GEN.1`.
    """

    chunks: Iterable[bytes | Sequence[str]]
    passage: str | None = None


@dataclass(frozen=True)
class Corpus:
    """A stored corpus. Symbol i is `alphabet[i]`: a byte value for text, otherwise a label."""

    folder: Folder
    digest: str
    unit: Unit
    alphabet: tuple[int, ...] | tuple[str, ...]
    symbols: int
    documents: int
    empty_documents: int
    aligned: bool  # documents are named passages of a work that has translations

    @classmethod
    def open(cls, folder: Folder) -> "Corpus | None":
        """The corpus in `folder`, or None unless all of it is there."""
        facts = folder.read_json(_MARKER)
        if facts is None:
            return None
        if facts.pop("format") != FORMAT:
            raise InputError(f"A newer civ-scaling wrote the corpus in {folder.path}. Upgrade to open it.")
        return cls(folder, **facts | {"alphabet": tuple(facts["alphabet"])})

    def copy_to(self, folder: Folder) -> "Corpus":
        for name in sorted(self.folder.names(), key=_MARKER.__eq__):
            folder.write(name, self.folder.read(name) or b"")
        return Corpus.open(folder) or self

    @cached_property
    def offsets(self) -> Int[np.ndarray, "documents+1"]:
        """Document i is the symbols from `offsets[i]` up to `offsets[i + 1]`."""
        return self.folder.read_array("offsets")

    @cached_property
    def keys(self) -> UInt64[np.ndarray, "documents"]:
        """A hash of each document's passage name, or of its content where it has none."""
        return self.folder.read_array("keys")

    def read(self, starts: Int[np.ndarray, "spans"], stops: Int[np.ndarray, "spans"]) -> Int[np.ndarray, "n"]:
        """The symbols of the spans, end to end. Only the chunks that hold them are read."""
        stored = self.folder.open_array("symbols")
        ids = np.arange(MAX_LABELS, dtype=stored.dtype.numpy_dtype)
        if self.unit == "byte":
            ids[np.array(self.alphabet)] = np.arange(len(self.alphabet))
        ends = np.cumsum(stops - starts)
        symbols = np.empty(int(np.sum(stops - starts)), ids.dtype)
        held, first = symbols[:0], 0
        for span in np.argsort(starts):
            start, stop = int(starts[span]), int(stops[span])
            if start < first or stop > first + len(held):
                first = start
                held = stored[first : min(max(stop, first + _CHUNK), self.symbols)].read().result()
            symbols[ends[span] - (stop - start) : ends[span]] = ids[held[start - first : stop - first]]
        return symbols

    def decode(self, symbols: Int[np.ndarray, "n"]) -> str:
        """Symbols as a person reads them: text, or labels with spaces between."""
        values = np.asarray(self.alphabet)[symbols]
        if self.unit == "byte":
            return values.astype(np.uint8).tobytes().decode(errors="ignore")
        return " ".join(values)


def write_corpus(folder: Folder, documents: Iterable[Document], unit: Unit) -> Corpus:
    """Store `documents` in an empty folder, a chunk at a time. Empty documents are counted and left out."""
    writer = _SymbolWriter(folder, np.dtype(np.uint8 if unit == "byte" else np.uint16))
    labels: dict[str, int] = {}
    offsets, keys, empty, aligned = [0], [], 0, True
    digest = hashlib.sha256()
    for document in documents:
        content = hashlib.sha256()
        for chunk in document.chunks:
            codes = np.frombuffer(chunk, np.uint8) if isinstance(chunk, bytes) else _number(chunk, labels)
            content.update(codes.tobytes())
            writer.append(codes)
        if writer.length == offsets[-1]:
            empty += 1
            continue
        key = content if document.passage is None else hashlib.sha256(document.passage.encode())
        aligned &= document.passage is not None
        digest.update(content.digest() + key.digest())
        offsets.append(writer.length)
        keys.append(int.from_bytes(key.digest()[:8]))
    writer.close()
    folder.write_arrays({"offsets": np.array(offsets, np.int64), "keys": np.array(keys, np.uint64)})
    alphabet = np.flatnonzero(writer.seen).tolist() if unit == "byte" else list(labels)
    facts = {
        "digest": fingerprint([digest.hexdigest(), unit, alphabet]),
        "unit": unit,
        "alphabet": tuple(alphabet),
        "symbols": writer.length,
        "documents": len(keys),
        "empty_documents": empty,
        "aligned": aligned,
    }
    folder.write_json(_MARKER, {"format": FORMAT, **facts})
    return Corpus(folder, **facts)  # type: ignore[arg-type]


def _number(chunk: Sequence[str], labels: dict[str, int]) -> Int[np.ndarray, "n"]:
    """Number labels in the order of their first appearance."""
    codes = [labels.setdefault(label, len(labels)) for label in chunk]
    if len(labels) > MAX_LABELS:
        raise InputError(f"The corpus has more than {MAX_LABELS:,} different labels. Merge the rare ones.")
    return np.array(codes, "<u2")


class _SymbolWriter:
    """Appends to the symbol array in whole chunks, so that no chunk is written twice."""

    def __init__(self, folder: Folder, dtype: np.dtype) -> None:
        self.length = 0
        self.seen = np.zeros(MAX_LABELS, bool)
        self._array = folder.create_array("symbols", dtype, (1 << 50,), _CHUNK).result()
        self._pending = [np.empty(0, dtype)]
        self._written = 0

    def append(self, codes: Int[np.ndarray, "n"]) -> None:
        self.seen[codes] = True
        self.length += len(codes)
        self._pending.append(codes)
        if self.length - self._written >= _CHUNK:
            self._write_up_to(self.length // _CHUNK * _CHUNK)

    def close(self) -> None:
        self._write_up_to(self.length)
        self._array.resize(exclusive_max=[self.length], resize_metadata_only=True).result()

    def _write_up_to(self, stop: int) -> None:
        ready, rest = np.split(np.concatenate(self._pending), [stop - self._written])
        self._array[self._written : stop].write(ready).result()
        self._pending, self._written = [rest], stop
