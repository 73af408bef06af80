"""What all figures share: fonts, colours, axes and legends."""

import textwrap
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import matplotlib as mpl
import numpy as np
import seaborn as sns
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.font_manager import fontManager
from matplotlib.lines import Line2D
from matplotlib.path import Path
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator
from matplotlib.transforms import offset_copy

from scaling.evaluation.metrics import metric_named
from scaling.laws.curve import IntervalJson
from scaling.laws.finding import Bounds
from scaling.parsing.sizes import format_size
from scaling.results.schema import Results

_LEAST_SPAN = 0.001  # of an axis of accuracy; on less, a fit's rounding would look like a surge

FIT: dict[str, Any] = {"color": "0.15", "linestyle": "--", "linewidth": 1.1}
BASELINE: dict[str, Any] = {"color": "0.45", "linestyle": ":", "linewidth": 1.4}
IDEAL: dict[str, Any] = {"color": "0.45", "linestyle": "-.", "linewidth": 1.2}
THRESHOLD: dict[str, Any] = {"color": "0.15", "linestyle": "-", "linewidth": 1.1}
_ARROW = np.array([(0, 0), (0, 1), (-0.22, 0.7), (0, 1), (0.22, 0.7), (0, 1)])
AT_LEAST: dict[str, Any] = {
    "marker": Path(_ARROW),
    "markersize": 22,
    "markeredgewidth": 1,
    "fillstyle": "none",
    "linestyle": "",
    "gid": "at least",
}
AT_MOST: dict[str, Any] = AT_LEAST | {"marker": Path(-_ARROW), "gid": "at most"}
PALETTE = sns.color_palette("colorblind")
PALETTE[8] = (0.2, 0.13, 0.53)  # indigo, since yellow is lost on white
_MARKERS = "osD^vP<>X"
_WIDE_FONTS = ("Noto Sans", "Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei", "WenQuanYi Zen Hei")


