"""A table file as numbered rows of cells."""

import io
import json
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import webencodings

from scaling.errors import InputError, suggest
from scaling.parsing.delimited import Delimited
from scaling.parsing.header import json_rows
from scaling.parsing.text_encoding import encoding_named
from scaling.tables.table import Row, bare_key
from scaling.tables.trackers import steps_of

MAX_BYTES = 100_000_000  # also once unpacked
MAX_ROWS = 200_000
MAX_CELLS = 10_000_000


class Reading(NamedTuple):
    """The rows of a file, or of one of its sheets."""

    rows: Iterable[Row]
    sheet: str | None = None
    delimiter: str | None = None


def readings(path: Path, encoding: str, sheet: str | None, wanted: set[str]) -> list[Reading]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES // 10**6} MB, too large for a table of runs.")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xlsm"):
        return _workbook(path, content, sheet)
    if suffix in (".parquet", ".pq"):
        return [Reading(_parquet(path, content))]
    if suffix in (".xls", ".ods", ".numbers", ".gz", ".zip"):
        raise InputError(f"{path} is not a kind of table that can be read. Save it as .xlsx or .csv.")
    text = _decode(path, content, encoding)
    if suffix in (".jsonl", ".ndjson", ".json"):
        return [Reading(_records(path, text))]
    file = Delimited(str(path), text[: 1 << 20], io.StringIO(text, newline=""), strict=False)
    delimiter, rows = file.with_header(wanted, key=bare_key)
    return [Reading(rows, delimiter=delimiter)]


def limited(rows: Iterable[Row], name: str) -> Iterator[Row]:
    cells = 0
    for count, row in enumerate(rows):
        cells += len(row[1])
        if count > MAX_ROWS or cells > MAX_CELLS:
            raise InputError(
                f"{name} has over {MAX_ROWS:,} rows or {MAX_CELLS:,} cells. Keep only the runs to fit."
            )
        yield row


def _decode(path: Path, content: bytes, encoding: str) -> str:
    try:
        return webencodings.decode(content, encoding_named(encoding), "strict")[0]
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding} text. Save it as UTF-8, or name its encoding with --encoding."
        ) from error


def _records(path: Path, text: str) -> Iterator[Row]:
    if (document := _one_object(path, text)) is not None:
        text = json.dumps(_rows_within(path, document))
    is_list = text.lstrip().startswith("[")
    flat = dict(json_rows([text] if is_list else text.split("\n"), is_list, str(path)))
    names = list(dict.fromkeys(name for record in flat.values() for name in record))
    yield 0, names
    for number, record in flat.items():
        yield number, [record.get(name) for name in names]


def _one_object(path: Path, text: str) -> dict[str, Any] | None:
    """The file's content, unless that is a list, or an object on each line."""
    if not (text := text.strip()).startswith("{"):
        return None
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        if text.partition("\n")[0].strip() == "{":
            raise InputError(f"{path} is not valid JSON ({error}). Save it again, whole.") from error
        return None


def _rows_within(path: Path, document: dict[str, Any]) -> list[Any]:
    """From a trainer's state, an object's only list of objects, or an object of columns like pandas's."""
    lists = {
        name: value
        for name, value in document.items()
        if isinstance(value, list) and all(isinstance(row, dict) for row in value)
    }
    if "log_history" in lists:
        return steps_of(lists["log_history"])
    if len(filled := [name for name in lists if lists[name]]) > 1:
        raise InputError(f"{path} holds several tables ({', '.join(filled)}). Save one alone, as a list.")
    if filled:
        return lists[filled[0]]
    if all(isinstance(value, list | dict) for value in document.values()):
        columns = [
            dict(enumerate(cells)) if isinstance(cells, list) else cells for cells in document.values()
        ]
        if all(column.keys() == columns[0].keys() for column in columns):
            rows = next(iter(columns), {})
            return [dict(zip(document, (column[row] for column in columns), strict=True)) for row in rows]
    raise InputError(
        f"{path} is one JSON object, with no table in it. Give a list with an object for each run."
    )


def _parquet(path: Path, content: bytes) -> list[Row]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        facts = file.metadata
        unpacked = sum(facts.row_group(i).total_byte_size for i in range(facts.num_row_groups))
        if (
            facts.num_rows > MAX_ROWS
            or facts.num_rows * facts.num_columns > MAX_CELLS
            or unpacked > MAX_BYTES
        ):
            raise InputError(f"{path} is too large for a table of runs. Keep only the runs to fit.")
        table = file.read(use_threads=False)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a whole Parquet file. Export it again.") from error
    cells = zip(*(column.to_pylist() for column in table.columns), strict=True)
    return [(0, table.column_names), *enumerate(cells, 1)]


def _workbook(path: Path, content: bytes, sheet: str | None) -> list[Reading]:
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive, warnings.catch_warnings(action="ignore"):
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise InputError(
                    f"{path} is over {MAX_BYTES // 10**6} MB unpacked, too large for a table of runs."
                )
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            chosen = [
                page for page in book.worksheets if sheet is None or page.title.casefold() == sheet.casefold()
            ]
            if not chosen:
                raise InputError(f"{path} has no sheet {sheet!r}. {suggest(sheet or '', book.sheetnames)}")
            found = []
            for page in chosen:
                page.reset_dimensions()  # some programs state them wrongly
                rows = (
                    row
                    for row in enumerate(islice(page.values, 1 << 20), 1)
                    if any(c is not None for c in row[1])
                )
                found.append(Reading(list(limited(rows, str(path))), sheet=page.title))
            return found
    except InputError:
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML readers raise
        raise InputError(f"{path} is not a whole .xlsx workbook. Save it again.") from error
