"""L(N, D) = E + A / N^alpha + B / D^beta, for N parameters without embeddings and D symbols."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from jaxtyping import Float
from scipy.optimize import least_squares, nnls
from scipy.special import huber

from scaling.errors import InputError
from scaling.laws.curve import Interval

NAMES = ("E", "A", "alpha", "B", "beta")
_HUBER = 1e-3
_EXPONENTS = (0.01, 3.0)
_REFITS = 100


@dataclass(frozen=True)
class Law:
    parameters: dict[str, Interval]
    objective: float  # the summed Huber loss of the log residuals
    error: float  # their root mean square
    unidentified: list[str]  # parameters that the points do not pin down

    def predict(self, params: np.ndarray | float, data: np.ndarray | float) -> np.ndarray:
        floor, a, alpha, b, beta = (self.parameters[name].estimate for name in NAMES)
        return floor + a / np.power(params, alpha) + b / np.power(data, beta)


def fit_chinchilla(
    params: Float[np.ndarray, "points"],
    data: Float[np.ndarray, "points"],
    loss: Float[np.ndarray, "points"],
    replicates: Float[np.ndarray, "replicates points"] | None = None,
) -> Law:
    """Minimise the Huber loss of log residuals, from the best exponents on a grid.

    Intervals come from refits to `replicates` of the loss with resampled residuals added, so
    they cover both the noise and how far the points lie from any such law.
    """
    if min(len(set(params)), len(set(data))) < 3 or len(loss) < 7:
        raise InputError("The law needs at least 7 points, with 3 model sizes and 3 data sizes among them.")
    if not np.all(np.isfinite(loss) & (loss > 0)):
        raise InputError("The law needs losses above zero.")
    # Sizes relative to the smallest keep all five unknowns near 1.
    n, d = np.log(params / params.min()), np.log(data / data.min())
    best = _fit(n, d, loss, grid=24, evaluations=2000)
    residuals = np.log(_predict(best, n, d) / loss)

    rng = np.random.default_rng(0)
    noise = np.ones((_REFITS, 1)) if replicates is None else (replicates[:_REFITS] / loss).clip(0.1)
    # A robust fit passes almost exactly through five points, whose residuals say nothing of the scatter.
    scatter = np.sort(np.abs(residuals))[len(NAMES) :]
    misfit = rng.choice(np.r_[scatter, -scatter], (len(noise), len(loss)))
    refits = [
        _fit(n, d, row, grid=8, evaluations=25) for row in _predict(best, n, d) * noise * np.exp(misfit)
    ]

    values = np.array([best, *refits])
    vanishes = np.quantile(values[:, [0, 1, 3]], 0.025, 0) < 1e-3 * loss.min()
    values[:, 1] *= params.min() ** values[:, 2]
    values[:, 3] *= data.min() ** values[:, 4]
    found = {
        name: Interval.around(column[0], column[1:]) for name, column in zip(NAMES, values.T, strict=True)
    }
    loose = {name for name in ("E", "alpha", "beta") if found[name].high > 3 * found[name].low}
    loose |= {name for name in ("alpha", "beta") if found[name].high > 0.99 * _EXPONENTS[1]}
    loose |= {name for name, gone in zip(("E", "alpha", "beta"), vanishes, strict=True) if gone}
    loose |= {scale for scale, exponent in (("A", "alpha"), ("B", "beta")) if exponent in loose}
    return Law(
        parameters=found,
        objective=float(huber(_HUBER, residuals).sum()),
        error=float(np.sqrt(np.mean(residuals**2))),
        unidentified=[name for name in NAMES if name in loose],
    )


def _predict(values: np.ndarray, n: np.ndarray, d: np.ndarray) -> np.ndarray:
    floor, a, alpha, b, beta = values
    return floor + a * np.exp(-alpha * n) + b * np.exp(-beta * d)


def _fit(n: np.ndarray, d: np.ndarray, loss: np.ndarray, grid: int, evaluations: int) -> np.ndarray:
    def project(alpha: float, beta: float) -> tuple[float, list[float]]:
        """With the exponents fixed, E, A and B are linear."""
        basis = np.stack([n**0, np.exp(-alpha * n), np.exp(-beta * d)], 1) / loss[:, None]
        (floor, a, b), norm = nnls(basis, np.ones(len(loss)))
        return norm, [floor, a, alpha, b, beta]

    def jacobian(values: np.ndarray) -> np.ndarray:
        _, a, alpha, b, beta = values
        by_size, by_data = np.exp(-alpha * n), np.exp(-beta * d)
        columns = [n**0, by_size, -a * n * by_size, by_data, -b * d * by_data]
        return np.stack(columns, 1) / _predict(values, n, d)[:, None]

    exponents = np.geomspace(0.05, 2, grid)
    _, start = min(project(alpha, beta) for alpha, beta in product(exponents, exponents))
    least, most = _EXPONENTS
    return least_squares(
        lambda values: np.log(_predict(values, n, d) / loss),
        start,
        jacobian,
        bounds=([0, 0, least, 0, least], [np.inf, np.inf, most, np.inf, most]),
        loss="huber",
        f_scale=_HUBER,
        max_nfev=evaluations,
        ftol=1e-13,
        xtol=1e-13,
        gtol=1e-15,
    ).x
