"""The report's figures: all corpora side by side, and each in detail."""

import io
import textwrap
from dataclasses import dataclass
from itertools import product
from typing import Any

import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from scaling.report import panels
from scaling.report.panels import METRIC_LABELS, Ladder, Look
from scaling.report.style import BASELINE, FIT, IDEAL, MARKERS, THRESHOLD, paper_style, size_axis
from scaling.report.transfer_figures import transfer_figures
from scaling.report.wording import AXES, baseline_names, label, slug, task_pictures
from scaling.sizes import format_size
from scaling.study.task_scores import METRIC

FORMATS = ("png", "svg", "pdf")
_LADDERS: tuple[Ladder, ...] = ("params", "data")


@dataclass(frozen=True)
class Picture:
    stem: str
    subject: str | None  # the corpus that it is about, if it is about one
    files: dict[str, bytes]  # by format


def draw_all(results: dict[str, Any]) -> list[Picture]:
    with paper_style():
        pictures = [Picture("corpora", None, _saved(side_by_side(results)))] if results["corpora"] else []
        if any(corpus["complexity"] for corpus in results["corpora"].values()):
            pictures.append(Picture("complexity", None, _saved(two_part_lengths(results))))
        for field, stem in task_pictures(results["corpora"]).items():
            pictures.append(Picture(stem, None, _saved(task_intelligence(results, field))))
        for number, name in enumerate(results["corpora"], 1):
            stem = f"{number}-{slug(name) or 'corpus'}"
            pictures.append(Picture(stem, name, _saved(in_detail(results, name))))
        return pictures + [
            Picture(stem, local, _saved(f)) for stem, local, f in transfer_figures(results["transfers"])
        ]


