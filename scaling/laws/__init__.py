"""Curves, laws and findings, with intervals. NumPy and SciPy only."""

from scaling.laws.curve import Curve, Interval
from scaling.laws.finding import Finding
from scaling.laws.fitting.advice import Advice, best_sizes, size_for
from scaling.laws.fitting.choice import Choice, choose_law
from scaling.laws.fitting.forecast import Forecast, Prediction
from scaling.laws.fitting.forms import FORMS
from scaling.laws.fitting.isoflop import IsoFlop, fit_isoflop
from scaling.laws.fitting.law import Law, fit_law
from scaling.laws.fitting.runs import Runs
from scaling.laws.thresholds.convergence import Baseline, find_convergence
from scaling.laws.thresholds.emergence import find_emergence
from scaling.laws.thresholds.half_solved import HalfSolved
from scaling.laws.thresholds.limits import against_other_data, moves
from scaling.laws.thresholds.products import compare_with_product

__all__ = [
    "FORMS",
    "Advice",
    "Baseline",
    "Choice",
    "Curve",
    "Finding",
    "Forecast",
    "HalfSolved",
    "Interval",
    "IsoFlop",
    "Law",
    "Prediction",
    "Runs",
    "against_other_data",
    "best_sizes",
    "choose_law",
    "compare_with_product",
    "find_convergence",
    "find_emergence",
    "fit_isoflop",
    "fit_law",
    "moves",
    "size_for",
]
