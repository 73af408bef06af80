"""Figures of transfers: red against blue, all pairs at once, and the gap against era and alien size."""

import math
import textwrap
from collections.abc import Iterator
from typing import Any

import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from scipy.cluster.hierarchy import dendrogram, linkage

from scaling.report.panels import METRIC_LABELS, key
from scaling.report.style import THRESHOLD, size_axis
from scaling.report.wording import alien_label, class_words, local_label, slug

Pair = dict[str, Any]  # as in results.json

_PALETTE = sns.color_palette("colorblind")
_CURVES: dict[str, dict[str, Any]] = {
    "blue": {"color": _PALETTE[0], "marker": "o", "label": "Blue: local data alone"},
    "red": {"color": "#c7301c", "marker": "s", "label": "Red: the alien first"},
    "enciphered": {"color": _PALETTE[1], "marker": "^", "linestyle": "--", "label": "Red, enciphered"},
}
_GAP = "Largest gap (points)"


def transfer_figures(pairs: list[Pair]) -> Iterator[tuple[str, str | None, Figure]]:
    """Each figure that the pairs allow, with its file's stem and any one local corpus that it is about."""
    if not (pairs := [pair for pair in pairs if pair["gap"]]):
        return
    yield "gaps", None, heat_map(pairs)
    for number, local in enumerate(dict.fromkeys(pair["local"] for pair in pairs), 1):
        yield (
            f"transfer-{number}-{slug(local)}",
            local,
            red_and_blue([pair for pair in pairs if pair["local"] == local]),
        )
    if len({pair["alien"] for pair in pairs if "year" in pair["about"]["alien"]}) > 1:
        figure = Figure(figsize=(8, 4.4), layout="constrained")
        plot_eras(figure.subplots(), pairs)
        yield "gap-by-era", None, figure
    if swept := [pair for pair in pairs if pair["sweep"]]:
        figure = Figure(figsize=(11, 4.4), layout="constrained")
        for ax, along in zip(figure.subplots(1, 2, sharey=True), ("alien_data", "params"), strict=True):
            plot_sweep(ax, swept, along)
        figure.legend(
            *figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
        )
        yield "gap-by-alien-size", None, figure


def red_and_blue(pairs: list[Pair]) -> Figure:
    columns = 2 if len(pairs) == 4 else min(len(pairs), 3)
    rows = math.ceil(len(pairs) / columns)
    figure = Figure(figsize=(max(3.7 * columns, 9), 3.1 * rows + 0.9), layout="constrained")
    for number, pair in enumerate(pairs, 1):
        plot_pair(figure.add_subplot(rows, columns, number, sharey=next(iter(figure.axes), None)), pair)
    figure.suptitle(f"Learning {local_label(pairs[0])}", fontweight="bold")
    keys = [key(**style) for name, style in _CURVES.items() if any(name in pair["curves"] for pair in pairs)]
    keys += [
        key(**THRESHOLD, label="The gap"),
        key(color=_PALETTE[0], linestyle=":", label="Blue's threshold"),
    ]
    if any(map(_starts_informed, pairs)):
        keys.append(
            key(color=_CURVES["red"]["color"], marker=">", linestyle="", label="Red with no local data")
        )
    figure.legend(handles=keys, loc="outside lower center", ncols=2 if columns < 3 else 3, frameon=False)
    return figure


def plot_pair(ax: Axes, pair: Pair, metric: str = "accuracy") -> None:
    """Red and blue with their 95% bands, the largest gap, and blue's threshold."""
    heights = {}
    for name in (name for name in _CURVES if name in pair["curves"]):
        points = pair["curves"][name]
        x = [point["data"] for point in points]
        y, low, high = ([point[metric][end] for point in points] for end in ("estimate", "low", "high"))
        ax.fill_between(x, low, high, color=_CURVES[name]["color"], alpha=0.15, linewidth=0)
        ax.plot(x, y, **_CURVES[name], markersize=4)
        heights[name] = y[x.index(pair["gaps"][metric]["data"])]
    ax.plot(
        [pair["gaps"][metric]["data"]] * 2,
        [heights["blue"], heights["red"]],
        **THRESHOLD,
        marker="_",
        zorder=5,
    )
    ax.axvline(pair["blue"]["threshold"], color=_PALETTE[0], linestyle=":")
    size_axis(ax)
    if _starts_informed(pair):  # zero has no place on a log axis, so it sits on the frame
        height, at_edge = pair["no_local_data"][metric]["estimate"], ax.get_yaxis_transform()
        ax.plot(0, height, ">", color=_CURVES["red"]["color"], transform=at_edge, clip_on=False)
        ax.update_datalim([(x[0], height)])
        ax.autoscale_view(scalex=False)
    ax.set(xlabel="Local training symbols", ylabel=METRIC_LABELS[metric])
    title = textwrap.shorten(alien_label(pair), 38, placeholder="…")
    ax.set_title(f"{title}\n{class_words(pair)}, {100 * pair['gap']['estimate']:+.1f} points")
    if metric != "bits_per_symbol":
        ax.yaxis.set_major_formatter(PercentFormatter(1))


