"""Praat's TextGrids, in the long, the short and the chronological text format."""

import re
from collections.abc import Iterator
from itertools import islice

from scaling.data.corpus import Document
from scaling.data.readers import text
from scaling.data.readers.annotations.tiers import HEADER, Tier, tiered
from scaling.data.readers.files import File
from scaling.data.readers.records import ReadJob
from scaling.data.readers.tables.documents import reader
from scaling.data.readers.tables.rows import RowSource
from scaling.errors import InputError

# Praat reads only the free-standing numbers and strings of a TextGrid. All else is there for people.
_VALUE = re.compile(r'"((?:[^"]|"")*)"|(?<!\S)([-+]?\.?\d\S*)|![^\n]*')


def read_textgrid(job: ReadJob) -> Iterator[Document]:
    """A `column` that is none of its table's names the tier."""
    options = job.options
    if not options.tier and not {*options.column} <= {*HEADER, *options.bin_counts}:
        job = job.with_options(tier=options.column, column=())
    return reader(_textgrid)(job)


def _textgrid(file: File, job: ReadJob) -> RowSource:
    if text.head(file, None).startswith("ooBinaryFile"):
        raise InputError(f"{file} is a binary TextGrid. Save it from Praat as a text file.")
    found = _VALUE.finditer(text.whole(file, job.options.encoding))
    values = (match[match.lastindex].replace('""', '"') for match in found if match.lastindex)
    try:
        tiers = _chronological(values) if "chronological" in next(values, "") else _by_tier(values)
    except (ValueError, LookupError) as error:
        raise InputError(f"{file} is not a whole TextGrid. Save it from Praat as a text file.") from error
    return tiered(tiers, "labels", file, job)


def _by_tier(values: Iterator[str]) -> list[Tier]:
    kind, _, _, count = islice(values, 4)
    tiers = []
    for _ in range(int(count) if kind == "TextGrid" else 0):
        kind, name, _, _, entries = islice(values, 5)
        tiers.append(Tier(name, "", [_entry(kind, values) for _ in range(int(entries))]))
    return tiers


def _chronological(values: Iterator[str]) -> list[Tier]:
    _, _, count = islice(values, 3)
    tiers = {}
    for number in range(1, int(count) + 1):
        kind, name, _, _ = islice(values, 4)
        tiers[str(number)] = kind, Tier(name, "", [])
    for kind, tier in map(tiers.__getitem__, values):
        tier.entries.append(_entry(kind, values))
    return [tier for _, tier in tiers.values()]


def _entry(kind: str, values: Iterator[str]) -> tuple[float, float, str]:
    if kind == "IntervalTier":
        start, end, label = islice(values, 3)
        return float(start), float(end), label
    time, label = islice(values, 2)
    return float(time), float(time), label
