"""Figures of actors' scores. Each draws on `ax`, or on a new figure."""

from typing import Any

import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from scaling.report.style import MARKERS

Intervals = dict[str, dict[str, Any]]


def plot_agents(agents: Intervals, ax: Axes | None = None) -> Axes:
    ax = ax or Figure(figsize=(6.5, 1.1 + 0.35 * len(agents)), layout="constrained").subplots()
    _dots(ax, agents, 0, color=sns.color_palette("colorblind")[0], marker="o")
    ax.axvline(0, color="0.45", linewidth=1)
    _rows(ax, list(agents))
    ax.set_xlabel("Universal intelligence (reward a cycle), with 95% intervals")
    return ax


def plot_fields(actors: dict[str, Intervals], ax: Axes | None = None) -> Axes:
    """A row for each field, and in it a mark for each actor."""
    fields, colours = list(next(iter(actors.values()))), sns.color_palette("colorblind")
    height = max(1.1 + len(fields) * (0.3 + 0.12 * len(actors)), 0.8 + 0.25 * len(actors))
    ax = ax or Figure(figsize=(8.5, height), layout="constrained").subplots()
    marks = [
        _dots(
            ax,
            scores,
            0.7 * ((n + 0.5) / len(actors) - 0.5),
            color=colours[n % len(colours)],
            marker=MARKERS[n % len(MARKERS)],
        )
        for n, scores in enumerate(actors.values())
    ]
    _rows(ax, fields)
    ax.set(xlim=(-0.03, 1.03), xlabel="Task intelligence, with 95% intervals")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(marks, list(map(_short, actors)), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax


def _dots(ax: Axes, intervals: Intervals, shift: float, **look: Any) -> Any:
    middle, low, high = (
        np.array([one[end] for one in intervals.values()]) for end in ("estimate", "low", "high")
    )
    return ax.errorbar(
        middle,
        np.arange(len(middle)) + shift,
        xerr=[middle - low, high - middle],
        linestyle="",
        markersize=5,
        **look,
    )


def _rows(ax: Axes, names: list[str]) -> None:
    ax.set_yticks(range(len(names)), list(map(_short, names)))
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.grid(False, axis="y")


def _short(name: str) -> str:
    """The end of a long path tells more than its start."""
    return name if len(name) <= 32 else f"…{name[-31:]}"
