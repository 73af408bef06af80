"""Documents into a stored corpus, in memory that does not grow with it."""

import hashlib
from collections import Counter, deque
from collections.abc import Collection, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from jaxtyping import Int

from scaling.data.corpus import CHUNK, FORMAT, MARKER, MAX_LABELS, Coded, Corpus, Document
from scaling.errors import InputError
from scaling.parsing.corpus_options import Unit
from scaling.storage.folder import Folder, fingerprint

MAX_DOCUMENTS = 100_000_000
_WRITES_UNDER_WAY = 4  # so that reading goes on while the disk catches up


class EmptyCorpusError(InputError):
    """Its text ends a sentence that begins with the source's name."""


def write_corpus(
    folder: Folder,
    documents: Iterable[Document],
    unit: Unit | None = None,
    drop: Collection[str] = (),
    aligned: bool | None = None,
) -> Corpus:
    """Store `documents` in an empty folder. Empty documents are counted and left out.

    Without a `unit`, text gives bytes and labels stay labels. `reading["dropped"]` counts each of `drop`.
    """
    coder, symbols = _Coder(unit, Counter(dict.fromkeys(drop, 0))), None
    digest, empty, named, end = hashlib.sha256(), 0, True, 0
    with folder.explaining(), ExitStack() as columns:

        def column(name: str, dtype: str) -> _Column:
            return columns.enter_context(_Column(folder, name, dtype))

        offsets, keys, contents = column("offsets", "<i8"), column("keys", "<u8"), column("contents", "<u8")
        offsets.append(bytes(8))
        for document in documents:
            content, last = hashlib.sha256(), b""
            for chunk in document.chunks:
                if codes := coder(chunk):
                    if symbols is None:
                        symbols = column("symbols", "u1" if coder.unit == "byte" else "<u2")
                    content.update(last := codes)
                    symbols.append(codes)
            if symbols is None or len(symbols) == end:
                empty += 1
                continue
            end, hashed = len(symbols), content.digest()
            # A copy often differs by its last line break.
            if coder.unit == "byte" and not last.endswith(b"\n"):
                content.update(b"\n")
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
        raise EmptyCorpusError(f"is empty{' once those labels are dropped' * any(coder.dropped.values())}")
    alphabet = sorted(symbols.bytes_seen) if coder.unit == "byte" else list(coder.labels)
    facts: dict[str, Any] = {
        "digest": fingerprint([digest.hexdigest(), coder.unit, alphabet]),
        "unit": coder.unit,
        "alphabet": tuple(alphabet),
        "symbols": end,
        "documents": len(keys),
        "empty_documents": empty,
        "aligned": named if aligned is None else aligned,
    }
    folder.write_json(MARKER, {"format": FORMAT, **facts})
    return Corpus(folder, **facts, reading={"dropped": dict(coder.dropped)})


@dataclass
class _Coder:
    """Chunks as stored codes. Characters and labels are numbered in the order of their first appearance."""

    unit: Unit | None
    dropped: Counter[str]
    labels: dict[str, int] = field(default_factory=dict)

    def __call__(self, chunk: str | bytes | list[str] | Coded) -> bytes:
        if not len(chunk):
            return b""
        self.unit = self.unit or ("byte" if isinstance(chunk, str | bytes) else "label")
        if isinstance(chunk, bytes):
            if self.unit != "byte" or self.dropped:
                raise InputError("Raw bytes have no characters or labels. Leave out `unit` and `drop`.")
            return chunk
        if isinstance(chunk, Coded) and (self.unit == "label" or len(max(chunk.labels, key=len)) == 1):
            return self._coded(chunk) if self.unit != "byte" else self._text("".join(_spelt(chunk)))
        if self.unit == "label" and not isinstance(chunk, Coded):
            return self._numbers(self._kept(chunk.split() if isinstance(chunk, str) else chunk)).tobytes()
        if isinstance(chunk, str):
            return self._text(chunk)
        labels = self._kept(_spelt(chunk) if isinstance(chunk, Coded) else chunk)
        return self._text(" ".join([*labels, ""]), drop=False)

    def _text(self, text: str, drop: bool = True) -> bytes:
        for label in self.dropped if drop else ():
            if len(label) != 1:
                raise InputError(
                    f"In text, `drop` takes single characters, not {label!r}. Use `remove`, or labels."
                )
            self.dropped[label] += text.count(label)
            text = text.replace(label, "")
        try:
            if self.unit == "byte":
                return text.encode()
            points = np.frombuffer(text.encode("utf-32-le"), "<u4")
        except UnicodeEncodeError as error:
            raise InputError(
                f"The text holds half a character, near {text[error.start :][:20]!r}. Mend it."
            ) from error
        if len(points) < 256:
            return self._numbers(list(text)).tobytes()
        return self._coded(Coded(_Characters(), points))  # type: ignore[arg-type]

    def _coded(self, chunk: Coded) -> bytes:
        places = chunk.places
        if not len(places):
            return b""
        first = np.full(int(places.max()) + 1, len(places))
        first[places[::-1]] = np.arange(len(places))[::-1]
        used = places[np.sort(first[first < len(places)])].tolist()
        for place in [place for place in used if chunk.labels[place] in self.dropped]:
            self.dropped[chunk.labels[place]] += int(np.sum(places == place))
            places = places[places != place]
            used.remove(place)
        codes = np.zeros(len(first), "<u2")
        codes[used] = self._numbers([chunk.labels[place] for place in used])
        return codes[places].tobytes()

    def _kept(self, labels: list[str]) -> list[str]:
        if self.dropped:
            self.dropped.update(label for label in labels if label in self.dropped)
            return [label for label in labels if label not in self.dropped]
        return labels

    def _numbers(self, labels: list[str]) -> Int[np.ndarray, "n"]:
        codes = [self.labels.setdefault(label, len(self.labels)) for label in labels]
        if len(self.labels) > MAX_LABELS:
            raise InputError(
                f"The corpus has more than {MAX_LABELS:,} different labels. Merge some, or use bytes."
            )
        return np.array(codes, "<u2")


class _Characters:
    """Every character, as labels whose places are their code points."""

    __getitem__ = staticmethod(chr)


def _spelt(chunk: Coded) -> list[str]:
    return [chunk.labels[place] for place in chunk.places.tolist()]


class _Column:
    """An array that is appended to in whole chunks, so that no chunk is written twice."""

    def __init__(self, folder: Folder, name: str, dtype: str) -> None:
        self.bytes_seen, self._writes = b"", deque[Any]()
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
        if self._dtype.itemsize == 1:
            self.bytes_seen += bytes(set(ready.translate(None, self.bytes_seen)))
        self._writes.append(self._array[self._written : stop].write(np.frombuffer(ready, self._dtype)))
        while len(self._writes) > _WRITES_UNDER_WAY:
            self._writes.popleft().result()
        del self._pending[:size]
        self._written = stop