@contextmanager
def paper_style() -> Iterator[None]:
    """The report's fonts and grid, for the axes that are made within."""
    installed = {font.name for font in fontManager.ttflist}
    settings: Any = {
        "font.family": ["DejaVu Sans", *(font for font in _WIDE_FONTS if font in installed), "sans-serif"],
        "text.parse_math": True,  # or what `literal` adds would show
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


@contextmanager
def drawing(ax: Axes | None, width: float = 6.4, height: float = 4.2) -> Iterator[Axes]:
    """`ax`, or else the axes of a new figure of that many inches, which a notebook or `pyplot.show` shows."""
    # The figure comes first, since leaving the style would undo what a notebook sets up with its first.
    figure = ax.figure if ax else pyplot.figure(figsize=(width, height), layout="constrained")
    with paper_style():
        yield ax or figure.subplots()


def look(number: int) -> dict[str, Any]:
    """A colour and a marker. Ten of one and nine of the other give 90 different pairs."""
    return {"color": PALETTE[number % len(PALETTE)], "marker": _MARKERS[number % len(_MARKERS)]}


def look_of(results: Results, corpus: str) -> dict[str, Any]:
    """The same in every figure of a study."""
    return look(list(results["corpora"]).index(corpus))


def key(label: str, **style: Any) -> Line2D:
    """A line for a legend."""
    return Line2D([], [], label=literal(textwrap.fill(label, 34)), **style)


def legend_beside(ax: Axes, keys: Sequence[Line2D], title: str | None = None) -> None:
    """The labels are passed apart, or one that begins with an underscore would be dropped."""
    labels = [str(key.get_label()) for key in keys]
    title, ncols = title and literal(title), 1 + (len(keys) - 1) // 14
    ax.legend(keys, labels, title=title, frameon=False, loc="upper left", bbox_to_anchor=(1, 1), ncols=ncols)


def band(ax: Axes, x: Sequence[float], intervals: Iterable[IntervalJson], **style: Any) -> np.ndarray:
    """A line in its 95% band. Returns the estimates."""
    y, low, high = ends(intervals)
    ax.fill_between(x, low.clip(0), high, color=style["color"], alpha=0.17, linewidth=0)
    ax.plot(x, y, markersize=4.5, **style)
    return y


def dots(ax: Axes, rows: Iterable[float], intervals: Iterable[IntervalJson], **style: Any) -> None:
    """On each row, an estimate with its interval."""
    x, low, high = ends(intervals)
    ax.errorbar(x, list(rows), xerr=np.abs([x - low, high - x]), linestyle="", markersize=5, **style)


def sizes_or_bounds(
    ax: Axes, x: Sequence[float], sizes: Sequence[Bounds], look: dict[str, Any], shift: float = 0
) -> None:
    """Estimates with their intervals; a bound is hollow, with an arrow to the side on which the size lies.

    All are drawn `shift` points to the right, so that corpora stand apart. The axes must be logarithmic.
    """
    estimate, low, high = ends(sizes)
    bound = np.where(np.isnan(estimate), np.fmin(low, high), np.nan)
    y, at = np.fmin(estimate, bound), np.asarray(x, float)
    moved = offset_copy(ax.transData, ax.get_figure(root=True), shift, units="points")
    shared: dict[str, Any] = {"color": look["color"], "transform": moved}
    ax.plot(at, y, linestyle=":", linewidth=0.9, **shared)
    ax.vlines(at, np.where(np.isnan(estimate), np.nan, low), high, linewidth=1, **shared)
    ax.plot(at, estimate, marker=look["marker"], markersize=5, gid="estimate", **shared)
    for unknown, arrow, room in ((high, AT_LEAST, 1.7), (low, AT_MOST, 1 / 1.7)):
        if (here := np.isnan(unknown) & np.isfinite(bound)).any():
            ax.plot(at[here], bound[here], **arrow, **shared)
            ax.update_datalim(np.c_[at, room * bound][here])
    ax.plot(at, bound, marker=look["marker"], markersize=5, markerfacecolor="white", linestyle="", **shared)
    ax.update_datalim(np.c_[np.tile(at, 3), np.r_[y, low, high]])
    ax.set_xmargin(0.1)  # for the shift
    ax.autoscale_view()


def shifts(count: int) -> np.ndarray:
    """For so many corpora at one size, in points."""
    return (np.arange(count) - (count - 1) / 2) * min(1.5, 9 / max(count, 1))


def ends(intervals: Iterable[IntervalJson | Bounds]) -> np.ndarray:
    """Three rows: the estimates, the lows and the highs. What is not known is NaN."""
    rows = [[one["estimate"], one["low"], one["high"]] for one in intervals]
    return np.array(rows, float).reshape(-1, 3).T


def note(ax: Axes, text: str, row: int | None = None) -> None:
    """In place of what a row, or the whole panel, would show."""
    y, transform = (0.5, ax.transAxes) if row is None else (row, ax.get_yaxis_transform())
    position: dict[str, Any] = {"transform": transform, "ha": "center", "va": "center_baseline"}
    ax.text(0.5, y, text, color="0.35", fontsize="small", **position)


def name_rows(ax: Axes, names: Iterable[str]) -> None:
    """From the top down."""
    names = [literal(short(name)) for name in names]
    ax.set_yticks(range(len(names)), names)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.grid(False, axis="y")


def literal(text: str) -> str:
    """A user's text, so that Matplotlib takes no part of it for mathematics."""
    return text.replace("$", r"\$")


def short(name: str, most: int = 34) -> str:
    """Both ends are kept: a path tells most by its end, and so does a name that ends in "(synthetic)"."""
    return name if len(name) <= most else f"{name[: most // 2 - 1]}…{name[-most // 2 :]}"


def metric_axis(axis: Axis, metric: str) -> None:
    axis.set_label_text(metric_named(metric).title)
    if metric_named(metric).upper_limit == 1:
        axis.set_major_formatter(FuncFormatter(lambda share, _: f"{round(100 * share, 6):g}%"))
        if np.isfinite(low := axis.get_data_interval()[0]):
            axis.set_data_interval(low, low + _LEAST_SPAN)  # it only ever widens
            axis.axes.autoscale_view()


def size_axis(ax: Axes, which: Literal["x", "y"] = "x") -> None:
    """Make an axis logarithmic, with ticks like 30k."""
    axis = ax.xaxis if which == "x" else ax.yaxis
    if not ax.has_data() or not np.isfinite(axis.get_data_interval()[0]):
        ax.set(**{f"{which}lim": (1, 10)})
    ax.set(**{f"{which}scale": "log"})
    low, high = sorted(axis.get_view_interval())
    ticks_in_a_decade = (1, 2, 5) if high < 20 * low else (1, 3) if high < 500 * low else (1,)
    axis.set_major_locator(LogLocator(subs=ticks_in_a_decade, numticks=12))
    axis.set_major_formatter(FuncFormatter(lambda size, _: format_size(size)))
    axis.set_minor_locator(NullLocator())


def ticks_at(ax: Axes, values: Iterable[float], scale: float = 1) -> None:
    """On the x axis, at just these values. Their labels are `scale` times them."""
    ticks = sorted(set(values))
    ax.set_xticks(ticks, [f"{scale * tick:g}" for tick in ticks])
    ax.xaxis.set_minor_locator(NullLocator())