def _starts_informed(pair: Pair) -> bool:
    """With no shared symbol, red begins at chance, which would only squash the axis."""
    return bool(pair["no_local_data"] and pair["pretraining"]["shared_symbols"])


def heat_map(pairs: list[Pair]) -> Figure:
    """The gap of every pair. The tree joins aliens whose gaps are alike, by average linkage."""
    aliens, locals_ = (
        list(dict.fromkeys(map(alien_label, pairs))),
        list(dict.fromkeys(map(local_label, pairs))),
    )
    gaps, words = (
        np.full((len(aliens), len(locals_)), np.nan),
        np.full((len(aliens), len(locals_)), "", object),
    )
    for pair in pairs:
        cell = aliens.index(alien_label(pair)), locals_.index(local_label(pair))
        gaps[cell] = 100 * pair["gap"]["estimate"]
        words[cell] = f"{gaps[cell]:+.1f}\n{class_words(pair)}"
    figure = Figure(figsize=(6 + 1.3 * len(locals_), 1.2 + 0.5 * len(aliens)), layout="constrained")
    tree, ax = figure.subplots(1, 2, width_ratios=[1.2, 1.3 * len(locals_) + 1])
    order = list(range(len(aliens)))
    if len(aliens) > 1:
        joined = linkage(np.where(np.isnan(gaps), np.nanmean(gaps, 0), gaps), "average")
        style = {"no_labels": True, "color_threshold": 0, "above_threshold_color": "0.3"}
        order = dendrogram(joined, ax=tree, orientation="left", **style)["leaves"][::-1]
    tree.axis("off")
    most, bar = max(np.nanmax(gaps), 2), {"label": _GAP, "pad": 0.02}
    sns.heatmap(
        gaps[order],
        ax=ax,
        annot=words[order],
        fmt="",
        cmap="rocket_r",
        vmin=0,
        vmax=most,
        linewidths=1,
        cbar_kws=bar,
    )
    ax.set_xticks(np.arange(len(locals_)) + 0.5, [textwrap.fill(name, 16) for name in locals_], rotation=0)
    ax.set_yticks(np.arange(len(aliens)) + 0.5, [textwrap.fill(aliens[row], 32) for row in order], rotation=0)
    ax.set_xlabel("Local corpus")
    ax.grid(False)
    return figure


def plot_eras(ax: Axes, pairs: list[Pair]) -> None:
    dated = [pair for pair in pairs if "year" in pair["about"]["alien"]]
    years = {pair["alien"]: pair["about"]["alien"]["year"] for pair in dated}
    for number, local in enumerate(dict.fromkeys(pair["local"] for pair in dated)):
        _gaps(
            ax,
            [(years[pair["alien"]], pair["gap"]) for pair in dated if pair["local"] == local],
            number,
            local,
            "",
        )
    # Names stand above the frame, spread out so that near years do not collide.
    names, (first, last) = sorted(years, key=years.__getitem__), (min(years.values()), max(years.values()))
    for place, name in zip(np.linspace(first, last, len(names)), names, strict=True):
        on_frame, line = ax.get_xaxis_transform(), {"arrowstyle": "-", "color": "0.6", "relpos": (0, 0)}
        ax.annotate(
            name[:24],
            (years[name], 1),
            (place, 1.08),
            on_frame,
            on_frame,
            line,
            rotation=40,
            fontsize="small",
        )
    ax.set(xlabel="About when the alien was written (year)", ylabel=_GAP)
    ax.legend(title="Local corpus", frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))


def plot_sweep(ax: Axes, pairs: list[Pair], along: str) -> None:
    """The enciphered gap along `alien_data` or `params`, with the other as in the main comparison."""
    for number, pair in enumerate(pairs):
        main = {"params": pair["params"], "alien_data": pair["pretraining"]["unique_tokens"]}
        [other] = main.keys() - {along}
        points = [(point[along], point["gap"]) for point in pair["sweep"] if point[other] == main[other]]
        if points:
            _gaps(ax, points, number, f"{pair['alien']} to {pair['local']}", "-")
    size_axis(ax)
    ax.set_xlabel(
        "The alien's distinct symbols" if along == "alien_data" else "Parameters (without embeddings)"
    )
    ax.set_ylabel("Largest gap, enciphered (points)")


def _gaps(ax: Axes, points: list[tuple[float, dict[str, Any]]], number: int, label: str, line: str) -> None:
    x, y, low, high = np.array(
        sorted((x, *(100 * gap[end] for end in ("estimate", "low", "high"))) for x, gap in points)
    ).T
    style = {"color": _PALETTE[number % len(_PALETTE)], "marker": "osD^vP<>X"[number % 9], "linestyle": line}
    ax.errorbar(x, y, [y - low, high - y], **style, capsize=2, label=label)
    ax.axhline(0, color="0.45", linewidth=0.8)
