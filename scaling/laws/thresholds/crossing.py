"""Where a rising curve crosses zero, between the sizes that were measured."""

import numpy as np
from jaxtyping import Float
from scipy.special import expit, logit

from scaling.laws.curve import Interval

Rows = Float[np.ndarray, "1+replicates"]  # an estimate, and then its replicates

_LEAST_BLUR, _BLUR = 0.12, 0.07  # of the logit of a crossing's place in its gap
_SHARED = 0.85  # of that variance, between streams: the curves of one corpus bend alike


def crossings(
    logs: Float[np.ndarray, "points"], rows: Float[np.ndarray, "1+replicates points"], stream: int = 0
) -> Rows:
    """The log size at which each row crosses zero, or the nearer end of `logs`.

    The rows come on a scale on which they are nearly straight. But nothing holds a curve to that between two
    sizes, so each replicate is moved within its gap, and the further the more the curve jumps across it.
    """
    if len(logs) == 1:
        return np.full(len(rows), logs[0])
    rising = (np.maximum.accumulate(rows, 1) + np.minimum.accumulate(rows[:, ::-1], 1)[:, ::-1]) / 2
    after, every = np.sum(rising < 0, 1).clip(1, len(logs) - 1), np.arange(len(rows))
    below, jump = rising[every, after - 1], rising[every, after] - rising[every, after - 1]
    share = (-below / jump.clip(1e-12)).clip(0, 1)
    common, own = (np.random.default_rng(seed).standard_normal(len(rows)) for seed in ([0, 0], [1, stream]))
    blur = (_LEAST_BLUR + _BLUR * jump**2) * (np.sqrt(_SHARED) * common + np.sqrt(1 - _SHARED) * own)
    blur[0] = 0
    return logs[after - 1] + expit(logit(share) + blur) * (logs[after] - logs[after - 1])


def size_interval(logs: Rows) -> Interval:
    """Rounded, so that a measured size comes back whole."""
    return Interval(*(float(f"{np.exp(end):.9g}") for end in Interval.of_rows(logs)))
