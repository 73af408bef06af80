"""Documents into a stored corpus, in memory that does not grow with it."""

import hashlib
from collections import deque
from collections.abc import Collection, Iterable
from contextlib import ExitStack
from typing import Any, Self

import numpy as np

from scaling.data.corpus import CHUNK, FORMAT, MARKER, Corpus, Document
from scaling.data.tokenizers import tokenizer_named
from scaling.errors import InputError
from scaling.storage.folder import Folder, fingerprint

MAX_DOCUMENTS = 100_000_000
_WRITES_UNDER_WAY = 4  # so that reading goes on while the disk catches up


class EmptyCorpusError(InputError):
    """Its text ends a sentence that begins with the source's name."""


def write_corpus(
    folder: Folder,
    documents: Iterable[Document],
    unit: str | None = None,
    drop: Collection[str] = (),
    aligned: bool | None = None,
) -> Corpus:
    """Store `documents` in an empty folder. Empty documents are counted and left out.

    Without a `unit`, text gives bytes and labels stay labels. `reading["dropped"]` counts each of `drop`.
    """
    tokenizer, symbols = tokenizer_named(unit or "byte", drop=drop), None
    digest, empty, named, end = hashlib.sha256(), 0, True, 0
    with folder.explaining(), ExitStack() as columns:

        def column(name: str, dtype: str) -> _Column:
            return columns.enter_context(_Column(folder, name, dtype))

        offsets, keys, contents = column("offsets", "<i8"), column("keys", "<u8"), column("contents", "<u8")
        offsets.append(bytes(8))
        for document in documents:
            content, last = hashlib.sha256(), b""
            for chunk in document.chunks:
                if not unit and len(chunk):
                    unit = "byte" if isinstance(chunk, str | bytes) else "label"
                    tokenizer = tokenizer_named(unit, drop=drop)
                if len(chunk) and (codes := tokenizer.store(chunk)):
                    if symbols is None:
                        symbols = column("symbols", tokenizer.dtype)
                    content.update(last := codes)
                    symbols.append(codes)
            if symbols is None or len(symbols) == end:
                empty += 1
                continue
            end, hashed = len(symbols), content.digest()
            # A copy often differs by its last line break.
            if not last.endswith(tokenizer.final_newline):
                content.update(tokenizer.final_newline)
            same = content.digest()
            key = same if document.passage is None else hashlib.sha256(document.passage.encode()).digest()
            key = key if document.key is None else document.key.to_bytes(8)
            named &= document.passage is not None
            digest.update(hashed + key)
            offsets.append(end.to_bytes(8, "little"))
            keys.append(key[7::-1])
            contents.append(same[7::-1])
            if len(keys) > MAX_DOCUMENTS:
                raise InputError(
                    f"The corpus has over {MAX_DOCUMENTS:,} documents. Make larger ones, with `group`."
                )
    if symbols is None:
        dropped = any(tokenizer.dropped.values())
        raise EmptyCorpusError("is empty once those labels are dropped" if dropped else "is empty")
    facts: dict[str, Any] = {
        "digest": fingerprint([digest.hexdigest(), unit, tokenizer.alphabet]),
        "unit": unit,
        "alphabet": tokenizer.alphabet,
        "symbols": end,
        "documents": len(keys),
        "empty_documents": empty,
        "aligned": named if aligned is None else aligned,
    }
    folder.write_json(MARKER, {"format": FORMAT, **facts})
    corpus = Corpus(folder, **facts, reading={"dropped": dict(tokenizer.dropped)})
    corpus.seal()
    return corpus


class _Column:
    """An array that is appended to in whole chunks, so that no chunk is written twice."""

    def __init__(self, folder: Folder, name: str, dtype: str) -> None:
        self._writes = deque[Any]()
        self._dtype, self._pending, self._written = np.dtype(dtype), bytearray(), 0
        self._chunk = CHUNK if self._dtype.itemsize <= 2 else CHUNK // 64
        self._array = folder.create_array(name, self._dtype, (1 << 50,), self._chunk)

    def __len__(self) -> int:
        return self._written + len(self._pending) // self._dtype.itemsize

    def append(self, content: bytes) -> None:
        self._pending += content
        if len(self._pending) >= self._chunk * self._dtype.itemsize:
            self._write_up_to(len(self) // self._chunk * self._chunk)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """After an error too, since a write that is still under way could bring a removed folder back."""
        self._write_up_to(len(self))
        for write in self._writes:
            write.result()
        self._array.resize(exclusive_max=[len(self)], resize_metadata_only=True).result()

    def _write_up_to(self, stop: int) -> None:
        ready = bytes(self._pending[: (size := (stop - self._written) * self._dtype.itemsize)])
        self._writes.append(self._array[self._written : stop].write(np.frombuffer(ready, self._dtype)))
        while len(self._writes) > _WRITES_UNDER_WAY:
            self._writes.popleft().result()
        del self._pending[:size]
        self._written = stop
