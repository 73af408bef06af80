"""A table of runs: its columns by name, its rows by group, and its cells as numbers."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np

from scaling.errors import InputError, suggest
from scaling.parsing.header import cell_text, name_key, shown
from scaling.tables.numbers import POWERS, has_unit, read_number

_UNIT = re.compile(rf"\s*(?:[(\[](?:in )?({'|'.join(filter(None, POWERS))}|percent)s?[)\]]|(%))$", re.I)
NAMED_ROWS = 8

Row = tuple[Any, Sequence[Any]]  # what a message calls it, and its cells


@dataclass(frozen=True)
class Table:
    name: str
    header: list[str]
    rows: list[Row]
    say: Callable[[str], None] = field(repr=False)  # for whatever is dropped or assumed
    mark: Callable[[str, bool], str | None] = field(repr=False)  # of a column, and whether it holds sizes
    group: dict[str, Any] = field(default_factory=dict)

    def find(self, *names: str) -> str | None:
        """The column with the first of these names, whatever its letter case, spacing or unit."""
        for name in names:
            same = [column for column in self.header if column == name]
            for key in (name_key, bare_key):
                same = same or [column for column in self.header if column and key(column) == name_key(name)]
            if len(same) > 1:
                raise InputError(f"{self.name} has {len(same)} columns named {name!r}. Rename all but one.")
            if same:
                return same[0]
        return None

    def column(self, given: str | None, usual: Sequence[str] = (), option: str = "") -> str:
        """The column `given`, or else the first of the `usual` ones."""
        if found := self.find(*(usual if given is None else [given])):
            return found
        if given is not None:
            raise InputError(f"{self.name} has no column {given!r}. {suggest(given, self._choices)}")
        raise self.lacks(f"column {usual[0]!r}", option)

    def lacks(self, what: str, option: str) -> InputError:
        return InputError(
            f"{self.name} has no {what}. Name it with {option}, from: {', '.join(self._choices)}."
        )

    @property
    def _choices(self) -> list[str]:
        return [shown(column) for column in self.header if column][:40]

    def labels(self, column: str) -> list[Any]:
        index = self.header.index(column)
        return [_label(cells[index]) for _, cells in self.rows]

    def keep(self, kept: Iterable[bool], note: str = "") -> "Table":
        """Only those rows. Any others are named in a warning, if there is a `note` of why."""
        marked = list(zip(self.rows, kept, strict=True))
        if note and (gone := [str(row[0]) for row, stays in marked if not stays]):
            more = f" and {len(gone) - NAMED_ROWS} more" if len(gone) > NAMED_ROWS else ""
            noun = "rows" if len(gone) > 1 else "row"
            self.note(f"Dropped {noun} {', '.join(gone[:NAMED_ROWS])}{more}: {note}.")
        return replace(self, rows=[row for row, stays in marked if stays])

    def note(self, text: str) -> None:
        self.say(self.about(text))

    def about(self, text: str) -> str:
        return f"{describe(self.group)}: {text}" if self.group else text

    def where(self, wanted: Mapping[str, Any]) -> "Table":
        table = self
        for name, value in wanted.items():
            column = table.column(name)
            labels, number = table.labels(column), read_number(value, ".")
            same = [str(label).casefold() == str(_label(value)).casefold() for label in labels]
            if number is not None and not any(same):
                same = list(np.isclose(table.numbers(column), number, rtol=1e-9, atol=0))
            if not any(same):
                known = [shown(label) for label in dict.fromkeys(labels)][:20]
                raise InputError(f"No row has {column} = {value}. {suggest(str(value), known)}")
            table = table.keep(same)
        return table

    def groups(self, by: Sequence[str]) -> list["Table"]:
        """In the order in which they first appear."""
        names = chain.from_iterable([name] if self.find(name) else name.split(",") for name in by)
        columns = [self.column(name) for name in names]
        members: dict[tuple, list[Row]] = {}
        for row, *labels in zip(self.rows, *map(self.labels, columns), strict=True):
            if "" in labels:
                raise InputError(
                    f"{self.name}, row {row[0]}, column {columns[labels.index('')]!r} is empty, so the row "
                    "is in no group. Fill it in; merged cells count only in their first row."
                )
            members.setdefault(tuple(labels), []).append(row)
        spellings: dict[str, tuple] = {}
        for key in members:
            if (first := spellings.setdefault(name_key(str(key)), key)) != key:
                self.say(f"{shown(first)} and {shown(key)} are spelt differently, so they are two groups.")
        return [
            replace(self, rows=rows, group=dict(zip(columns, key, strict=True)))
            for key, rows in members.items()
        ]

    def numbers(self, column: str, *, sizes: bool = False, power: int | None = None) -> np.ndarray:
        """NaN where a cell has no number. Bare numbers are in the header's unit, or in 10^`power`."""
        index, mark, values = self.header.index(column), self.mark(column, sizes), []
        power = unit_of(column) if power is None else power
        for row, cells in self.rows:
            try:
                value = read_number(cells[index], mark)
            except InputError as error:
                raise InputError(f"{self.name}, row {row}, column {column!r}: {error}") from None
            values.append(
                math.nan if value is None else value * 10.0 ** (0 if has_unit(cells[index]) else power)
            )
        return np.array(values, float)

    def valid(self, column: str, fits: np.ndarray, needed: str) -> "Table":
        """Without the rows whose value in `column` does not fit, with a warning."""
        cells = [
            shown(label) or "nothing"
            for label, good in zip(self.labels(column), fits, strict=True)
            if not good
        ]
        held = ", ".join(list(dict.fromkeys(cells))[:3])
        table = self.keep(fits, f"column {column!r} holds {held}, not {needed}")
        if not table.rows:
            raise InputError(f"No row of column {column!r} holds {needed}.")
        return table


def unit_of(column: str) -> int:
    """The power of ten of a unit in a column's name, like `Size (B)` or `accuracy %`."""
    match = _UNIT.search(column)
    return POWERS.get((match[1] or match[2]).lower(), -2) if match else 0


def describe(group: Mapping[str, Any]) -> str:
    return ", ".join(f"{shown(column)} = {shown(value)}" for column, value in group.items())


def _label(cell: Any) -> Any:
    """The same for a cell in any kind of file: whole numbers are ints, and all else is text."""
    text = cell_text(cell)
    return int(text) if re.fullmatch(r"0|-?[1-9][0-9]{0,14}", text) else text


def bare_key(name: str) -> str:
    """The `name_key` of a column's name without its unit."""
    return name_key(_UNIT.sub("", name))
