"""Delimited text, JSON Lines and Parquet, as a header and a stream of rows."""

import csv
import io
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from statistics import median_low
from typing import Any, NamedTuple

from scaling.data.readers import text
from scaling.data.readers.files import File
from scaling.data.readers.records import Job
from scaling.errors import InputError
from scaling.parsing.header import DELIMITERS, HEADER_WITHIN, cell_text, header_rank, json_rows, name_key

_MAX_CELL = 100_000_000  # characters

Rows = Iterator[tuple[int, Sequence[Any]]]


class Sheet(NamedTuple):
    """`rows` gives each row's number and its cells at the places asked for."""

    header: list[str]
    rows: Callable[[Sequence[int]], Rows]


def delimited(file: File, job: Job, usual: Collection[str]) -> Sheet:
    """The header has the columns that were asked for, or else is the first row as wide as most."""
    head = text.head(file, job.options.encoding)
    asked = {*map(name_key, filter(None, [job.options.column, job.options.time])), "begintime(s)"}
    candidates = []
    for delimiter in DELIMITERS:
        top = _top(head, delimiter)
        ranks = [header_rank(cells, asked) for cells in top] or [(0, 0)]
        named, filled = zip(*ranks, strict=True)
        if any(named):
            place = named.index(max(named))
        else:
            place = next(n for n, f in enumerate(filled) if f >= median_low(filled) - (f > 1))
        rank = named[place], header_rank(top[place], usual) if top else (0, 0)
        candidates.append((rank, delimiter, place, top))
    _, delimiter, place, top = max(candidates, key=lambda candidate: candidate[0])
    rows = islice(numbered(file, job, delimiter), place, None)
    header = [cell_text(cell) for cell in next(rows, (0, []))[1]]
    below = list(enumerate(top[place + 1 : -1] or top[place + 1 :], 1))
    if (
        below
        and delimiter == "\t"
        and all(len(cells) == len(header) + 1 and cells[0] == str(n) for n, cells in below)
    ):
        header.insert(0, "")  # R numbers its rows in a column without a name

    def picked(places: Sequence[int]) -> Rows:
        for number, cells in rows:
            if len(cells) > len(header) and any(map(str.strip, cells[len(header) :])):
                raise InputError(
                    f"{file}, row {number} has more cells than the header's {len(header)}. "
                    "Put quotation marks around cells that hold the delimiter; or, if there is no header, "
                    "give `column` as a number."
                )
            if cells != header or len(header) == 1:  # tables that were joined repeat their header
                yield number, [cells[place] if place < len(cells) else "" for place in places]

    return Sheet(header, picked)


def likeliest_delimiter(file: File, job: Job) -> str:
    head = text.head(file, job.options.encoding)
    return max(DELIMITERS, key=lambda delimiter: min(map(len, _top(head, delimiter)[:5]), default=0))


def numbered(file: File, job: Job, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank."""
    csv.field_size_limit(_MAX_CELL)
    # Much tab-separated text is written without quoting, and has quotation marks of its own.
    quoted = delimiter != "\t" or _is_quoted(text.head(file, job.options.encoding))
    lines, number = text.lines(file, job.options.encoding), 1
    reader = csv.reader(
        lines,
        delimiter=delimiter,
        skipinitialspace=True,
        strict=True,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
    )
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{file}, row {number}: {error}. Check its quotation marks.") from error


def _top(head: str, delimiter: str) -> list[list[str]]:
    with suppress(csv.Error):
        rows = csv.reader(io.StringIO(head), delimiter=delimiter, skipinitialspace=True)
        return list(islice((cells for cells in rows if any(map(str.strip, cells))), HEADER_WITHIN))
    return []


def _is_quoted(head: str) -> bool:
    try:
        rows = list(csv.reader(io.StringIO(head), delimiter="\t", strict=True))
    except csv.Error as error:
        return "end of data" in str(error)  # the head may stop inside a cell
    swallowed_rows = any("\t" in cell.partition("\n")[2] for cells in rows for cell in cells)
    return not swallowed_rows


def json_lines(file: File, job: Job, _: Collection[str]) -> Sheet:
    encoding = job.options.encoding
    is_list = text.head(file, encoding).lstrip().startswith("[")
    lines = [text.whole(file, encoding)] if is_list else text.lines(file, encoding)
    rows = json_rows(lines, is_list, str(file))
    first = list(islice(rows, 200))
    header = list(dict.fromkeys(name for _, row in first for name in row))
    return Sheet(
        header, lambda places: ((n, [row.get(header[p]) for p in places]) for n, row in chain(first, rows))
    )


def parquet(file: File, job: Job, _: Collection[str]) -> Sheet:
    import pyarrow as pa
    import pyarrow.parquet as pq

    damaged = InputError(f"{file} is not a whole Parquet file. Fetch or export it again.")
    try:
        header = pq.read_schema(path := file.unpacked(job.scratch)).names
    except (pa.ArrowException, OSError) as error:
        raise damaged from error

    def picked(places: Sequence[int]) -> Rows:
        names, number = [header[place] for place in places], 1
        try:
            with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as table:
                for batch in table.iter_batches(512, columns=list(dict.fromkeys(names)), use_threads=False):
                    yield from enumerate(
                        zip(*(batch[name].to_pylist() for name in names), strict=True), number
                    )
                    number += len(batch)
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise damaged from error

    return Sheet(header, picked)
