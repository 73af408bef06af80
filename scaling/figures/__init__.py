"""Every figure, as a function that draws on `ax`, or on a new figure, and returns the axes.

`results` is an opened study, or what its results.json holds. docs/python.md lists them all.
"""

from scaling.figures.achievement import plot_agents, plot_fields
from scaling.figures.curves import plot_complexity, plot_curves, plot_fitted
from scaling.figures.findings import plot_scores, plot_thresholds
from scaling.figures.gaps import plot_gap_by_alien_size, plot_gap_by_era, plot_gap_parts, plot_gaps
from scaling.figures.models import plot_attention, plot_embeddings, plot_surprise
from scaling.figures.style import paper_style
from scaling.figures.transfers import plot_red_and_blue
from scaling.figures.trees import plot_tree

__all__ = [
    "paper_style",
    "plot_agents",
    "plot_attention",
    "plot_complexity",
    "plot_curves",
    "plot_embeddings",
    "plot_fields",
    "plot_fitted",
    "plot_gap_by_alien_size",
    "plot_gap_by_era",
    "plot_gap_parts",
    "plot_gaps",
    "plot_red_and_blue",
    "plot_scores",
    "plot_surprise",
    "plot_thresholds",
    "plot_tree",
]
