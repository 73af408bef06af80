"""The forms that a law can take. Each is a sum of terms, and each term has a scale in front."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scaling.errors import InputError, suggest

Values = Mapping[str, np.ndarray]  # a form's parameters, by name
Logs = Mapping[str, np.ndarray]  # the natural logs of its sizes, by name


class Parameter(NamedTuple):
    low: float
    high: float
    search: tuple[float, float] | None = None  # where to look for starts; None for a scale, which is linear
    log: bool = False  # whether steps multiply it
    follows: str | None = None  # a scale is known only as well as this exponent is


@dataclass(frozen=True)
class Form:
    name: str
    formula: str
    sizes: tuple[str, ...]
    parameters: Mapping[str, Parameter]
    terms: Callable[[Values, Logs], dict[str, np.ndarray]]  # what each scale multiplies
    coupled: bool = False  # whether the terms themselves depend on the scales

    @property
    def rugged(self) -> bool:
        """Whether its objective tends to have several minima."""
        return len(self.parameters) > 5

    def __call__(self, values: Values, logs: Logs) -> np.ndarray:
        return sum((values[scale] * term for scale, term in self.terms(values, logs).items()), np.zeros(()))

    def ranges(self, logs: Logs) -> dict[str, Parameter]:
        """The parameters. A break lies among the sizes, with two more after it to show the new slope."""
        ranges = dict(self.parameters)
        if "break" in ranges:
            span = tuple(np.exp(np.unique(logs["x"])[[1, -3]]))
            ranges["break"] = Parameter(span[0], span[1], span, log=True)
        return ranges


_ONE = np.ones(())
_FLOOR = Parameter(0, np.inf)
_EXPONENT = Parameter(0.001, 4, (0.03, 2))
_SLOPE = Parameter(0, 4, (0.01, 2))
_HALF_LIFE = Parameter(0.01, 1000, (0.3, 300), log=True)


def _scale(exponent: str) -> Parameter:
    return Parameter(1e-150, 1e150, log=True, follows=exponent)


def _power(p: Values, logs: Logs) -> dict[str, np.ndarray]:
    return {"A": np.exp(-p["alpha"] * logs["x"])}


def _broken(p: Values, logs: Logs) -> dict[str, np.ndarray]:
    past = p["width"] * np.logaddexp(0, (logs["x"] - np.log(p["break"])) / p["width"])
    return {"E": _ONE, "A": np.exp(-p["alpha"] * logs["x"] - (p["beta"] - p["alpha"]) * past)}


def _additive(alpha: np.ndarray, beta: np.ndarray, n: np.ndarray, d: np.ndarray) -> dict[str, np.ndarray]:
    return {"E": _ONE, "A": np.exp(-alpha * n), "B": np.exp(-beta * d)}


def _data_constrained(p: Values, logs: Logs) -> dict[str, np.ndarray]:
    """Muennighoff et al. 2023: repeats of data, and parameters beyond what it can use, count ever less."""
    alpha, beta, unique = p["alpha"], p["beta"], logs["unique_tokens"]
    balanced = (np.log(alpha * p["A"] / (beta * p["B"])) + beta * unique) / alpha

    def effective(size: np.ndarray, useful: np.ndarray, decay: np.ndarray) -> np.ndarray:
        useful = np.minimum(size, useful)
        excess = np.expm1(np.minimum(size - useful, 50))
        return useful + np.log1p(-decay * np.expm1(-excess / decay))

    params = effective(logs["params"], balanced, p["R_N"])
    tokens = effective(logs["tokens"], unique, p["R_D"])
    return _additive(alpha, beta, params, tokens)


_POWER = {"A": _scale("alpha"), "alpha": _EXPONENT}
_CHINCHILLA = {"E": _FLOOR, **_POWER, "B": _scale("beta"), "beta": _EXPONENT}
_BROKEN = {
    "E": _FLOOR,
    "A": _scale("alpha"),
    "alpha": _SLOPE,
    "beta": _SLOPE,
    "break": Parameter(0, np.inf),
    "width": Parameter(0.1, 2, (0.1, 2), log=True),
}

FORMS = {
    form.name: form
    for form in [
        Form("power", "L = A / x^alpha", ("x",), _POWER, _power),
        Form(
            "power-floor",
            "L = E + A / x^alpha",
            ("x",),
            {"E": _FLOOR, **_POWER},
            lambda p, logs: {"E": _ONE, **_power(p, logs)},
        ),
        Form(
            "broken",
            "L = E + A / x^alpha / (1 + (x / break)^(1 / width))^((beta - alpha) width)",
            ("x",),
            _BROKEN,
            _broken,
        ),
        Form(
            "chinchilla-shared",
            "L = E + A / N^alpha + B / D^alpha",
            ("params", "tokens"),
            {"E": _FLOOR, **_POWER, "B": _scale("alpha")},
            lambda p, logs: _additive(p["alpha"], p["alpha"], logs["params"], logs["tokens"]),
        ),
        Form(
            "chinchilla",
            "L = E + A / N^alpha + B / D^beta",
            ("params", "tokens"),
            _CHINCHILLA,
            lambda p, logs: _additive(p["alpha"], p["beta"], logs["params"], logs["tokens"]),
        ),
        Form(
            "data-constrained",
            "L = E + A / N'^alpha + B / D'^beta, where excess parameters and repeats decay by R_N and R_D",
            ("params", "tokens", "unique_tokens"),
            {**_CHINCHILLA, "R_N": _HALF_LIFE, "R_D": _HALF_LIFE},
            _data_constrained,
            coupled=True,
        ),
    ]
}


def form_named(name: str) -> Form:
    if name not in FORMS:
        raise InputError(f"There is no law {name!r}. {suggest(name, FORMS)}")
    return FORMS[name]
