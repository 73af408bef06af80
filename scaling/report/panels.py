"""Single plots of a corpus's results. Each draws on the axes that it is given."""

from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from scaling.report.style import BASELINE, FIT, IDEAL, THRESHOLD, size_axis
from scaling.report.wording import AXES
from scaling.training.metrics import COMPOSITE

Ladder = Literal["params", "data"]
Corpus = dict[str, Any]  # as in results.json

METRIC_LABELS = {
    "accuracy": "Next-symbol accuracy",
    "bits_per_symbol": "Loss (bits per symbol)",
    COMPOSITE: "Next 4 symbols all right",
}
_FINDINGS = {
    ("params", "accuracy"): "convergence",
    ("params", COMPOSITE): "emergence_by_params",
    ("data", COMPOSITE): "emergence",
}


class Look(NamedTuple):
    color: tuple[float, float, float]
    marker: str


def plot_curve(ax: Axes, corpus: Corpus, ladder: Ladder, metric: str, look: Look) -> None:
    """Measured points with their 95% band. Points stopped by a cap are hollow."""
    points = [point for point in corpus["curves"][ladder] if metric in point]
    x = np.array([point[ladder] for point in points], float)
    y, low, high = (np.array([point[metric][key] for point in points]) for key in ("estimate", "low", "high"))
    capped = np.array([point["capped"] for point in points], bool)
    ax.fill_between(x, low.clip(0), high, color=look.color, alpha=0.18, linewidth=0)
    ax.plot(x, y, color=look.color, marker=look.marker, markersize=5)
    ax.plot(x[capped], y[capped], look.marker, color=look.color, markerfacecolor="white", markersize=6)


def plot_explanation(ax: Axes, corpus: Corpus, ladder: Ladder, metric: str) -> None:
    """The fit, the threshold and the baseline that belong to this curve."""
    if metric == "bits_per_symbol" and ladder in corpus["law"].get("fit", {}):
        ax.plot([point[ladder] for point in corpus["curves"][ladder]], corpus["law"]["fit"][ladder], **FIT)
    finding = corpus.get(_FINDINGS.get((ladder, metric), ""), {})
    if "fit" in finding:
        ax.plot(finding["fit"]["x"], finding["fit"]["y"], **FIT)
    if finding.get("verdict") == "found":
        ax.axvspan(finding["low"], finding["high"], color="0.5", alpha=0.15, linewidth=0)
        ax.axvline(finding["estimate"], **THRESHOLD)
    baselines = corpus["baselines"]
    if ladder == "params" and (baseline := baselines[baselines["best"]][metric]) is not None:
        ax.axhline(baseline, **BASELINE)
    if (ideal := baselines.get("solomonoff", {}).get(metric)) is not None:
        ax.axhline(ideal, **IDEAL)


def plot_two_part(ax: Axes, corpus: Corpus, look: Look) -> None:
    """As a share of the raw length, with a ring around the least."""
    found = corpus["complexity"]
    x, raw = [point["params"] for point in found["curve"]], found["raw_bits"]
    y, low, high = (
        [point["bits"][key] / raw for point in found["curve"]] for key in ("estimate", "low", "high")
    )
    ax.fill_between(x, low, high, color=look.color, alpha=0.18, linewidth=0)
    ax.plot(x, y, color=look.color, marker=look.marker, markersize=5)
    ax.plot(
        found["minimum"]["params"],
        min(y),
        "o",
        color=look.color,
        markerfacecolor="none",
        markeredgewidth=1.3,
        markersize=12,
    )


def label_axes(ax: Axes, ladder: Ladder, metric: str, axis: str) -> None:
    size_axis(ax)
    ax.set_xlabel(
        "Parameters (without embeddings)" if ladder == "params" else AXES[axis][0].upper() + AXES[axis][1:]
    )
    ax.set_ylabel(METRIC_LABELS.get(metric, "Task intelligence"))
    if metric != "bits_per_symbol":
        ax.yaxis.set_major_formatter(PercentFormatter(1))


def key(**style: Any) -> Line2D:
    """A line for a legend."""
    return Line2D([], [], **style)
