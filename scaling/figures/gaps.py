"""The gaps of many transfers at once."""

import textwrap
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.transforms import ScaledTranslation
from scipy.cluster.hierarchy import dendrogram, linkage

from scaling.errors import InputError, known
from scaling.figures import style
from scaling.figures.curves import PARAMS
from scaling.figures.style import PALETTE, drawing, key, literal, look, short
from scaling.figures.transfers import ENCIPHERED, RED, measured_pairs, pairs_of
from scaling.laws.curve import IntervalJson
from scaling.results.schema import Pair, Results
from scaling.results.wording import alien_label, class_words, local_label, scaled

_GAP = "Largest gap (points)"
_ZERO: dict[str, Any] = {"color": "0.45", "linewidth": 0.8}
_SURROGATE = {"color": PALETTE[2], "marker": "o"}
_SWEEPS = {"alien_data": "Alien training set size (symbols)", "params": PARAMS}


def plot_gaps(results: Results, *, ax: Axes | None = None) -> Axes:
    """The gap and class of every pair. The tree joins aliens whose gaps are alike, by average linkage."""
    pairs = _some(measured_pairs(results), "finished transfer")
    aliens = list(dict.fromkeys(map(alien_label, pairs)))
    locals_ = list(dict.fromkeys(map(local_label, pairs)))
    gaps = np.full((len(aliens), len(locals_)), np.nan)
    words = np.full(gaps.shape, "", object)
    for pair in pairs:
        cell = aliens.index(alien_label(pair)), locals_.index(local_label(pair))
        gaps[cell] = 100 * pair["gap"]["estimate"]
        words[cell] = f"{gaps[cell]:+z.1f}\n{class_words(pair)}"
    with drawing(ax, *gaps_size(results)) as ax:
        order, branches = _joined(gaps)
        scale = {"cmap": "rocket_r", "vmin": 0, "vmax": max(np.nanmax(gaps), 2), "cbar_kws": {"label": _GAP}}
        sns.heatmap(gaps[order], ax=ax, annot=words[order], fmt="", linewidths=1, **scale)
        for across, down in branches:
            ax.plot(len(locals_) + 0.03 + 0.6 * across, down, color="0.3", linewidth=1)
        ax.set_xlim(0, len(locals_) + 0.65 * bool(branches))
        columns = [literal(textwrap.fill(short(name, 48), 14)) for name in locals_]
        ax.set_xticks(np.arange(len(locals_)) + 0.5, columns, rotation=0)
        ax.set_yticks(
            np.arange(len(aliens)) + 0.5, [literal(short(aliens[row])) for row in order], rotation=0
        )
        ax.set(xlabel="Local corpus", ylabel="Alien")
        ax.grid(False)
    return ax


def _joined(gaps: np.ndarray) -> tuple[list[int], list[tuple[np.ndarray, np.ndarray]]]:
    """The rows' order in their tree, and each branch's corners: across from 0 to 1, and down in rows."""
    filled = np.where(np.isnan(gaps), np.nanmean(gaps, 0), gaps)
    if not np.ptp(filled, axis=0).any():
        return list(range(len(gaps))), []
    tree = dendrogram(linkage(filled, "average"), no_plot=True)
    across, down = np.array(tree["dcoord"]), np.array(tree["icoord"]) / 10  # SciPy's rows are 10 apart
    return tree["leaves"], list(zip(across / across.max(), down, strict=True))


def gaps_size(results: Results) -> tuple[float, float]:
    """In inches, so that every cell holds its words."""
    pairs = measured_pairs(results)
    aliens, locals_ = {pair["alien"] for pair in pairs}, {pair["local"] for pair in pairs}
    return 5 + 1.5 * len(locals_), 1.4 + 0.45 * len(aliens)


