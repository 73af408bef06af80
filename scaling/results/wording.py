"""Numbers and findings in words, the same on the page, in figures, in notebooks and in the terminal."""

import re
from collections.abc import Iterator, Mapping
from statistics import median_low
from typing import Any

from scaling.errors import known
from scaling.models.built_in import PREDICTORS
from scaling.parsing.sizes import format_size

AXES = {"unique_tokens": "distinct training symbols", "tokens": "symbols seen", "flops": "training FLOPs"}

Table = tuple[list[str], list[list[str]]]  # a header and its rows


def label(name: str, corpus: dict[str, Any]) -> str:
    return f"{name} (synthetic)" if corpus["about"].get("synthetic") else name


def at_size(corpus: dict[str, Any], sizes: dict[str, Any]) -> dict[str, Any] | None:
    """The point of a corpus's data ladder that has this `data` and `params`."""
    wanted = sizes["data"], sizes["params"]
    return next((at for at in corpus["curves"]["data"] if (at["data"], at["params"]) == wanted), None)


def baseline_names(corpus: dict[str, Any]) -> dict[str, str]:
    """For each of a corpus's baselines."""
    names = {kind: predictor.title for kind, predictor in PREDICTORS.items()}
    names["markov"] += f" of order {corpus['baselines']['markov']['order']}"
    names |= {"most_frequent": "Most frequent symbol", "chance": "Chance"}
    return {kind: name for kind, name in names.items() if kind in corpus["baselines"]}


def verdict(finding: dict[str, Any]) -> str:
    return str(finding["verdict"]).replace("_", " ")


def gist(finding: dict[str, Any]) -> str:
    """The verdict, except that a plateau which moves with data or context is only `limited`."""
    plateau = finding["verdict"] in ("found", "below_range")
    return "limited" if plateau and finding.get("limits") else str(finding["verdict"])


def answer(finding: dict[str, Any]) -> str:
    """The size that was found with its interval, or any bound on it."""
    estimate, low, high = (
        finding[key] and format_size(finding[key], 2) for key in ("estimate", "low", "high")
    )
    if estimate:
        return f"{estimate} ({low} to {high})"
    return f"{low} or more" if low else f"{high} or less" if high else ""


def percent(interval: dict[str, float]) -> str:
    return f"{interval['estimate']:.1%} ({100 * interval['low']:.1f} to {100 * interval['high']:.1f})"


def number(interval: dict[str, float], style: str = ".3f") -> str:
    return f"{interval['estimate']:z{style}} ({interval['low']:z{style}} to {interval['high']:z{style}})"


def alien_label(pair: dict[str, Any]) -> str:
    kind = (
        " (control)" if pair["control"] else " (synthetic)" if pair["about"]["alien"].get("synthetic") else ""
    )
    return f"{pair['alien']}{kind}"


def local_label(pair: dict[str, Any]) -> str:
    return label(pair["local"], {"about": pair["about"]["local"]})


def class_words(pair: dict[str, Any]) -> str:
    return f"at least {pair['class']}" if pair["at_least"] else str(pair["class"])


def points(interval: dict[str, float] | None) -> str:
    return (
        number({end: 100 * interval[end] for end in ("estimate", "low", "high")}, ".1f") if interval else ""
    )


def remarks(pair: dict[str, Any]) -> Iterator[str]:
    """What else a reader of a pair's gap should know."""
    if not pair["gap"]:
        return
    twin, pretraining = pair["twin"], pair["pretraining"]
    if helps(pair) and pair["gap"]["edge"]:
        yield f"The gap lies at the ladder's {pair['gap']['edge']} size, and may be larger beyond it."
    if twin and twin["share"] is not None:
        yield f"Its Markov twin earns {points(twin['gap'])} points there, {twin['share']:.0%} of the gap."
    if pretraining["small"]:
        yield f"This alien is small: it repeats only {format_size(pretraining['unique_tokens'])} symbols."
    if not pretraining["shared_symbols"]:
        yield "It shares no symbol with the local corpus."
    if pretraining["withheld"] >= 0.005:
        yield f"{pretraining['withheld']:.0%} of it was withheld, since local held-out passages have it too."
    kept = [(size["data"], median_low(seed["keep"] for seed in size["seeds"])) for size in pair["kept"]]
    shares = ", ".join(f"{keep:.0%} at {format_size(data)}" for data, keep in kept)
    yield f"Of its weights, validation kept {shares}."
    for flag, sentence in (
        ("everything_hinders", "Keeping everything hinders"),
        ("capped", "Runs were stopped by the cap"),
    ):
        if sizes := [format_size(size["data"]) for size in pair["kept"] if size[flag]]:
            yield f"{sentence} at {', '.join(sizes)}."


def helps(pair: dict[str, Any]) -> bool:
    """Whether a gain can be claimed, even if its class is open."""
    return bool(pair["gap"]) and "none" not in pair["allowed"]


def summary_tables(results: Mapping[str, Any]) -> list[Table]:
    """A study at a glance: a row for each corpus, and one for each transfer."""

    def finding(found: dict[str, Any]) -> str:
        return ", ".join(filter(None, [verdict(found), answer(found), *found.get("limits", [])]))

    def swept(name: str, corpus: dict[str, Any]) -> list[str]:
        scores = ["-"] * 3
        if best := corpus["best"]:
            scores = [
                format_size(best["data"]),
                f"{best['accuracy']['estimate']:.1%}",
                f"{best['bits_per_symbol']['estimate']:.3f}",
            ]
        return [label(name, corpus), *scores, finding(corpus["convergence"]), finding(corpus["emergence"])]

    def compared(pair: dict[str, Any]) -> list[str]:
        gaps = [pair["gap"], (pair.get("twin") or {}).get("beyond"), pair.get("enciphered")]
        return [alien_label(pair), local_label(pair), class_words(pair), *map(points, gaps)]

    data = "FLOPs" if results["axis"] == "flops" else "symbols"
    tables = [
        (
            ["corpus", data, "best accuracy", "bits per symbol", "convergence size", "emergence threshold"],
            [swept(*item) for item in results["corpora"].items()],
        ),
        (
            ["alien", "local", "class", "gap in points", "beyond its twin", "enciphered"],
            list(map(compared, results["transfers"])),
        ),
    ]
    return [(header, rows) for header, rows in tables if rows]


def cautions(results: Mapping[str, Any]) -> Iterator[str]:
    """What a reader must know before trusting a study's findings."""
    runs = results["runs"]
    if runs["remaining"]:
        yield (
            f"{runs['remaining']} of {runs['planned']} runs are not finished, and the findings may change. "
            "Run the study again to go on."
        )
    if runs["failed"]:
        yield f"{runs['failed']} of {runs['planned']} runs diverged and are left out of the fits."
    controls = results["controls"]
    if controls["failed"]:
        yield f"A CONTROL FAILED: {'; '.join(controls['failed'])} differs from blue. Do not trust these gaps."
    elif controls["unsure"] and not runs["remaining"]:
        yield f"A control may lie over a point from blue: {'; '.join(controls['unsure'])}. Add seeds."
