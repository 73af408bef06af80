"""Corpora in one column of a table: of text, or of labels."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from scaling.data.corpus import Document
from scaling.data.readers import rows, text
from scaling.data.readers.files import File
from scaling.data.readers.plain import split_labels
from scaling.data.readers.records import (
    Item,
    Reader,
    ReadJob,
    as_line,
    in_sequence,
    in_time,
    labelled,
    seconds,
)
from scaling.data.readers.rows import RowSource
from scaling.errors import InputError
from scaling.parsing.header import cell_text, name_key, shown

_LINES = ("paragraphs", "lines", "sentences", "verses")
TEXTS = ("text", "content", "body", "sentence", "utterance", "transcript", "transcription", *_LINES)
LABELS = ("label", "labels", "annotation", "syllable", "calltype", "codatype", "tokens", "symbol")
_WEAK_LABELS = ("species", "unit", "call", "callname", "song", "type", "tag")  # these may name something else
_SEQUENCES = ("labels", "tokens")
_RECORDINGS = (
    "file",
    "filename",
    "recording",
    "soundfile",
    "soundfiles",
    "notatedpath",
    "beginpath",
    "beginfile",
)


def _times(*names: str) -> list[str]:
    units = ("", "s", "sec", "seconds", "ms", "(s)", "(sec)", "(ms)")
    return [name + time + unit for name in names for time in ("time", "") for unit in units if name or time]


_STARTS = [*_times("begin", "start", "onset", ""), "timestamp", "t1", "xmin", "tmin"]
_ENDS = [*_times("end", "stop", "offset"), "t2", "xmax", "tmax"]
_FIELDS = re.compile(r"([1-9]\d{0,3})(-)?")


def column_index(header: list[str], name: str | None, usual: Sequence[str] = ()) -> int | None:
    """Where the column `name` is or, if none is given, the first of the `usual` ones."""
    if name in header:
        return header.index(name)
    keys = list(map(name_key, header))
    return next((keys.index(key) for key in ([name_key(name)] if name else usual) if key in keys), None)


def required(file: File, header: list[str], name: str | None, option: str, usual: Sequence[str] = ()) -> int:
    if (index := column_index(header, name, usual)) is not None:
        return index
    lacks = f"no column {name!r}" if name else f"no {option} with a usual name"
    columns = ", ".join(repr(shown(column)) for column in header[:40])
    raise InputError(f"{file} has {lacks}. Choose with the `{option}` option, from: {columns}.")


def content_column(file: File, header: list[str], job: ReadJob, texts: Sequence[str] = TEXTS) -> int:
    if job.options.column is None:
        for usual in (() if job.options.unit == "label" else texts, LABELS, texts, _WEAK_LABELS):
            if len(found := [index for index, name in enumerate(header) if name_key(name) in usual]) == 1:
                return found[0]
            if found:
                names = " or ".join(repr(header[index]) for index in found)
                raise InputError(f"The content of {file} could be {names}. Choose with the `column` option.")
        if len(header) == 1:
            raise InputError(
                f"Is {shown(header[0])!r} the header of {file}? If so, set `column` to it; if not, to 1."
            )
    return required(file, header, job.options.column, "column")


USUAL = {*TEXTS, *LABELS, *_WEAK_LABELS, *_STARTS, *_ENDS}


def reader(open_sheet: Callable[[File, ReadJob, Collection[str]], RowSource]) -> Reader:
    def read(whole_job: ReadJob) -> Iterator[Document]:
        is_text = None  # the first file with rows decides, so that all agree
        for file in whole_job.files:
            if open_sheet is rows.delimited and _FIELDS.fullmatch(whole_job.options.column or ""):
                yield from _without_header(file, whole_job)
                continue
            if not (sheet := open_sheet(file, whole_job, USUAL)).header:
                yield Document([])
                continue
            column = content_column(file, sheet.header, whole_job)
            name = sheet.header[column]
            job = settled(whole_job, sheet.header, column)
            found = annotated(file, job, sheet, column)
            first = list(islice(found, 200))
            cells = [row.content for row in first]
            if (
                name_key(name) in _SEQUENCES
                and job.options.separator is None
                and any(" " in c for c in cells if isinstance(c, str))
            ):
                job = job.with_options(separator=" ")
            if is_text is None and first:
                is_text = _holds_text(name, cells, job)
            records = (
                row._replace(content=_content(row.content, bool(is_text), file, job))
                for row in chain(first, found)
            )
            sequences = (
                is_text or job.options.separator is not None or any(isinstance(c, list) for c in cells)
            )
            timed = any(not math.isnan(row.start) for row in first)
            if job.by_column or (not sequences and (timed or job.options.hold_out_column)):
                yield from in_time(records, file, job, recordings=not job.options.group)
            else:
                yield from in_sequence(records, file, job, "record" if sequences else "file")

    return read


def settled(job: ReadJob, header: list[str], column: int) -> ReadJob:
    """The job for a table with this header. Labels are grouped by a column that names their recording."""
    group, recording = job.options.group, column_index(header, None, _RECORDINGS)
    if not group and recording is not None and column_index(header, None, _STARTS) is not None:
        group = (header[recording],)
    by_column = bool(group) and (not job.grouping or column_index(header, group[0]) is not None)
    job.facts["columns"] = {"content": header[column]} | ({"group": ", ".join(group)} if by_column else {})
    return replace(job.with_options(group=group), by_column=by_column)


def annotated(file: File, job: ReadJob, sheet: RowSource, column: int) -> Iterator[Item]:
    """Each row's cell in `column` as it stands, with the row's document and times."""
    options, header = job.options, sheet.header
    groups = [required(file, header, name, "group") for name in options.group if job.by_column]
    start: int | None = None
    if options.time or options.gap:
        start = required(file, header, options.time, "time", _STARTS)
    elif name_key(header[column]) not in TEXTS:
        start = column_index(header, None, _STARTS)
    end = column_index(header, None, _ENDS)
    times = [] if start is None else [start, start if end is None else end]
    scale = 1e-3 if times and name_key(header[times[0]]).rstrip(")").endswith("ms") else 1
    if times:
        job.facts["columns"]["time"] = header[times[0]]
    held = [required(file, header, options.hold_out_column, "hold_out")] if options.hold_out_column else []
    for number, (content, *cells) in sheet.rows([column, *held, *groups, *times]):
        held_out_by = cell_text(cells.pop(0)) if held else None
        key = "/".join(map(cell_text, cells[: len(groups)])) if groups else None
        if not times:
            yield Item(content, key, held_out_by=held_out_by)
        elif cell_text(content):
            given = zip([cells[-2], cells[-1] if cell_text(cells[-1]) else cells[-2]], times, strict=True)
            where = f"{file}, row {number}, column "
            begins, ends = (scale * seconds(cell, where + repr(header[index])) for cell, index in given)
            yield Item(content, key, begins, ends, held_out_by)
        else:
            labelled("", job)  # to count the row among those without a label


def _holds_text(column: str, cells: list[Any], job: ReadJob) -> bool:
    """By the unit, or else the column's name, or else its cells: text is long, or seldom repeats."""
    if job.options.separator is not None:
        return False
    if any(isinstance(cell, list) for cell in cells):
        return name_key(column) in TEXTS
    if name_key(column) in TEXTS or job.options.unit:
        return name_key(column) in TEXTS or job.options.unit != "label"
    texts = list(filter(None, map(cell_text, cells))) or [""]
    length = sum(len(cell.encode(errors="replace")) for cell in texts) / len(texts)
    varied = len(set(texts)) > max(0.7 * len(texts), 10)
    return name_key(column) not in (*LABELS, *_WEAK_LABELS) and length > (12 if varied else 50)


