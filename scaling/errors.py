"""The errors that users can cure themselves."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the cause and the cure; the command line prints it and exits with 2."""


class StoreError(InputError):
    """A folder or bucket is full, out of reach or closed to this user."""


class DamagedError(InputError):
    """What was stored is not what was written."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that names the known word nearest to `word`, or lists them all if none is near."""
    choices = sorted(known)
    if nearest := get_close_matches(word.lower(), choices, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {', '.join(choices)}."
