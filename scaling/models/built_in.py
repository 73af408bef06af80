"""The predictors that need no training run, by the names that commands and reports use."""

import re
from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any, NamedTuple

from scaling.errors import InputError, known


class BuiltIn(NamedTuple):
    title: str
    home: str  # of its class, which is imported on first use since it needs numba
    default: int | None  # the number after a colon in its name, such as a depth; None if it takes none
    binary: bool = False  # whether it predicts bits, and so takes no alphabet

    @property
    def make(self) -> Callable[..., Any]:
        return resolve_name(self.home)


PREDICTORS = {
    "solomonoff": BuiltIn("Solomonoff's predictor", "scaling.models.solomonoff:Solomonoff", 21, binary=True),
    "ctw": BuiltIn("Context tree weighting", "scaling.models.classical:CTW", 6),
    "binary-ctw": BuiltIn(
        "Binary context tree weighting", "scaling.models.classical:BinaryCTW", 48, binary=True
    ),
    "markov": BuiltIn("Markov model", "scaling.models.classical:Markov", 3),
    "lz78": BuiltIn("LZ78", "scaling.models.classical:LZ78", None),
}
OVER_ANY_ALPHABET = [kind for kind, predictor in PREDICTORS.items() if not predictor.binary]


def parse_name(name: str) -> tuple[str, int | None]:
    """The kind, and the number if one is given, from a name like `ctw` or `ctw:8`."""
    kind, colon, number = name.lower().partition(":")
    default = PREDICTORS[known(kind, PREDICTORS, "predictor")].default
    if colon and (default is None or not re.fullmatch("[0-9]{1,3}", number)):
        numbered = "" if default is None else f", or a whole number after it, like {kind}:{default}"
        raise InputError(f"Write {kind}{numbered}.")
    return kind, int(number) if colon else None


def new_predictor(kind: str, number: int | None, alphabet: int) -> Any:
    """With no number, the class chooses one that suits the alphabet."""
    predictor = PREDICTORS[kind]
    return predictor.make(*([] if predictor.binary else [alphabet]), *([] if number is None else [number]))
