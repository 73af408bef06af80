"""Red against blue, for one alien and one local corpus."""

from collections.abc import Iterable
from typing import Any, Literal

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from scaling.errors import InputError, known
from scaling.evaluation.metrics import metric_named
from scaling.figures import style
from scaling.figures.style import PALETTE, THRESHOLD, drawing, key
from scaling.results.schema import Pair, Results, scores
from scaling.results.wording import alien_label, class_words

RED, ENCIPHERED = {"color": "#c7301c", "marker": "s"}, {"color": PALETTE[1], "marker": "^"}
_CURVES: dict[Literal["blue", "red", "enciphered", "enciphered_blue"], dict[str, Any]] = {
    "blue": {"color": PALETTE[0], "marker": "o", "label": "Blue: local data alone"},
    "red": RED | {"label": "Red: pretrained on the alien"},
    "enciphered": ENCIPHERED | {"linestyle": "--", "label": "Red, enciphered"},
    "enciphered_blue": {
        "color": PALETTE[0],
        "linestyle": "--",
        "linewidth": 0.8,
        "label": "Blue, enciphered",
    },
}
_BLUES_THRESHOLD: dict[str, Any] = {"color": PALETTE[0], "linestyle": ":"}
_NO_LOCAL_DATA: dict[str, Any] = {"color": RED["color"], "marker": ">", "linestyle": ""}


def plot_red_and_blue(
    results: Results,
    alien: str,
    local: str | None = None,
    metric: str = "accuracy",
    *,
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Both curves with their 95% bands, the largest gap, and blue's threshold."""
    by_alien = {pair["alien"]: pair for pair in pairs_of(results, local)}
    pair = by_alien[known(alien, by_alien, "measured alien")]
    at = pair["gaps"][known(metric, pair["gaps"], "metric")]["data"]
    with drawing(ax, 7.5) as ax:
        heights = {}
        for name, look in _CURVES.items():
            if points := pair["curves"].get(name):
                x = [point["data"] for point in points]
                y = style.band(ax, x, (scores(point)[metric] for point in points), **look)
                heights[name] = y[x.index(at)]
        ax.plot([at, at], [heights["blue"], heights["red"]], **THRESHOLD, marker="_", zorder=5)
        ax.axvline(pair["blue"]["threshold"], **_BLUES_THRESHOLD)
        style.size_axis(ax)
        if pair["no_local_data"] and _starts_informed(
            pair
        ):  # zero has no place on a log axis, so it sits on the frame
            height = pair["no_local_data"][metric]["estimate"]
            ax.plot(0, height, **_NO_LOCAL_DATA, transform=ax.get_yaxis_transform(), clip_on=False)
            ax.update_datalim([(at, height)])
            ax.autoscale_view(scalex=False)
        ax.set_xlabel("Local training symbols")
        style.metric_axis(ax.yaxis, metric)
        gap = pair["gaps"][metric]["estimate"]
        gain = (
            f"{gap:z.2f} bits saved" if metric_named(metric).lower_is_better else f"{100 * gap:+z.1f} points"
        )
        ax.set_title(f"{style.literal(style.short(alien_label(pair)))}\n{class_words(pair)}, {gain}")
        if legend:
            style.legend_beside(ax, pair_keys([pair]))
    return ax


def measured_pairs(results: Results) -> list[Pair]:
    return [pair for pair in results["transfers"] if pair["gap"] is not None]


def pairs_of(results: Results, local: str | None) -> list[Pair]:
    """The measured pairs of one local corpus. If the study has only one, it needs no name."""
    locals_ = list(dict.fromkeys(pair["local"] for pair in measured_pairs(results)))
    if local is None and len(locals_) != 1:
        cure = f"Name the local corpus: {', '.join(locals_)}." if locals_ else "It has no finished transfer."
        raise InputError(f"This study has {len(locals_)} measured local corpora. {cure}")
    local = known(local or locals_[0], locals_, "measured local corpus")
    return [pair for pair in measured_pairs(results) if pair["local"] == local]


def pair_keys(pairs: Iterable[Pair]) -> list[Line2D]:
    pairs = list(pairs)
    keys = [key(**look) for name, look in _CURVES.items() if any(name in pair["curves"] for pair in pairs)]
    keys += [key("The gap", **THRESHOLD), key("Blue's threshold", **_BLUES_THRESHOLD)]
    if any(map(_starts_informed, pairs)):
        keys.append(key("Red, zero-shot", **_NO_LOCAL_DATA))
    return keys


def _starts_informed(pair: Pair) -> bool:
    """With no shared symbol, red begins at chance, which would only squash the axis."""
    return bool(pair["no_local_data"] and pair["pretraining"]["shared_symbols"])
