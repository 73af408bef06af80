"""Durations, gaps, pitches and other measures as symbols: equally likely bins of the training split."""

import hashlib
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import cast

import numpy as np

from scaling.data.corpus import Document
from scaling.data.holdout.passages import MIN_SYMBOLS
from scaling.data.holdout.rules import training_spans
from scaling.data.quantiser import Levels
from scaling.data.readers.records import ReadJob
from scaling.errors import InputError

JOINER = "+"  # between the parts of a symbol
_DECIMALS = 6  # so that equal durations are equal, wherever they begin


class Measured(list[str]):
    """A row's labels, with the numbers that are yet to be binned. None is one that its times give."""

    def __init__(
        self, labels: list[str], values: list[float | None], start: float, end: float, recording: str
    ) -> None:
        super().__init__(labels)
        self.values, self.start, self.end, self.recording = values, start, end, recording


def binned(documents: Iterable[Document], job: ReadJob) -> Iterator[Document]:
    """Documents of `Measured` rows as documents of labels. Other rows are labels that will be dropped."""
    counts, held = job.options.bin_counts, []
    for document in documents:
        chunks = list(document.chunks)
        rows = [chunk for chunk in chunks if isinstance(chunk, Measured)]
        values = np.array(list(_values(rows, list(counts))), float).reshape(len(rows), len(counts))
        content = hashlib.sha256(repr((rows, values.tolist())).encode()).digest()
        dropped = [chunk for chunk in chunks if not isinstance(chunk, Measured)]
        keyed = replace(document, chunks=dropped, passage=None, key=int.from_bytes(content[:8]))
        held.append((keyed, rows, values))
    lengths = [len(rows) for _, rows, _ in held]
    training = np.concatenate([values for _, _, values in held])
    if sum(lengths) >= MIN_SYMBOLS:  # a smaller corpus is never split
        spans = training_spans([document for document, _, _ in held], lengths, job.options)
        training = np.concatenate([training[start:stop] for start, stop in zip(*spans, strict=True)])
    codes = {
        name: _fit(name, column, counts[name])
        for name, column in zip(counts, training.T, strict=True)
        if len(column)
    }
    job.facts["bins"] = {
        name: [edge for edge in dict.fromkeys(code.edges[0].tolist()) if edge < np.finfo(np.float32).max]
        for name, code in codes.items()
    }
    for document, rows, values in held:
        parts = [
            _labels(name, code, column) for (name, code), column in zip(codes.items(), values.T, strict=False)
        ]
        symbols = [JOINER.join([*row, *bins]) for row, *bins in zip(rows, *parts, strict=True)]
        if unwanted := {*symbols} & {*job.options.drop}:
            raise InputError(
                f"{unwanted.pop()!r} has a bin, so it cannot be dropped. Choose rows with `where`."
            )
        yield replace(document, chunks=[*document.chunks, symbols])


def _values(rows: list[Measured], names: list[str]) -> Iterator[list[float]]:
    """A gap is the silence before a row, and an interval the time since the last one began."""
    for before, row in zip([None, *rows], rows, strict=False):
        start, end = (
            (before.start, before.end)
            if before is not None and before.recording == row.recording
            else (math.nan,) * 2
        )
        timed = {"duration": row.end - row.start, "gap": row.start - end, "interval": row.start - start}
        yield [
            round(timed[name], _DECIMALS) if value is None else value
            for name, value in zip(names, row.values, strict=True)
        ]


def _fit(name: str, values: np.ndarray, count: int) -> Levels:
    if not len(known := values[np.isfinite(values)]):
        raise InputError(f"The training split has no {name} to fit bins to. Check `bins`.")
    return Levels.fit(known[:, None], count)


def _labels(name: str, code: Levels, values: np.ndarray) -> list[str]:
    bins = np.where(np.isfinite(values), code(values[:, None]), -1)
    return [f"{name}:{'none' if number < 0 else number}" for number in cast(list[int], bins.tolist())]
