"""A study's results as DataFrames. Each has its columns even when it has no rows."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from scaling.evaluation.metrics import METRICS
from scaling.results.wording import class_words

Results = Mapping[str, Any]

_ENDS = ["estimate", "low", "high"]


def runs(columns: list[str], rows: list[dict[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(METRICS, float))


def corpora(results: Results) -> pd.DataFrame:
    def row(name: str, corpus: dict[str, Any]) -> list[Any]:
        best, baselines = corpus["best"] or {}, corpus["baselines"]
        return [
            name,
            bool(corpus["about"].get("synthetic")),
            results["screens"][name]["verdict"],
            corpus["alphabet"],
            corpus["symbols"],
            best.get("data"),
            best.get("params"),
            *_interval(best.get("accuracy")),
            baselines["most_frequent"]["accuracy"],
            *_interval(best.get("bits_per_symbol")),
            baselines[baselines["best"]]["bits_per_symbol"],
            corpus["overlap"],
        ]

    columns = ["corpus", "synthetic", "screen", "alphabet", "symbols", "data", "params"]
    columns += [*_named("accuracy"), "baseline_accuracy", *_named("bits"), "classical_bits", "overlap"]
    return _frame((row(*item) for item in results["corpora"].items()), columns, 1, ["data", "params"])


def findings(results: Results) -> pd.DataFrame:
    rows = (
        [name, kind, found["verdict"], *_interval(found), ", ".join(found.get("limits", [])), found["reason"]]
        for name, corpus in results["corpora"].items()
        for kind in ("convergence", "emergence", "emergence_by_params")
        for found in [corpus[kind]]
    )
    return _frame(rows, ["corpus", "finding", "verdict", *_ENDS, "limits", "reason"], 2, _ENDS)


def curves(results: Results) -> pd.DataFrame:
    about = ["params", "total_params", "data", "context", "seeds", "capped"]
    rows = (
        [name, along, *(point[key] for key in about), metric, *_interval(point[metric])]
        for name, corpus in results["corpora"].items()
        for along, points in corpus["curves"].items()
        for point in points
        for metric in METRICS
        if metric in point
    )
    return pd.DataFrame(rows, columns=["corpus", "along", *about, "metric", *_ENDS])


def laws(results: Results) -> pd.DataFrame:
    rows = (
        [name, parameter, *_interval(value), parameter not in law["unidentified"], law["law"], law["form"]]
        for name, corpus in results["corpora"].items()
        for law in [corpus["law"]]
        for parameter, value in law.get("parameters", {}).items()
    )
    return _frame(rows, ["corpus", "parameter", *_ENDS, "pinned_down", "law", "form"], 2)


def transfers(results: Results) -> pd.DataFrame:
    def row(pair: dict[str, Any]) -> list[Any]:
        return [
            pair["local"],
            pair["alien"],
            pair["control"],
            class_words(pair),
            *_interval(pair["gap"]),
            (pair["gap"] or {}).get("data"),
            *_interval((pair.get("twin") or {}).get("beyond")),
            *_interval(pair.get("enciphered")),
            pair["reason"],
        ]

    columns = ["local", "alien", "control", "class", *_named("gap"), "data"]
    columns += [*_named("beyond_twin"), *_named("enciphered"), "reason"]
    return _frame(map(row, results["transfers"]), columns, 2, ["data"])


def _interval(found: Mapping[str, Any] | None) -> list[float]:
    return [float("nan") if not found or found[end] is None else found[end] for end in _ENDS]


def _named(name: str) -> list[str]:
    return [name, f"{name}_low", f"{name}_high"]


def _frame(
    rows: Iterable[list[Any]], columns: list[str], keys: int, sizes: Iterable[str] = ()
) -> pd.DataFrame:
    """Indexed by its first `keys` columns, in the study's order. Sizes are made whole."""
    frame = pd.DataFrame(rows, columns=columns).set_index(columns[:keys])
    for column in sizes:
        frame[column] = frame[column].astype(float).round().convert_dtypes()
    return frame
