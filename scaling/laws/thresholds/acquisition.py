"""Acquisition functions: the sizes at which another run would narrow a finding most."""

import numpy as np
from jaxtyping import Float

_CLOSEST = 1.5  # sizes nearer than this factor get none between them
_MORE_SEEDS = 0.05  # the share of variance that they remove at one size: most of it is the passages'


def candidates(x: Float[np.ndarray, "points"]) -> Float[np.ndarray, "candidates"]:
    """The measured sizes, those midway between them, and one more at each end."""
    ratio = np.clip(np.median(x[1:] / x[:-1]), 2, 4) if len(x) > 1 else 4
    between = np.sqrt(x[1:] * x[:-1])[x[1:] >= _CLOSEST * x[:-1]]
    return np.sort(np.r_[x[0] / ratio, x, between, x[-1] * ratio])


def variance_explained(
    sizes: Float[np.ndarray, "candidates"],
    accuracies: Float[np.ndarray, "draws candidates"],
    noise: Float[np.ndarray, "draws"],
    answers: Float[np.ndarray, "draws"],
) -> dict[float, float]:
    """For each size, the share of the answers' variance that one more point there would explain.

    Over the curves that are still possible, that is the squared correlation of the answer with the new point.
    """
    spread = accuracies.clip(0, 1) - accuracies.clip(0, 1).mean(0)
    variance = np.mean(spread**2, 0) + np.mean(noise**2) + 1e-12
    shares = (answers @ spread / len(answers)) ** 2 / variance / (np.var(answers) + 1e-6)
    return dict(zip(sizes.tolist(), shares.tolist(), strict=True))


def extend(x: Float[np.ndarray, "points"], *, down: bool = False) -> dict[float, float]:
    """The size to try when the answer lies outside the measured range."""
    return {float(candidates(x)[0 if down else -1]): 1.0}


def bracket(x: Float[np.ndarray, "points"], size: float) -> dict[float, float]:
    """The measured sizes on either side of an interpolated `size`, and any candidate between them.

    The shares are rough: the wider the gap, the more is gained by halving it.
    """
    after = int(np.clip(np.searchsorted(x, size), 1, len(x) - 1))
    low, high = float(x[after - 1]), float(x[after])
    between = (
        {float(np.sqrt(low * high)): min(0.75, np.log(high / low) / 2)} if high >= _CLOSEST * low else {}
    )
    return {low: _MORE_SEEDS, high: _MORE_SEEDS} | between


def fill(x: Float[np.ndarray, "points"]) -> dict[float, float]:
    """The sizes to try when there are too few to say anything."""
    return {float(size): 1.0 for size in np.setdiff1d(candidates(x), x)}
