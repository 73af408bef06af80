"""Actors' scores, as `scaling agents` and `scaling tasks` print them with --json."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from scaling.figures.style import dots, drawing, key, legend_beside, look, name_rows, short
from scaling.laws.curve import IntervalJson

Intervals = Mapping[str, IntervalJson]


def plot_agents(agents: Intervals, *, ax: Axes | None = None) -> Axes:
    with drawing(ax, 7.5, 1.1 + 0.35 * len(agents)) as ax:
        dots(ax, range(len(agents)), agents.values(), **look(0))
        ax.axvline(0, color="0.45", linewidth=1)
        name_rows(ax, agents)
        ax.set_xlabel("Universal intelligence (reward per cycle), with 95% intervals")
    return ax


def plot_fields(actors: dict[str, Intervals], *, ax: Axes | None = None) -> Axes:
    """A row for each field, and in it a mark for each actor."""
    fields = list(next(iter(actors.values())))
    height = max(1.1 + len(fields) * (0.3 + 0.12 * len(actors)), 0.8 + 0.25 * len(actors))
    with drawing(ax, 8.5, height) as ax:
        for n, scores in enumerate(actors.values()):
            dots(
                ax, np.arange(len(fields)) + 0.7 * ((n + 0.5) / len(actors) - 0.5), scores.values(), **look(n)
            )
        name_rows(ax, fields)
        ax.set(xlim=(-0.03, 1.03), xlabel="Task intelligence, with 95% intervals")
        ax.xaxis.set_major_formatter(PercentFormatter(1))
        legend_beside(ax, [key(short(name), **look(n)) for n, name in enumerate(actors)])
    return ax
