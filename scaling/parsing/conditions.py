"""The conditions of `where`, which choose a table's rows."""

import math
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass

from scaling.errors import InputError

_CONDITION = re.compile(r"\s*(.+?)\s*(!=|<=|>=|==?|<|>|~)\s*(.*?)\s*", re.S)
_ORDERS: dict[str, Callable[[float, float], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_MISSING = ("", "na", "n/a", "nan", "null", "none", "-", "?", "--undefined--")


def number(cell: str) -> float | None:
    """The number that a cell spells, perhaps with a decimal comma. NaN if it is missing; None for a word."""
    if cell.lower() in _MISSING:
        return math.nan
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None


@dataclass(frozen=True)
class Condition:
    column: str
    comparison: str
    values: tuple[str, ...]
    numbers: tuple[float, ...]  # those of the values that are

    @classmethod
    def parse(cls, text: str) -> "Condition":
        if not (match := _CONDITION.fullmatch(text)):
            raise InputError(f"{text!r} is no condition. Write one like bird=b1, call!=noise or score>0.5.")
        column, comparison, value = match.groups()
        values = [value] if comparison == "~" else [one.strip() for one in (value, *value.split("|"))]
        values += [one[1:-1] for one in values if len(one) > 1 and one[0] == one[-1] in "'\""]
        numbers = [found for found in map(number, values) if found is not None and not math.isnan(found)]
        if comparison in _ORDERS and not numbers:
            raise InputError(f"In {text!r}, {comparison} needs a number.")
        if comparison == "~":
            try:
                re.compile(value)
            except (re.error, RecursionError, OverflowError) as error:
                raise InputError(f"{value!r} is not a regular expression: {error}.") from error
        return cls(column, comparison, tuple(values), tuple(numbers))

    @property
    def is_order(self) -> bool:
        return self.comparison in _ORDERS

    def holds(self, cell: str) -> bool | None:
        """None if it needs a number, and the cell is a word. A missing number meets no inequality."""
        if self.comparison == "~":
            return bool(re.search(self.values[0], cell))
        if self.is_order:
            return (
                None if (found := number(cell)) is None else _ORDERS[self.comparison](found, self.numbers[0])
            )
        same = cell in self.values or (bool(self.numbers) and number(cell) in self.numbers)
        if not same and cell.lower() in ("true", "false"):  # each program spells them its own way
            same = cell.lower() in map(str.lower, self.values)
        return same != (self.comparison == "!=")