def side_by_side(results: dict[str, Any]) -> Figure:
    """Accuracy, loss and composite accuracy of every corpus, against model size and data size."""
    figure = _grid(extra_height=0.25 * (len(results["corpora"]) // 4))
    looks, keys = _looks(results), []
    for ax, (ladder, metric) in zip(figure.axes, product(_LADDERS, METRIC_LABELS), strict=True):
        for name, corpus in results["corpora"].items():
            panels.plot_curve(ax, corpus, ladder, metric, looks[name])
        panels.label_axes(ax, ladder, metric, results["axis"])
    for name, corpus in results["corpora"].items():
        most = "".join(f", {format_size(point['data'])}" for point in corpus["curves"]["params"][:1])
        text = textwrap.fill(label(name, corpus) + most, 34)
        keys.append(panels.key(**looks[name]._asdict(), label=text))
    _legend(figure, keys, f"Corpus, and its {AXES[results['axis']]} in the top row")
    return figure


def task_intelligence(results: dict[str, Any], field: str) -> Figure:
    """Every corpus's models in one field, against model size and data size."""
    corpora, looks = (
        {name: one for name, one in results["corpora"].items() if field in one["tasks"]},
        _looks(results),
    )
    figure = Figure(figsize=(11, 4.2 + 0.25 * (len(corpora) // 4)), layout="constrained")
    figure.suptitle(field, fontweight="bold")
    for ax, ladder in zip(figure.subplots(1, 2, sharey=True), _LADDERS, strict=True):
        for name, corpus in corpora.items():
            panels.plot_curve(ax, corpus["tasks"][field], ladder, METRIC, looks[name])
        panels.label_axes(ax, ladder, METRIC, results["axis"])
    _legend(figure, _keys(corpora, looks))
    return figure


def _keys(corpora: dict[str, Any], looks: dict[str, Look]) -> list[Line2D]:
    return [
        panels.key(**looks[name]._asdict(), label=textwrap.fill(label(name, corpus), 34))
        for name, corpus in corpora.items()
    ]


def two_part_lengths(results: dict[str, Any]) -> Figure:
    figure = Figure(figsize=(11, 4.4 + 0.25 * (len(results["corpora"]) // 4)), layout="constrained")
    ax, looks = figure.subplots(), _looks(results)
    corpora = {name: corpus for name, corpus in results["corpora"].items() if corpus["complexity"]}
    for name, corpus in corpora.items():
        panels.plot_two_part(ax, corpus, looks[name])
    size_axis(ax)
    ax.set(xlabel="Parameters (without embeddings)", ylabel="Two-part length / raw length", yscale="log")
    low, high = ax.get_ylim()
    ax.yaxis.set_major_locator(MaxNLocator(6) if high < 5 * low else LogLocator(subs=(1, 2, 5)))
    ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_locator(NullLocator())
    _legend(figure, _keys(corpora, looks))
    return figure


def in_detail(results: dict[str, Any], name: str) -> Figure:
    """One corpus's curves with their fits, thresholds and baseline."""
    figure, corpus, look = _grid(extra_height=0.2), results["corpora"][name], _looks(results)[name]
    figure.suptitle(label(name, corpus), fontweight="bold", wrap=False)
    for ax, (ladder, metric) in zip(figure.axes, product(_LADDERS, METRIC_LABELS), strict=True):
        panels.plot_curve(ax, corpus, ladder, metric, look)
        panels.plot_explanation(ax, corpus, ladder, metric)
        panels.label_axes(ax, ladder, metric, results["axis"])
        for point in corpus["curves"][ladder][:1]:
            fixed = (
                (point["data"], AXES[results["axis"]])
                if ladder == "params"
                else (point["params"], "parameters")
            )
            ax.set_title(f"at {format_size(fixed[0])} {fixed[1]}", fontsize="medium", color="0.3")
    names = baseline_names(corpus)
    keys = [
        panels.key(**look._asdict(), label="Measured, with 95% band"),
        panels.key(**FIT, label="Fit"),
        panels.key(
            **BASELINE,
            label=f"{names[corpus['baselines']['best']]}, on {format_size(corpus['reference_data'])}",
        ),
    ]
    if "solomonoff" in names:
        keys.append(panels.key(**IDEAL, label=names["solomonoff"]))
    if any(corpus[key]["verdict"] == "found" for key in ("convergence", "emergence", "emergence_by_params")):
        keys.append(panels.key(**THRESHOLD, label="Threshold, with 95% band"))
    if any(point["capped"] for ladder in _LADDERS for point in corpus["curves"][ladder]):
        keys.append(
            panels.key(**look._asdict(), linestyle="", markerfacecolor="white", label="Stopped by the cap")
        )
    _legend(figure, keys)
    return figure


def _grid(extra_height: float) -> Figure:
    figure = Figure(figsize=(11, 6.6 + extra_height), layout=ConstrainedLayoutEngine(h_pad=0.08, w_pad=0.08))
    figure.subplots(len(_LADDERS), len(METRIC_LABELS))
    return figure


def _legend(figure: Figure, keys: list[Line2D], title: str | None = None) -> None:
    columns = 5 if max(len(str(key.get_label())) for key in keys) <= 24 else 4
    labels = [str(key.get_label()) for key in keys]
    figure.legend(keys, labels, loc="outside lower center", ncols=columns, frameon=False, title=title)


def _looks(results: dict[str, Any]) -> dict[str, Look]:
    """One colour and marker for each corpus. Nine markers and ten colours give 90 different pairs."""
    colours = sns.color_palette("colorblind")
    return {
        name: Look(colours[i % len(colours)], MARKERS[i % len(MARKERS)])
        for i, name in enumerate(results["corpora"])
    }


def _saved(figure: Figure) -> dict[str, bytes]:
    files = {}
    for suffix in FORMATS:
        buffer = io.BytesIO()
        figure.savefig(buffer, format=suffix, dpi=150)
        figure.set_layout_engine(None)  # laying out is most of the work, and once is enough
        files[suffix] = buffer.getvalue()
    return files