def _content(cell: Any, is_text: bool, file: File, job: ReadJob) -> str | list[str]:
    if isinstance(cell, float) and math.isnan(cell):
        cell = None
    cells: Iterable[Any] = cell if isinstance(cell, list) else [cell]
    if any(isinstance(part, list | dict | bytes) for part in cells):
        raise InputError(
            f"{file} holds {shown(cell)}, which is neither text nor labels. Choose another `column`."
        )
    if is_text:
        return "".join(as_line(text.clean(str(part))) for part in cells if part is not None)
    if job.options.separator is not None:
        return [label for part in cells for label in split_labels(cell_text(part), job.options.separator)]
    return [label for part in cells for label in labelled(cell_text(part), job)]


def _without_header(file: File, job: ReadJob) -> Iterator[Document]:
    """`column` is the number of a field, or like `5-` for all from the fifth on."""
    options, names = job.options, () if job.grouping else job.options.group
    if options.time or options.gap or not all(_FIELDS.fullmatch(name) and name.isdigit() for name in names):
        raise InputError(
            "With `column` as a number the file has no header, so `group` is a number and there is no `time`."
        )
    first, onward = int((options.column or "").rstrip("-")), (options.column or "").endswith("-")
    is_text = options.unit not in (None, "label") and not onward

    def records() -> Iterator[Item]:
        for number, cells in rows.open_delimited(file, job).without_header():
            if len(cells) < max([first - onward, *map(int, names)]):
                raise InputError(
                    f"{file}, row {number} has only {len(cells)} cells. Check `column` and `group`."
                )
            content = list(filter(str.strip, cells[first - 1 :])) if onward else cells[first - 1]
            key = "/".join(cell_text(cells[int(name) - 1]) for name in names) or None
            yield Item(_content(content, is_text, file, job), key)

    if names:
        return in_time(records(), file, job)
    return in_sequence(records(), file, job, "record" if onward or is_text else "file")
