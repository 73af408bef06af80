"""Finding a table's header and columns, for tables of runs and for corpora alike."""

import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from typing import Any

DELIMITERS = ",\t;|"
HEADER_WITHIN = 50  # rows


def cell_text(cell: Any) -> str:
    """A cell as one line of text. A whole number is the same whether it was stored as an int or a float."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15:
        cell = int(cell)
    text = "" if cell is None else str(cell).replace("\ufeff", "")
    return unicodedata.normalize("NFC", " ".join(text.split()))


def name_key(name: str) -> str:
    """The same for names that differ only in letter case or spacing."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFC", name)).casefold()


def header_rank(
    cells: Sequence[Any], wanted: Collection[str], key: Callable[[str], str] = name_key
) -> tuple[int, int]:
    """The header is the first row of highest rank: it has the most `wanted` keys, and then the most cells."""
    names = [name for cell in cells if (name := cell_text(cell)[:200])]
    return len({k for name in names for k in (key(name), name_key(name)) if k in wanted}), len(names)


def shown(value: Any, most: int = 80) -> str:
    """Text that is safe to print: short, and without control codes."""
    text = str(value)[:most]
    return text if text.isprintable() else repr(text)


def flatten(record: Any, prefix: str = "") -> dict[str, Any]:
    """A JSON object as a row: nested keys are joined with dots."""
    if not isinstance(record, dict):
        raise ValueError("it is not an object")
    row: dict[str, Any] = {}
    for key, value in record.items():
        row |= flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return row
