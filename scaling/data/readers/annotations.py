"""Labels in time: Raven's selection tables, Audacity's label tracks and Praat's TextGrids."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from scaling.data.corpus import Document
from scaling.data.readers import columns, rows, text
from scaling.data.readers.files import File
from scaling.data.readers.records import Item, ReadJob, each_file, in_time, labelled, seconds
from scaling.errors import InputError

# Praat reads only the free-standing numbers and strings of a TextGrid. All else is there for people.
_PRAAT = re.compile(r'"((?:[^"]|"")*)"|(?<!\S)([-+]?\.?\d\S*)|![^\n]*')
_Tier = tuple[str, list[tuple[float, float, str]]]  # its name, and each entry's start, end and label


@each_file
def read_raven(file: File, job: ReadJob) -> Iterator[Document]:
    """A selection counts once, though it has a row for each view. Each sound file is a document."""
    sheet = rows.delimited(file, job, columns.USUAL)
    selection = columns.column_index(sheet.header, "Selection")
    view = columns.column_index(sheet.header, "View")
    seen: dict[Any, Any] = {}

    def once(indices: Sequence[int]) -> rows.NumberedRows:
        if selection is None or view is None:
            yield from sheet.rows(indices)
            return
        for number, (name, shown_in, *cells) in sheet.rows([selection, view, *indices]):
            if seen.setdefault((name, *cells), shown_in) == shown_in:
                yield number, cells

    try:
        column = columns.content_column(file, sheet.header, job, texts=())
    except InputError:
        if next(sheet.rows([]), None):
            raise
        return iter([Document([])])  # a table with no selections often lacks the label's column too
    job = columns.settled(job, sheet.header, column)
    found = columns.annotated(file, job, sheet._replace(rows=once), column)
    return in_time((row._replace(content=labelled(str(row.content), job)) for row in found), file, job)


@each_file
def read_audacity(file: File, job: ReadJob) -> Iterator[Document]:
    def records() -> Iterator[Item]:
        for number, line in enumerate(text.lines(file, job.options.encoding), 1):
            if line.strip() and not line.startswith("\\"):  # those hold a label's frequencies
                start, end, label, *_ = *line.split("\t", 2), "", ""
                begins, ends = (seconds(time.strip(), f"{file}, line {number}") for time in (start, end))
                yield Item(labelled(label, job), None, begins, ends)

    return in_time(records(), file, job)


@each_file
def read_textgrid(file: File, job: ReadJob) -> Iterator[Document]:
    """Empty intervals are gaps."""
    found = _PRAAT.finditer(text.whole(file, job.options.encoding))
    values = (match[match.lastindex].replace('""', '"') for match in found if match.lastindex)
    try:
        _, kind, _, _, count = islice(values, 5)
        tiers = [_read_tier(values) for _ in range(int(count))] if kind == "TextGrid" else []
    except ValueError as error:
        raise InputError(f"{file} is not a whole TextGrid. Save it from Praat as a text file.") from error
    entries = [entry for entry in _tier(tiers, file, job) if entry[-1]]
    return in_time((Item(labelled(e[-1], job), None, *e[:2]) for e in entries), file, job)


def _read_tier(values: Iterator[str]) -> _Tier:
    kind, name, _, _, count = islice(values, 5)
    entries = []
    for _ in range(int(count)):
        if kind == "IntervalTier":
            start, end, label = islice(values, 3)
        else:
            start, label = islice(values, 2)
            end = start
        entries.append((float(start), float(end), label.strip()))
    return name, entries


def _tier(tiers: list[_Tier], file: File, job: ReadJob) -> list[Any]:
    wanted = job.options.tier or job.options.column
    if wanted is None:
        chosen = [entries for _, entries in tiers if any(entry[-1] for entry in entries)]
    else:
        chosen = [entries for name, entries in tiers if name.casefold() == wanted.casefold()]
        chosen = chosen or [entries for number, (_, entries) in enumerate(tiers, 1) if str(number) == wanted]
    if len(chosen) > 1 or (wanted and not chosen):
        has = f"no tier {wanted!r}" if not chosen else "several tiers"
        names = ", ".join(f"{number} {name!r}" for number, (name, _) in enumerate(tiers, 1))
        raise InputError(f"{file} has {has}. Choose with the `tier` option, by number or name: {names}.")
    return chosen[0] if chosen else []
