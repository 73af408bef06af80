"""What tables of runs and corpora in tables share: finding the header, and reading cells and JSON rows."""

import json
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from statistics import median_low
from typing import Any

from scaling.errors import InputError

HEADER_WITHIN = 50  # rows


def cell_text(cell: Any) -> str:
    """A cell as one line of text. A whole number is the same whether it was stored as an int or a float."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15:
        cell = int(cell)
    text = "" if cell is None else str(cell).replace("\ufeff", "")
    return unicodedata.normalize("NFC", " ".join(text.split()))


def name_key(name: str) -> str:
    """The same for names that differ only in letter case, spacing or the width of characters."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name)).casefold()


def header_rank(
    cells: Sequence[Any], wanted: Collection[str], key: Callable[[str], str] = name_key
) -> tuple[int, int]:
    """How many `wanted` keys a row has, and how many cells that are not blank."""
    names = [name for cell in cells if (name := cell_text(cell)[:200])]
    return len({k for name in names for k in (key(name), name_key(name)) if k in wanted}), len(names)


def find_header(
    top: Sequence[Sequence[Any]], wanted: Collection[str], key: Callable[[str], str] = name_key
) -> tuple[int, int]:
    """How many `wanted` keys the header has, and its index. With none, the first row as wide as most."""
    named, filled = zip(*(header_rank(cells, wanted, key) for cells in top), strict=True)
    if not any(named):
        return 0, next(n for n, count in enumerate(filled) if count >= median_low(filled) - (count > 1))
    # A title may have the header's names, but is narrower. One name may also be a value further down.
    index = max(range(len(top)), key=lambda n: (named[n], filled[n] if named[n] > 1 else len(top[n]) > 1))
    return named[index], index


def shown(value: Any, most: int = 80) -> str:
    """Text that is safe to print: short, and without control codes."""
    text = str(value)[:most]
    return text if text.isprintable() else repr(text)


def json_rows(lines: Iterable[str], is_list: bool, name: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Numbered rows, from one object a line or from one list of them. Nested keys are joined with dots."""
    number = 1
    try:
        for number, value in enumerate(json.loads("".join(lines)) if is_list else lines, 1):
            if is_list or value.strip():
                yield number, _flatten(value if is_list else json.loads(value))
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{name}, row {number}: not valid JSON ({error}). Give one object a line."
        ) from error


def _flatten(record: Any, prefix: str = "") -> dict[str, Any]:
    if not isinstance(record, dict):
        raise ValueError("it is not an object")
    row: dict[str, Any] = {}
    for key, value in record.items():
        row |= _flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return row
