"""CSV and its kin, for corpora and tables of runs alike: the delimiter, the quoting and the header."""

import csv
import io
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

from scaling.errors import InputError
from scaling.parsing.header import HEADER_WITHIN, find_header, header_rank, name_key

_DELIMITERS = ",\t;|"
_MAX_CELL = 100_000_000  # characters

CsvRows = Iterator[tuple[int, list[str]]]  # those that are not blank, each with its line number


@dataclass(frozen=True)
class Delimited:
    name: str
    head: str  # the start of its text, from which its layout is guessed
    lines: Iterable[str]
    strict: bool  # for corpora, whose content a stray quotation mark would change

    def with_header(
        self, wanted: Collection[str], usual: Collection[str] = (), key: Callable[[str], str] = name_key
    ) -> tuple[str, CsvRows]:
        """The delimiter whose header has the most `wanted` names, `usual` names and cells; and its rows."""
        candidates = []
        for delimiter in _DELIMITERS:
            named, index = find_header(top := self._top(delimiter) or [[]], wanted, key)
            candidates.append(((named, header_rank(top[index], usual)), delimiter, index, top))
        _, delimiter, index, top = max(candidates, key=lambda candidate: candidate[0])
        rows = islice(self._rows(delimiter), index, None)
        below = list(enumerate(top[index + 1 : -1] or top[index + 1 :], 1))  # the head may stop in a row
        numbered = all(len(cells) == len(top[index]) + 1 and cells[0] == str(n) for n, cells in below)
        if below and numbered and delimiter == "\t":  # R numbers its rows in a column without a name
            return delimiter, chain([(number, ["", *cells]) for number, cells in islice(rows, 1)], rows)
        return delimiter, rows

    def without_header(self) -> CsvRows:
        return self._rows(max(_DELIMITERS, key=lambda mark: min(map(len, self._top(mark)[:5]), default=0)))

    def _rows(self, delimiter: str) -> CsvRows:
        # Much tab-separated text is written without quoting, and has quotation marks of its own.
        quoted, number = delimiter != "\t" or self._tabs_are_quoted(), 1
        reader = csv.reader(
            self.lines,
            delimiter=delimiter,
            skipinitialspace=True,
            strict=self.strict,
            quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        )
        try:
            for cells in reader:
                if not self.strict and any(1 < cell.count("\n") < cell.count(delimiter) for cell in cells):
                    raise csv.Error("a quotation mark is not closed")
                if any(map(str.strip, cells)):
                    yield number, cells
                number = reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"{self.name}, row {number}: {error}. Check its quotation marks.") from error

    def _top(self, delimiter: str) -> list[list[str]]:
        csv.field_size_limit(_MAX_CELL)
        rows = csv.reader(io.StringIO(self.head, newline=""), delimiter=delimiter, skipinitialspace=True)
        return list(islice((cells for cells in rows if any(map(str.strip, cells))), HEADER_WITHIN))

    def _tabs_are_quoted(self) -> bool:
        try:
            rows = list(csv.reader(io.StringIO(self.head, newline=""), delimiter="\t", strict=self.strict))
        except csv.Error as error:
            return "end of data" in str(error)  # the head may stop inside a cell
        swallowed_rows = any("\t" in cell.partition("\n")[2] for cells in rows for cell in cells)
        return not swallowed_rows
