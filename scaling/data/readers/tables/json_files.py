"""JSON as a table: a value on each line, a list of values, or one object."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from scaling.data.readers import text
from scaling.data.readers.files import File
from scaling.data.readers.records import ReadJob
from scaling.data.readers.tables.paths import nested_table
from scaling.data.readers.tables.rows import SAMPLE, RowSource
from scaling.errors import InputError

_BARE = "value"  # the column of records that are no objects
_SPACE = re.compile(r"\s*")


def json_table(file: File, job: ReadJob) -> RowSource:
    values = _values(file, job.options.encoding)
    first, is_whole = list(islice(values, SAMPLE)), False
    if len(first) == 1:
        whole, in_lines = first[0][1], file.suffix in (".jsonl", ".ndjson")
        if isinstance(whole, list) and (not in_lines or any(isinstance(one, dict) for one in whole[:1])):
            values = enumerate(whole, 1)
        elif not in_lines and (columns := _as_columns(whole)):
            rows = zip(*columns.values(), strict=True)
            values = enumerate((dict(zip(columns, row, strict=True)) for row in rows), 1)
        else:
            values, is_whole = iter(first), not in_lines
        first = list(islice(values, SAMPLE))
    records = ((n, one if isinstance(one, dict) else {_BARE: one}) for n, one in chain(first, values))
    sample = list(islice(records, SAMPLE))
    try:
        table = nested_table(
            [record for _, record in sample], lambda _: chain(sample, records), job, is_whole
        )
    except RecursionError as error:
        raise InputError(f"{file} is nested too deeply. Export its content as a list.") from error
    return replace(table, content=_BARE) if table.header == [_BARE] else table


def _as_columns(value: Any) -> dict[str, list[Any]] | None:
    """The columns of a table that was saved column by column, as pandas does by default."""
    if not isinstance(value, dict) or len(value) < 2:
        return None
    if value.keys() - {"index"} == {"columns", "data"}:
        try:
            return dict(
                zip(map(str, value["columns"]), map(list, zip(*value["data"], strict=True)), strict=True)
            )
        except (TypeError, ValueError):
            return None
    columns = list(value.values())
    if all(isinstance(one, dict) and one.keys() == columns[0].keys() for one in columns):
        columns = [list(one.values()) for one in columns if all(map(str.isdecimal, one))]
    are_lists = len(columns) == len(value) and all(isinstance(one, list) for one in columns)
    if (
        are_lists
        and len({*map(len, columns)}) == 1
        and not any(isinstance(c, dict) for one in columns for c in one[:1])
    ):
        return dict(zip(value, columns, strict=True))
    return None


def _values(file: File, encoding: str | None) -> Iterator[tuple[int, Any]]:
    """Each value with its line. If the first runs over several lines, the file is read in one piece."""
    number, decoder = 0, json.JSONDecoder()
    lines = ((n, line) for n, line in enumerate(text.lines(file, encoding), 1) if not line.isspace())
    try:
        for count, (number, line) in enumerate(lines):
            try:
                value = decoder.decode(line)
            except json.JSONDecodeError as error:
                if count or (error.pos < len(line.rstrip()) and error.msg != "Extra data"):
                    raise
                break
            yield number, value
        else:
            return
        whole, position, number = text.whole(file, encoding), 0, 0
        for count in range(1, len(whole)):
            if (position := _SPACE.match(whole, position).end()) == len(whole):  # type: ignore[union-attr]
                return
            value, position = decoder.raw_decode(whole, position)
            yield count, value
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        number, cause = number or getattr(error, "lineno", 1), getattr(error, "msg", error)
        raise InputError(f"{file}, row {number}: not valid JSON ({cause}). Mend it there.") from error
