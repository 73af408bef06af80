"""What a column's cells hold: text, a label each, or sequences of labels."""

import math
import re
from ast import literal_eval
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from json import loads
from statistics import fmean
from typing import Any

from scaling.data.readers import text
from scaling.data.readers.files import File
from scaling.data.readers.records import ReadJob, labelled
from scaling.data.readers.separators import find_separator, split_labels
from scaling.data.readers.tables import names
from scaling.data.readers.tables.rows import RowSource
from scaling.errors import InputError
from scaling.parsing.conditions import number
from scaling.parsing.header import cell_text, shown

# A list that was written into a cell as Python, NumPy, JSON or R print one.
_ENTRY = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[^\s,'"\[\]()]++""")
_LIST = re.compile(rf"\[(?:[\s,\[\]]|{_ENTRY.pattern})*+(?<=\])|c?\((?:[\s,]|{_ENTRY.pattern})*+\)")
_SURELY_A_LIST = re.compile(r"""c?[\[(]+\s*(['"]|[-\d.e]+[\s,]+[-\d]|\S+,)""")
_RECORD = re.compile(r"""\[?\{\s*['"][^'"]+['"]\s*:.*\}\]?""", re.S)
_MASKED = "-100"  # in a language model's targets
_SENTENCE = re.compile(r"[\u3001\u3002\uff01\uff0c\uff1f\u0964\u0f0d]|\s\S*\w[.!?]$")


def _is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def _entries(cell: Any) -> Iterator[Any]:
    """The cell, or what its lists hold."""
    if isinstance(cell, list):
        for part in cell:
            yield from _entries(part) if isinstance(part, list) else (part,)
    else:
        yield cell


def _unspelt(cell: Any) -> Any:
    """The list that a cell spells. Any other cell is left as it is."""
    if not (isinstance(cell, str) and _LIST.fullmatch(cell := cell.strip())):
        return cell
    entries = _ENTRY.findall(cell.removeprefix("c"))
    if "..." in entries:
        raise InputError(f"The list {shown(cell)} was shortened when it was saved. Export it again, whole.")
    return [_unquoted(entry) if entry[0] in "'\"" else entry for entry in entries]


def _unquoted(entry: str) -> str:
    if "\\" in entry:
        with suppress(ValueError):
            return loads(entry)
        with suppress(ValueError, SyntaxError):
            return literal_eval(entry)
    return entry[1:-1]


class Profile:
    """What the first cells of a column are like."""

    def __init__(self, name: str, cells: Sequence[Any]) -> None:
        self.name, self.key = name, names.own_key(name)
        self._cells = [cell for cell in cells if not _is_blank(cell) and cell != ""]

    @cached_property
    def spells_lists(self) -> bool:
        spelt = [cell.strip() for cell in self._cells if isinstance(cell, str)]
        return any(map(_SURELY_A_LIST.match, spelt)) and 2 * sum(
            bool(_LIST.fullmatch(cell)) for cell in spelt
        ) >= len(spelt)

    @property
    def spells_records(self) -> bool:
        return bool(self._cells) and all(
            isinstance(cell, str) and _RECORD.fullmatch(cell) for cell in self._cells
        )

    @cached_property
    def has_lists(self) -> bool:
        return self.spells_lists or any(isinstance(cell, list) for cell in self._cells)

    @cached_property
    def texts(self) -> list[str]:
        """The start of each cell that is not blank, or of the first entries of its list."""
        cells = map(_unspelt, self._cells) if self.spells_lists else self._cells
        entries = (entry for cell in cells for _, entry in zip(range(20), _entries(cell), strict=False))
        clipped = (entry[:300] if isinstance(entry, str) else entry for entry in entries)
        return [one for entry in clipped if not isinstance(entry, bytes) and (one := cell_text(entry))]

    @cached_property
    def distinct(self) -> int:
        return len(set(self.texts))

    @cached_property
    def is_numeric(self) -> bool:
        return all(number(one) is not None for one in self.texts)

    @cached_property
    def size(self) -> float:
        """In bytes, on average."""
        return fmean([len(one.encode(errors="replace")) for one in self.texts] or [0])

    @cached_property
    def words(self) -> float:
        return fmean([one.count(" ") + 1 for one in self.texts] or [0])

    @property
    def is_varied(self) -> bool:
        return self.distinct > 0.7 * len(self.texts)

    @property
    def has_sentences(self) -> bool:
        return 2 * sum(bool(_SENTENCE.search(one)) for one in self.texts) > len(self.texts)

    def is_prose(self, words: float = 4) -> bool:
        """Whether it is long; or seldom repeats, and has sentences or so many `words`."""
        if self.words >= 5 or (self.size > 50 and not self.is_numeric):
            return True
        return self.is_varied and (self.words >= words or self.has_sentences)

    def spells_sequences(self, variety: float) -> bool:
        """Whether its cells are many different strings of a few letters, like AAPAK.

        In most, the different letters are fewer than `variety` times the length.
        """
        reused = sum(len(set(one)) < variety * len(one) for one in self.texts)
        varied = self.distinct > max(1, len(self.texts) // 4)
        return varied and "".join(self.texts).isalpha() and 2 * reused > len(self.texts)


@dataclass(frozen=True)
class CellKind:
    is_text: bool = False
    separator: str | None = None
    has_lists: bool = False
    spells_lists: bool = False
    keeps_spaces: bool = False

    @classmethod
    def of(cls, column: Profile, table: RowSource, timed: bool, file: File, job: ReadJob) -> "CellKind":
        """The unit has no say in this, since it must not change the documents or their split."""
        options, own = job.options, table.content in (None, column.name)
        holds = options.content or (table.holds if own else "labels")
        if holds is None and column.spells_records:
            raise InputError(
                f"The column {column.name!r} of {file} holds records. Export it as JSON Lines, and give "
                "`column` the path to their content."
            )
        spelt = table.holds is None and holds != "text" and column.spells_lists
        has_lists = spelt or (column.has_lists and not column.spells_lists)
        if has_lists and column.key == "labels" and _MASKED in column.texts and _MASKED not in options.drop:
            raise InputError(
                f"In the `labels` of {file}, {_MASKED} hides tokens. Set `column` to input_ids, or `drop` it."
            )
        separator = options.separator
        if separator is None and holds is None and not has_lists and not column.is_numeric:
            if column.key in names.LABEL_LISTS and column.words > 1:
                separator = "," if all("," in one for one in column.texts if " " in one) else " "
            elif _are_sequences(column, timed):
                separator = find_separator({str(file): column.texts})
        is_text = (
            separator is None and not options.bins and _is_text(column, holds, timed, table.keeps_spaces)
        )
        return cls(is_text, separator, has_lists, spelt, table.keeps_spaces)

    @property
    def is_sequence(self) -> bool:
        """Whether a cell holds more than one symbol."""
        return self.is_text or self.has_lists or self.separator is not None

    def read(self, cell: Any, file: File, job: ReadJob) -> str | list[str]:
        if (
            isinstance(cell, list)
            and not self.is_text
            and self.separator is None
            and {*map(type, cell)} == {int}
        ):
            return list(map(str, cell))  # tokens, which come by the million
        if isinstance(cell := _unspelt(cell) if self.spells_lists else cell, str):
            entries: list[Any] = [cell]
        else:
            entries = [None if _is_blank(entry) else entry for entry in _entries(cell)]
            if any(isinstance(entry, dict | bytes | tuple) for entry in entries):
                raise InputError(
                    f"{file} holds {shown(cell)}, which is neither text nor labels. Choose another `column`, "
                    "or a path to what is inside."
                )
        if self.is_text:
            return "".join(self._lines(str(entry), job) for entry in entries if entry is not None)
        if self.separator is not None:
            return [label for entry in entries for label in split_labels(cell_text(entry), self.separator)]
        return [label for entry in entries for label in labelled(cell_text(entry), job)]

    def _lines(self, cell: str, job: ReadJob) -> str:
        """Without blank lines at either end. The first line keeps its indent."""
        cell = text.clean(cell)
        if job.options.remove:
            cell = re.sub(job.options.remove, "", cell, flags=re.M)
        if not (body := cell.strip()):
            return ""
        indent = cell[: len(cell) - len(cell.lstrip())].rpartition("\n")[2]
        return (indent if self.keeps_spaces or "\n" in body else "") + body + "\n"


def _are_sequences(column: Profile, timed: bool) -> bool:
    if column.key in names.SEQUENCES:
        return not column.has_sentences
    may_be = column.key in ("song", "labels") and not timed
    return may_be and column.is_varied and column.size >= 6 and column.spells_sequences(0.6)


def _is_text(column: Profile, holds: str | None, timed: bool, in_records: bool) -> bool:
    """Records, as of JSON, hold short texts far more often than a spreadsheet does."""
    if holds:
        return holds == "text" or (holds == "speech" and column.is_prose(words=1.5))
    if column.has_lists:
        if column.key in names.TEXTS:  # lines, unless they are words
            return column.key in names.LINES or column.words > 1 or column.size >= 12 or column.has_sentences
        return column.key not in names.LABELS and column.is_prose(words=1.5)
    if column.key in names.TEXTS:
        return True
    if column.key in (*names.LABELS, *names.WEAK_LABELS):
        return column.is_varied and (column.words >= 5 or column.has_sentences)
    if timed or column.is_numeric:
        return column.is_varied and column.is_prose(words=5)
    count = len(column.texts)  # labels would recur among so many
    all_differ = in_records and column.distinct > max(50, 0.95 * count)
    never_recurs = all_differ or (count > 14 and column.is_varied and column.size > 12)
    return never_recurs or column.is_prose(words=1.5 if in_records else 3)
