"""Seeds that move a whole curve along the sizes."""

import numpy as np
from scipy.special import fdtri, stdtrit

from scaling.laws.curve import Interval
from scaling.laws.thresholds.posterior import Posterior

_SHIFTS = np.linspace(-2, 2, 81)  # of log size
_SIGNIFICANT = 0.95


def with_seed_shifts(size: Interval, posterior: Posterior) -> Interval:
    """`size`, at least as wide as Student's interval for the mean shift, if the seeds surely differ by one.

    A fit takes a shift for noise at the few sizes where the curve is steep, and explains much of it away. So
    each seed's whole curve is matched with the fitted one, moved along the sizes and up or down.
    """
    curve = posterior.evidence.curve
    if not (curve.repeated and curve.tallies):
        return size
    sums, counts = curve.tallies
    scored = np.isfinite(sums) @ counts
    shared = (scored > 0).all(0)
    if (seeds := int(shared.sum())) < 2:
        return size
    scores = (np.nansum(sums, 2)[:, shared] / scored[:, shared]).T
    logs = np.log(curve.x)
    dense = np.linspace(logs[0] + _SHIFTS[0], logs[-1] + _SHIFTS[-1], 100)
    fitted = np.median(posterior(np.exp(dense))[:200], 0).clip(0, 1)
    moved = np.interp(logs - _SHIFTS[:, None], dense, fitted) - np.interp(logs, dense, fitted)
    residuals = scores - scores.mean(0)
    misfits = np.var(residuals[:, None] - moved, 2)
    left, freedom = misfits.min(1).sum(), len(logs) - 2
    if (np.var(residuals, 1).sum() - left) * freedom <= left * fdtri(
        seeds - 1, (seeds - 1) * freedom, _SIGNIFICANT
    ):
        return size
    reach = stdtrit(seeds - 1, 0.975) * np.std(_SHIFTS[misfits.argmin(1)], ddof=1) / np.sqrt(seeds)
    # The fit gave those sizes little weight, so it may itself lie to one side of the seeds' mean.
    aside = _SHIFTS[np.var(scores.mean(0) - np.interp(logs, dense, fitted) - moved, 1).argmin()]
    low, high = size.estimate * np.exp([min(aside, 0) - reach, max(aside, 0) + reach])
    return Interval(size.estimate, float(min(size.low, low)), float(max(size.high, high)))
