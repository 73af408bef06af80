"""Delimited text and Excel workbooks: cells in rows, under a header or without one."""

import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from scaling.data.readers import text
from scaling.data.readers.files import File, check_expansion
from scaling.data.readers.records import ReadJob
from scaling.data.readers.tables import names
from scaling.data.readers.tables.rows import SAMPLE, NumberedRows, RowSource
from scaling.errors import InputError, suggest
from scaling.parsing.conditions import Condition
from scaling.parsing.delimited import Delimited
from scaling.parsing.header import HEADER_WITHIN, cell_text, find_header, name_key

_FIELDS = re.compile(r"[1-9]\d{0,3}-?")


def has_no_header(job: ReadJob) -> bool:
    """Whether `column` is the number of a field, or like `5-` for all from the fifth on."""
    return bool(job.options.column) and all(map(_FIELDS.fullmatch, job.options.column))


def delimited(file: File, job: ReadJob) -> RowSource:
    """The header has the columns that were asked for, or else is the first row as wide as most."""
    encoding = job.options.encoding
    grid = Delimited(str(file), text.head(file, encoding), text.lines(file, encoding), strict=True)
    if has_no_header(job):
        return _numbered(grid.without_header(), file, job)
    return _headed(grid.with_header(_asked(job), names.USUAL)[1], file)


def workbook(file: File, job: ReadJob) -> RowSource:
    rows = _sheet_rows(file, job)
    if has_no_header(job):
        return _numbered(rows, file, job)
    top = list(islice(rows, HEADER_WITHIN))
    _, index = find_header([cells for _, cells in top] or [[]], _asked(job))
    width = max((len(cells) for _, cells in top), default=0)  # a note may stand beside the table
    header = [(number, [*cells, *[None] * width][:width]) for number, cells in top[index : index + 1]]
    below = ((number, cells[:width]) for number, cells in chain(top[index + 1 :], rows))
    return _headed(chain(header, below), file)


def _asked(job: ReadJob) -> set[str]:
    return {*map(name_key, filter(None, [*job.options.column, job.options.time])), "begintime(s)"}


def _headed(rows: NumberedRows, file: File) -> RowSource:
    first = next(rows, (0, []))[1]
    header, width = [cell_text(cell) for cell in first], len(first)

    def checked() -> NumberedRows:
        for number, cells in rows:
            if len(cells) > width and any(map(cell_text, cells[width:])):
                raise InputError(
                    f"{file}, row {number} has more cells than the header's {width}. "
                    "Put quotation marks around cells that hold the delimiter; or, if there is no header, "
                    "give `column` as a number."
                )
            if width == 1 or cells not in (first, header):  # tables that were joined repeat their header
                yield number, cells if len(cells) >= width else [*cells, *[""] * (width - len(cells))]

    return RowSource.of(header, checked())


def _numbered(rows: NumberedRows, file: File, job: ReadJob) -> RowSource:
    """A table with a column for each field that the options name."""
    options = job.options
    tested = [Condition.parse(condition).column for condition in options.where]
    others = [*(() if job.grouping else options.group), options.time, options.hold_out_column, *tested]
    header = list(
        dict.fromkeys([*options.column, *filter(None, others), *filter(str.isdigit, options.bin_counts)])
    )
    if named := [name for name in header if not _FIELDS.fullmatch(name)]:
        raise InputError(
            f"With `column` as a number the file has no header, so {named[0]!r} must be a number."
        )
    fields = [(int(name.rstrip("-")) - 1, name.endswith("-")) for name in header]
    least = max(first + (not onward) for first, onward in fields)

    def picked() -> NumberedRows:
        for number, cells in rows:
            if len(cells) < least:
                raise InputError(
                    f"{file}, row {number} has only {len(cells)} cells. Check `column` and `group`."
                )
            yield number, [list(filter(cell_text, cells[n:])) if onward else cells[n] for n, onward in fields]

    table = RowSource.of(header, picked())
    return replace(table, holds="labels") if fields[0][1] else table


def _sheet_rows(file: File, job: ReadJob) -> NumberedRows:
    """The rows that are not blank, of the sheet that was asked for or is the only one that will do."""
    import openpyxl

    def filled(sheet: Any) -> Iterator[tuple[int, Sequence[Any]]]:
        sheet.reset_dimensions()  # some programs state them wrongly
        return (row for row in enumerate(map(list, sheet.values), 1) if any(map(cell_text, row[1])))

    wanted = job.options.sheet
    with (path := file.unpacked(job.scratch)).open("rb") as raw:
        with _opening(file):
            check_expansion(
                file, sum(one.file_size for one in zipfile.ZipFile(raw).infolist()), path.stat().st_size
            )
            book = openpyxl.load_workbook(raw, read_only=True, data_only=True)
            tops = {
                one.title: [row for _, row in islice(filled(one), HEADER_WITHIN)] for one in book.worksheets
            }
        sheets = [name for name, top in tops.items() if top]
        chosen = [name for name in sheets if name_key(name) == name_key(wanted or name)]
        if wanted and not chosen:
            raise InputError(f"{file} has no sheet {wanted!r} with cells. {suggest(wanted, sheets)}")
        if len(chosen) > 1:  # a sheet of notes has no column for the content
            content = {*map(name_key, job.options.column)} or {
                *names.TEXTS,
                *names.LABELS,
                *names.WEAK_LABELS,
            }
            chosen = [name for name in chosen if find_header(tops[name], content)[0]] or chosen
        if len(chosen) > 1:
            raise InputError(
                f"{file} has several sheets. Choose with the `sheet` option: {names.listed(chosen)}."
            )
        for name in [name for name in sheets if name not in chosen]:
            job.pass_over("other sheets", name)
        rows = filled(book[chosen[0]]) if chosen else iter(())
        while True:
            with _opening(file):
                batch = list(islice(rows, SAMPLE))
            if not batch:
                return
            yield from batch


@contextmanager
def _opening(file: File) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions that it does not know
            yield
    except InputError:
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML readers raise
        raise InputError(f"{file} is not a whole .xlsx workbook. Save it again.") from error
