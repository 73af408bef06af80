"""What tables of runs and corpora in tables share: finding the header, and reading cells and JSON rows."""

import json
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any

from scaling.errors import InputError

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
