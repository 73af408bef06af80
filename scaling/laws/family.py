"""Least squares for many curves at once, with no starting point to choose."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float


@dataclass(frozen=True)
class Family:
    """Curves that are linear in a few coefficients, on a grid of their other parameters."""

    bases: Float[np.ndarray, "grid points coefficients"]
    rising: bool = False  # the last coefficient must be positive

    def fit(self, rows: Float[np.ndarray, "rows points"]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each row: the best grid point, its coefficients and its sum of squared residuals."""
        coefficients = np.linalg.pinv(self.bases) @ rows.T
        squares = np.sum((self.bases @ coefficients - rows.T) ** 2, 1)
        if self.rising:
            squares[coefficients[:, -1] <= 0] = np.inf
        best, row = squares.argmin(0), np.arange(len(rows))
        return best, coefficients[best, :, row], squares[best, row]