def plot_gap_parts(results: Results, local: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Each alien's gap as written, what its Markov surrogate gains there, and its gap when enciphered."""
    pairs = sorted(pairs_of(results, local), key=lambda pair: (pair["control"], -pair["gap"]["estimate"]))
    parts: list[tuple[str, dict[str, Any], list[IntervalJson | None]]] = [
        ("The alien itself", RED, [pair["gap"] for pair in pairs]),
        ("Markov surrogate", _SURROGATE, [p["twin"]["gap"] if p["twin"] else None for p in pairs]),
        ("Enciphered", ENCIPHERED, [pair["enciphered"] for pair in pairs]),
    ]
    parts = [part for part in parts if any(part[2])]
    with drawing(ax, 8, 1.2 + 0.4 * len(pairs)) as ax:
        for number, (_, marks, gaps) in enumerate(parts):
            rows = np.flatnonzero(list(map(bool, gaps))) + 0.26 * (number - (len(parts) - 1) / 2)
            style.dots(ax, rows, (scaled(gap, 100) for gap in gaps if gap), **marks)
        for row in range(1, len(pairs), 2):
            ax.axhspan(row - 0.5, row + 0.5, color="0.96", linewidth=0, zorder=0)
        ax.axvline(0, **_ZERO)
        style.name_rows(ax, map(alien_label, pairs))
        ax.set(
            xlabel=f"{_GAP}, with 95% intervals", title=f"Learning {literal(short(local_label(pairs[0])))}"
        )
        style.legend_beside(ax, [key(name, **marks) for name, marks, _ in parts])
    return ax


def plot_gap_by_era(results: Results, *, ax: Axes | None = None) -> Axes:
    """The gap against the year in which the alien was written, where the catalogue gives one."""
    dated = _some(dated_pairs(results), "alien with a date")
    years = {pair["alien"]: pair["about"]["alien"]["year"] for pair in dated}
    locals_ = list(dict.fromkeys(map(local_label, dated)))
    with drawing(ax, 9, 4.8) as ax:
        for number, local in enumerate(locals_):
            points = [(years[pair["alien"]], pair["gap"]) for pair in dated if local_label(pair) == local]
            _gaps(ax, points, number, len(locals_), linestyle="")
        # Names stand above the frame, spread out so that near years do not collide.
        names, on_frame = sorted(years, key=years.__getitem__), ax.get_xaxis_transform()
        line = {"arrowstyle": "-", "color": "0.6", "relpos": (0, 0)}
        for position, name in zip(
            np.linspace(years[names[0]], years[names[-1]], len(names)), names, strict=True
        ):
            at = (years[name], 1), (position, 1.08)
            ax.annotate(
                literal(short(name, 24)), *at, on_frame, on_frame, line, rotation=40, fontsize="small"
            )
        ax.set(xlabel="Approximate date of the alien corpus (year)", ylabel=_GAP)
        style.legend_beside(
            ax, [key(name, **look(n), linestyle="") for n, name in enumerate(locals_)], "Local corpus"
        )
    return ax


def plot_gap_by_alien_size(
    results: Results,
    along: Literal["alien_data", "params"] = "alien_data",
    *,
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """The enciphered gap along one size, with the other as in the main comparison."""
    known(along, _SWEEPS, "size")
    other: Literal["alien_data", "params"] = "params" if along == "alien_data" else "alien_data"
    pairs = _some(swept_pairs(results), "sweep of `alien_data` or `alien_params`")
    with drawing(ax, 8.5) as ax:
        for number, pair in enumerate(pairs):
            main = {"params": pair["params"], "alien_data": pair["pretraining"]["unique_tokens"]}
            points = [(at[along], at["gap"]) for at in pair["sweep"] if at[other] == main[other]]
            _gaps(ax, points, number, len(pairs))
        style.size_axis(ax)
        ax.set(xlabel=_SWEEPS[along], ylabel="Largest gap, enciphered (points)")
        if legend:
            style.legend_beside(ax, sweep_keys(results))
    return ax


def dated_pairs(results: Results) -> list[Pair]:
    return [pair for pair in measured_pairs(results) if "year" in pair["about"]["alien"]]


def swept_pairs(results: Results) -> list[Pair]:
    return [pair for pair in measured_pairs(results) if pair["sweep"]]


def sweep_keys(results: Results) -> list[Line2D]:
    pairs = swept_pairs(results)
    return [key(f"{alien_label(pair)} to {local_label(pair)}", **look(n)) for n, pair in enumerate(pairs)]


def _some(pairs: list[Pair], wanted: str) -> list[Pair]:
    if not pairs:
        raise InputError(f"This study has no {wanted} to draw.")
    return pairs


def _gaps(ax: Axes, points: Iterable[tuple[float, IntervalJson]], number: int, of: int, **marks: Any) -> None:
    """One of several series, drawn a little to one side so that its intervals hide no other's."""
    points = sorted(points, key=lambda point: point[0])
    y, low, high = style.ends(scaled(gap, 100) for _, gap in points)
    x, spans = [x for x, _ in points], np.abs([y - low, high - y])
    inches = min(0.08, 0.24 / of) * (number - (of - 1) / 2)
    aside = ScaledTranslation(inches, 0, ax.figure.dpi_scale_trans)
    for part in ax.errorbar(x, y, spans, **look(number), **marks, capsize=2).get_children():
        part.set_transform(part.get_transform() + aside)
    ax.axhline(0, **_ZERO)
