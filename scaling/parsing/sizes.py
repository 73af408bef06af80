"""Counts as people write them: `4.1M`, `4_100_000` and `4.1e6` are one size."""

import re
from decimal import Decimal

from scaling.errors import InputError

_SIZE = re.compile(r"((?:\d+(?:_\d+)*(?:\.\d+)?|\.\d+)(?:e[+-]?\d{1,3})?) ?([kmbgt]?)", re.ASCII | re.I)
_POWERS = {"": 0, "k": 3, "m": 6, "b": 9, "g": 9, "t": 12}
_LARGEST = 10**30


def parse_size(size: object) -> int:
    """A positive whole number from an int, a float or text. Suffixes are powers of 1,000."""
    match = _SIZE.fullmatch(str(size).strip())
    if match is None:
        raise InputError(f"{size!r} is not a size. Write it like 4100000, 4_100_000, 4.1e6 or 4.1M.")
    value = Decimal(match[1]).scaleb(_POWERS[match[2].lower()])
    if not 1 <= value <= _LARGEST or value != value.to_integral_value():
        raise InputError(f"{size!r} is not a size. It must come to a whole number from 1 to 1e30.")
    return int(value)


def format_size(size: float, digits: int = 3) -> str:
    """A count to a few significant digits, like `12.3k`. `parse_size` reads a whole one back."""
    rounded = float(f"{round(size) if size >= 10 else size:.{digits}g}")
    if rounded >= 1e15:
        return f"{rounded:g}".replace("+", "")
    for suffix in "TBMk":
        unit = 10 ** _POWERS[suffix.lower()]
        if rounded >= unit:
            return f"{rounded / unit:g}{suffix}"
    return f"{rounded:g}"


def format_bytes(size: float) -> str:
    """To three significant digits, like `12.3 MB`."""
    power = min(4, max(0, len(f"{float(f'{size:.3g}'):.0f}") - 1) // 3)
    return f"{size / 1000**power:.3g} {('bytes', 'kB', 'MB', 'GB', 'TB')[power]}"


def previous_power_of_two(most: float) -> int:
    """The largest that is at most `most`, and at least 1."""
    return 1 << max(1, int(most)).bit_length() - 1


def next_power_of_two(least: int) -> int:
    """The smallest that is at least `least`."""
    return 1 << (least - 1).bit_length()
