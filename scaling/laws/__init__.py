"""Curves, laws and findings, with intervals. NumPy and SciPy only."""

from scaling.laws.chinchilla import Law, fit_chinchilla
from scaling.laws.convergence import Baseline, find_convergence, moves
from scaling.laws.curve import Curve, Interval
from scaling.laws.emergence import find_emergence
from scaling.laws.finding import Finding

__all__ = [
    "Baseline",
    "Curve",
    "Finding",
    "Interval",
    "Law",
    "find_convergence",
    "find_emergence",
    "fit_chinchilla",
    "moves",
]
