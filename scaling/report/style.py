"""What all figures share: fonts, grid and size axes."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.font_manager import fontManager
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from scaling.sizes import format_size

FIT: dict[str, Any] = {"color": "0.15", "linestyle": "--", "linewidth": 1.1}
BASELINE: dict[str, Any] = {"color": "0.45", "linestyle": ":", "linewidth": 1.4}
IDEAL: dict[str, Any] = {"color": "0.45", "linestyle": "-.", "linewidth": 1.2}
THRESHOLD: dict[str, Any] = {"color": "0.15", "linestyle": "-", "linewidth": 1.1}
MARKERS = "osD^vP<>X"
_WIDE_FONTS = ("Noto Sans", "Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei", "WenQuanYi Zen Hei")


@contextmanager
def paper_style() -> Iterator[None]:
    installed = {font.name for font in fontManager.ttflist}
    settings: Any = {
        "font.family": ["DejaVu Sans", *(font for font in _WIDE_FONTS if font in installed), "sans-serif"],
        "text.parse_math": False,  # a $ in a corpus's name is a dollar sign
        "text.usetex": False,
        "figure.autolayout": False,
        "figure.constrained_layout.use": False,
        "svg.fonttype": "none",  # text stays text, and the browser finds a font for any script
        "svg.hashsalt": "civ-scaling",
        "pdf.fonttype": 42,
        "grid.color": "0.92",
    }
    with (
        sns.axes_style("whitegrid"),
        sns.plotting_context("paper", font_scale=1.1),
        mpl.rc_context(settings),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing from font|Matplotlib currently does not support")
        yield


def size_axis(ax: Axes) -> None:
    """Make the x axis logarithmic, with ticks like 30k."""
    if not ax.has_data() or not np.isfinite(ax.dataLim.x0):
        ax.set_xlim(1, 10)
    ax.set_xscale("log")
    low, high = ax.get_xlim()
    ticks_in_a_decade = (1, 2, 5) if high < 20 * low else (1, 3) if high < 500 * low else (1,)
    ax.xaxis.set_major_locator(LogLocator(subs=ticks_in_a_decade, numticks=12))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda size, _: format_size(size)))
    ax.xaxis.set_minor_locator(NullLocator())
