"""What a budget study shows: the loss of each size on each budget, and the best size for a budget."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from scaling.figures import style
from scaling.figures.curves import PARAMS, chosen, label_axes
from scaling.figures.style import drawing, key, look_of
from scaling.parsing.sizes import format_size
from scaling.results.schema import Results, scores
from scaling.results.wording import AXES, UNITS, best_size_growth, label, number

_LOWEST: dict[str, Any] = {"color": "0.1", "marker": "D", "markersize": 5, "linestyle": "", "zorder": 4}


def plot_isoflop(results: Results, corpus: str, *, legend: bool = True, ax: Axes | None = None) -> Axes:
    """Loss against model size for each budget or data size. FLOP budgets have their parabolas."""
    found, colours = chosen(results, [corpus])[corpus], _colours(results)
    valleys = found["law"].get("isoflop", {}).get("valleys", [])
    fits = zip(valleys, found["law"].get("parabolas", []), strict=True)
    parabolas = {round(valley["flops"]): parabola for valley, parabola in fits}
    with drawing(ax, 8) as ax:
        for level, colour in colours.items():
            points = [point for point in found["grid"] if point["data"] == level]
            y, low, high = style.ends(scores(point)["bits_per_symbol"] for point in points)
            x, line = [point["params"] for point in points], "" if level in parabolas else ":"
            ax.errorbar(x, y, np.abs([y - low, high - y]), color=colour, fmt=f"o{line}", markersize=4)
            if parabola := parabolas.get(level):
                ax.plot(parabola["params"], parabola["loss"], color=colour, gid="parabola")
        ax.plot([at["params"] for at in valleys], [at["loss"] for at in valleys], **_LOWEST, gid="lowest")
        label_axes(ax, results, "bits_per_symbol", "params")
        exponent = best_size_growth(found)
        title = style.literal(style.short(label(corpus, found)))
        ax.set_title(f"{title}\na = {number(exponent, '.2f')}" if exponent else title)
        if legend:
            style.legend_beside(ax, budget_keys(results))
    return ax


def plot_best_size(
    results: Results, *, corpora: Sequence[str] | None = None, legend: bool = True, ax: Axes | None = None
) -> Axes:
    """The best size against FLOPs: the parabolas' lowest points with their line, or else the law's advice."""
    shown, keys = chosen(results, corpora), []
    with drawing(ax, 9 + 3 * (len(shown) > 14), 4.2 + 1.8 * (len(shown) > 7)) as ax:
        ax.set(xscale="log", yscale="log")
        for (name, corpus), shift in zip(shown.items(), style.shifts(len(shown)), strict=True):
            look, law = look_of(results, name), corpus["law"]
            keys.append(one := key(label(name, corpus), **look))
            if exponent := best_size_growth(corpus):
                flops, params = np.array([(at["flops"], at["params"]) for at in law["isoflop"]["valleys"]]).T
                coefficient = law["isoflop"]["parameters"]["param_coefficient"]["estimate"]
                ax.plot(flops, params, linestyle="", markersize=5, **look)
                ax.plot(flops, coefficient * flops ** exponent["estimate"], color=look["color"])
                one.set_label(f"{one.get_label()}\na = {number(exponent, '.2f')}")
            elif advice := list[Any](law.get("compute_optimal", [])):
                style.sizes_or_bounds(
                    ax, [at["flops"] for at in advice], [at["params"] for at in advice], look, shift
                )
                one.set_label(f"{one.get_label()}\nby its law of the loss")
        if not ax.has_data():
            style.note(ax, "needs a law in both model size and budget")
        style.size_axis(ax)
        style.size_axis(ax, "y")
        ax.set(xlabel=AXES["flops"], ylabel=PARAMS, title="Best size for a budget")
        if legend:
            style.legend_beside(ax, keys)
    return ax


def budget_keys(results: Results) -> list[Line2D]:
    unit = UNITS[results["axis"]]
    keys = [
        key(f"{format_size(at)} {unit}", color=colour, marker="o") for at, colour in _colours(results).items()
    ]
    fitted = any("isoflop" in corpus["law"] for corpus in results["corpora"].values())
    return keys + [key("Lowest of its parabola", **_LOWEST)] * fitted


def _colours(results: Results) -> dict[int, Any]:
    """By budget, the same for every corpus."""
    levels = sorted({point["data"] for corpus in results["corpora"].values() for point in corpus["grid"]})
    return dict(zip(levels, sns.color_palette("crest", len(levels)), strict=True))
