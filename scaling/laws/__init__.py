"""Curves, laws and findings, with intervals. NumPy and SciPy only."""

from scaling.laws.advice import Advice, best_sizes, size_for
from scaling.laws.choice import Choice, choose_law
from scaling.laws.convergence import Baseline, find_convergence, moves
from scaling.laws.curve import Curve, Interval
from scaling.laws.emergence import find_emergence
from scaling.laws.finding import Finding
from scaling.laws.forecast import Forecast, Prediction
from scaling.laws.forms import FORMS
from scaling.laws.isoflop import IsoFlop, fit_isoflop
from scaling.laws.law import Law, fit_law
from scaling.laws.products import explain_surge
from scaling.laws.runs import Runs

__all__ = [
    "FORMS",
    "Advice",
    "Baseline",
    "Choice",
    "Curve",
    "Finding",
    "Forecast",
    "Interval",
    "IsoFlop",
    "Law",
    "Prediction",
    "Runs",
    "best_sizes",
    "choose_law",
    "explain_surge",
    "find_convergence",
    "find_emergence",
    "fit_isoflop",
    "fit_law",
    "moves",
    "size_for",
]
