"""A table as a header and a stream of rows, whatever its format."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import chain, islice
from typing import Any, Literal

SAMPLE = 200  # rows

NumberedRows = Iterator[tuple[int, Sequence[Any]]]


class Timeline(Enum):
    """What is known of whether a table's times are counted in one recording."""

    UNKNOWN = auto()
    LIKELY = auto()
    CERTAIN = auto()


@dataclass(frozen=True)
class RowSource:
    """`rows` gives each row's number and its cells at the indices asked for, the content's first.

    The fields with defaults are what the format settles.
    """

    header: list[str]
    rows: Callable[[Sequence[int]], NumberedRows]
    sample: list[list[Any]]  # the first cells of each column
    content: str | None = None  # the column that is read unless another is named
    holds: Literal["text", "labels", "speech"] | None = None  # speech is text, or labels if it recurs
    nested: Collection[int] = ()  # columns that give several rows of one number, which make a document
    is_document: bool = False  # even if it holds text
    timeline: Timeline = Timeline.UNKNOWN
    keeps_spaces: bool = False  # so a space that begins a cell is no padding

    @classmethod
    def of(cls, header: list[str], rows: Iterable[tuple[int, Sequence[Any]]], **settled: Any) -> "RowSource":
        """From rows that are as wide as the header."""
        rest = iter(rows)
        first = list(islice(rest, SAMPLE))

        def picked(indices: Sequence[int]) -> NumberedRows:
            return ((number, [cells[index] for index in indices]) for number, cells in chain(first, rest))

        return cls(header, picked, [[cells[n] for _, cells in first] for n in range(len(header))], **settled)
