"""From a file or a DataFrame to a table: find the header, and settle the decimal mark."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import chain, islice
from os import PathLike
from typing import Any, Literal

from scaling.errors import InputError
from scaling.parsing.header import HEADER_WITHIN, cell_text, find_header, name_key
from scaling.storage.paths import user_path
from scaling.tables.files import Reading, limited, readings
from scaling.tables.numbers import decimal_marks
from scaling.tables.table import Row, Table, bare_key

Mark = Literal["point", "comma"]

_SUMMARY = re.compile(r"(grand |sub)?totals?:?|sum|mean|average|median", re.I)


def read_table(
    source: Any,
    wanted: Iterable[str],
    say: Callable[[str], None],
    *,
    encoding: str = "utf-8",
    sheet: str | None = None,
    decimal: Mark | None = None,
) -> Table:
    """A file's header is the row, however it is delimited, that has the most `wanted` names."""
    if decimal not in (None, "point", "comma"):
        raise InputError(f"The decimal mark is point or comma, not {decimal!r}.")
    keys = {name_key(part) for column in wanted for part in (column, *column.split(","))}
    if isinstance(source, str | PathLike):
        name, found = str(source), readings(user_path(source), encoding, sheet, keys)
    elif hasattr(source, "itertuples"):
        name, found = "The table", [_frame(source)]
    else:
        raise InputError(f"A table is a path or a DataFrame, not a {type(source).__name__}.")
    reading, header, body = _with_header(name, found, keys)

    rows: list[Row] = []
    for row, cells in limited(body, name):
        texts = [cell_text(cell) for cell in cells]
        if any(texts[len(header) :]):
            raise InputError(
                f"{name}, row {row} has more cells than the header's {len(header)}. "
                "Put quotation marks around numbers and names that hold the delimiter."
            )
        if texts[: len(header)] != header:
            rows.append((row, [*cells, *[None] * len(header)][: len(header)]))
    table = Table(name, header, rows, say, _Marks(header, rows, reading.delimiter, decimal).of)

    summaries = [bool(_SUMMARY.fullmatch(next(filter(None, map(cell_text, cells))))) for _, cells in rows]
    if not any(summaries[:-3]):  # further up, the word is a value, like the name of a pooling method
        table = table.keep((not summary for summary in summaries), "it sums up the others")
    if not table.rows:
        raise InputError(f"{name} has a header and no rows.")
    return table


def _frame(frame: Any) -> Reading:
    """Rows keep their index labels. A named index counts as a column."""
    labels = frame.index
    if any(name is not None and name not in frame for name in labels.names):
        frame = frame.reset_index(allow_duplicates=True)
    cells = frame.astype(object).where(frame.notna(), None).itertuples(index=False)
    return Reading([("", list(frame.columns)), *zip(labels, cells, strict=True)])


def _with_header(
    name: str, found: list[Reading], wanted: set[str]
) -> tuple[Reading, list[str], Iterable[Row]]:
    options = []
    for reading in found:
        rows = (row for row in reading.rows if any(map(cell_text, row[1])))
        if top := list(islice(rows, HEADER_WITHIN)):
            named, index = find_header([cells for _, cells in top], wanted, bare_key)
            header = [cell_text(cell) for cell in top[index][1]]
            options.append(((named, len(header)), reading, header, chain(top[index + 1 :], rows)))
    if not options:
        raise InputError(f"{name} is empty.")
    fit, reading, header, body = max(options, key=lambda option: option[0])
    sheets = sorted({str(option[1].sheet) for option in options if option[0][0] == fit[0]})
    if fit[0] and len(sheets) > 1:
        raise InputError(
            f"{name} has such a table on several sheets. Choose with --sheet: {', '.join(sheets)}."
        )
    return reading, header, body


@dataclass(frozen=True)
class _Marks:
    """Which mark is the decimal one in the likes of 1,234 and 1.234."""

    header: list[str]
    rows: list[Row]
    delimiter: str | None
    given: Mark | None
    _seen: dict[str, tuple[set[str], bool]] = field(default_factory=dict)

    def of(self, column: str, sizes: bool) -> str | None:
        """What the column's other numbers show, or else the other columns'. None if that is still unclear."""
        if self.given:
            return "." if self.given == "point" else ","
        shown, commas = self._survey(column)
        if not shown and not sizes and (not commas or self.delimiter == ";"):
            return "," if commas else "."  # no loss or accuracy runs into the thousands
        if shown := shown or set().union(*(self._survey(other)[0] for other in self.header)):
            return next(iter(shown)) if len(shown) == 1 else None
        return "." if sizes and (self.delimiter == "," or (not commas and self.delimiter != ";")) else None

    def _survey(self, column: str) -> tuple[set[str], bool]:
        """The marks that the column shows, and whether it has any comma."""
        if column not in self._seen:
            index = self.header.index(column)
            texts = [cells[index] for _, cells in self.rows if isinstance(cells[index], str)]
            self._seen[column] = decimal_marks(texts), any("," in text for text in texts)
        return self._seen[column]
