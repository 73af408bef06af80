"""Laws and thresholds from anyone's table of runs: a DataFrame, or a file as people save it."""

from scaling.tables.fits import Fit, fit
from scaling.tables.thresholds import Threshold, threshold

__all__ = ["Fit", "Threshold", "fit", "threshold"]
