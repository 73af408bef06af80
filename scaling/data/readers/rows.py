"""Delimited text, JSON Lines and Parquet, as a header and a stream of rows."""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from scaling.data.readers import text
from scaling.data.readers.files import File
from scaling.data.readers.records import ReadJob
from scaling.errors import InputError
from scaling.parsing.delimited import Delimited
from scaling.parsing.header import cell_text, json_rows, name_key

NumberedRows = Iterator[tuple[int, Sequence[Any]]]


class RowSource(NamedTuple):
    """`rows` gives each row's number and its cells at the indices asked for."""

    header: list[str]
    rows: Callable[[Sequence[int]], NumberedRows]


def delimited(file: File, job: ReadJob, usual: Collection[str]) -> RowSource:
    """The header has the columns that were asked for, or else is the first row as wide as most."""
    asked = {*map(name_key, filter(None, [job.options.column, job.options.time])), "begintime(s)"}
    _, rows = open_delimited(file, job).with_header(asked, usual)
    header = [cell_text(cell) for cell in next(rows, (0, []))[1]]

    def picked(indices: Sequence[int]) -> NumberedRows:
        for number, cells in rows:
            if len(cells) > len(header) and any(map(str.strip, cells[len(header) :])):
                raise InputError(
                    f"{file}, row {number} has more cells than the header's {len(header)}. "
                    "Put quotation marks around cells that hold the delimiter; or, if there is no header, "
                    "give `column` as a number."
                )
            if cells != header or len(header) == 1:  # tables that were joined repeat their header
                yield number, [cells[index] if index < len(cells) else "" for index in indices]

    return RowSource(header, picked)


def open_delimited(file: File, job: ReadJob) -> Delimited:
    encoding = job.options.encoding
    return Delimited(str(file), text.head(file, encoding), text.lines(file, encoding), strict=True)


def json_lines(file: File, job: ReadJob, _: Collection[str]) -> RowSource:
    encoding = job.options.encoding
    is_list = text.head(file, encoding).lstrip().startswith("[")
    lines = [text.whole(file, encoding)] if is_list else text.lines(file, encoding)
    rows = json_rows(lines, is_list, str(file))
    first = list(islice(rows, 200))
    header = list(dict.fromkeys(name for _, row in first for name in row))
    return RowSource(
        header, lambda indices: ((n, [row.get(header[p]) for p in indices]) for n, row in chain(first, rows))
    )


def parquet(file: File, job: ReadJob, _: Collection[str]) -> RowSource:
    import pyarrow as pa
    import pyarrow.parquet as pq

    damaged = InputError(f"{file} is not a whole Parquet file. Fetch or export it again.")
    try:
        header = pq.read_schema(path := file.unpacked(job.scratch)).names
    except (pa.ArrowException, OSError) as error:
        raise damaged from error

    def picked(indices: Sequence[int]) -> NumberedRows:
        names, number = [header[index] for index in indices], 1
        try:
            with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as table:
                for batch in table.iter_batches(512, columns=list(dict.fromkeys(names)), use_threads=False):
                    yield from enumerate(
                        zip(*(batch[name].to_pylist() for name in names), strict=True), number
                    )
                    number += len(batch)
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise damaged from error

    return RowSource(header, picked)
