"""Numbers as people write them in tables: `1.3B`, `45%`, `2,5`, `1 400 000`."""

import math
import re
from collections.abc import Iterable
from decimal import Decimal
from numbers import Real
from typing import Any

from scaling.errors import InputError

POWERS = {"": 0, "%": -2, "k": 3, "m": 6, "b": 9, "g": 9, "t": 12}
POWERS |= {"thousand": 3, "million": 6, "bn": 9, "billion": 9, "trillion": 12}
_NUMBER = re.compile(
    rf"([+-]?)([\d.,][\d.,'_ ]{{0,60}}?)(?:(?:e| ?[x*] ?10\^)([+-]?\d{{1,3}}))? ?({'|'.join(POWERS)})", re.A
)
_FULL_WIDTH = {0xFEE0 + n: n for n in range(33, 127)}
_SPELLINGS = str.maketrans("\u2212\u2013\u2019\u00d7", "--'x") | _FULL_WIDTH


def read_number(cell: Any, mark: str | None) -> float | None:
    """The cell's value, or None if it has none. `mark` is the decimal mark in the likes of 1,234."""
    if isinstance(cell, Real | Decimal) and not isinstance(cell, bool):
        return float(Decimal(cell)) if isinstance(cell, int) else float(cell)
    if not (match := _match(cell)):
        return math.inf if str(cell).strip().lower() in ("inf", "infinity") else None
    sign, digits, exponent, unit = match.groups()
    values = _values(digits, grouped=not exponent)
    if len(set(values.values())) > 1:
        if mark is None:
            raise InputError(
                f"{cell!r} could be {values[',']:f} or {values['.']:f}. "
                "Say which is the decimal mark, with --decimal comma or --decimal point."
            )
        values = {mark: values[mark]}
    return next(
        (float(f"{sign}{value:f}e{int(exponent or 0) + POWERS[unit]}") for value in values.values()), None
    )


def has_unit(cell: Any) -> bool:
    return bool((match := _match(cell)) and match[4])


def decimal_marks(cells: Iterable[Any]) -> set[str]:
    """The decimal marks shown by those cells that can be read in only one way."""
    marks = set()
    for match in filter(None, map(_match, cells)):
        values = _values(match[2], grouped=not match[3])
        marks |= set(values) if len(values) == 1 else set()
    return marks


def _match(cell: Any) -> re.Match[str] | None:
    if not isinstance(cell, str):
        return None
    return _NUMBER.fullmatch(" ".join(cell.split()).translate(_SPELLINGS).lower().removeprefix("'"))


def _values(digits: str, grouped: bool = True) -> dict[str, Decimal]:
    """The value under each decimal mark for which the digits are well formed.

    Only if `grouped` may they have thousands marks, which nobody writes before an exponent.
    """
    values = {}
    for mark, other in (".,", ",."):
        whole, _, fraction = digits.partition(mark)
        groups = grouped and re.fullmatch(
            rf"[1-9]\d{{0,2}}([{other}'_ ]\d{{3}})+|[1-9]\d?(,\d\d)+,\d{{3}}", whole
        )
        if (groups or re.fullmatch(r"\d*", whole)) and re.fullmatch(r"\d*", fraction) and whole + fraction:
            values[mark] = Decimal("0" + re.sub(r"\D", "", whole) + "." + fraction)
    return values
