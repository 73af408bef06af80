"""Numbers and findings in words, the same on the page and in the terminal."""

import re
from collections.abc import Iterator
from statistics import median_low
from typing import Any

from scaling.sizes import format_size

AXES = {"unique_tokens": "distinct training symbols", "tokens": "symbols seen", "flops": "training FLOPs"}


def slug(name: str) -> str:
    """A name that is safe as part of a file name on any system."""
    return re.sub(r"[\W_]+", "-", name.lower())[:40].strip("-")


def label(name: str, corpus: dict[str, Any]) -> str:
    return f"{name} (synthetic)" if corpus["about"].get("synthetic") else name


def baseline_names(corpus: dict[str, Any]) -> dict[str, str]:
    """For each of a corpus's baselines."""
    names = {
        "solomonoff": "Solomonoff's predictor",
        "ctw": "Context tree weighting",
        "markov": f"Markov model of order {corpus['baselines']['markov']['order']}",
        "lz78": "LZ78",
        "most_frequent": "Most frequent symbol",
        "chance": "Chance",
    }
    return {kind: name for kind, name in names.items() if kind in corpus["baselines"]}


def task_pictures(corpora: dict[str, Any]) -> dict[str, str]:
    """The name of each field's figure."""
    fields = dict.fromkeys(field for corpus in corpora.values() for field in corpus["tasks"])
    return {field: f"tasks-{number}-{slug(field)}" for number, field in enumerate(fields, 1)}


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
    return f"{interval['estimate']:{style}} ({interval['low']:{style}} to {interval['high']:{style}})"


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
    twin, pretraining, gains = pair["twin"], pair["pretraining"], "none" not in pair["allowed"]
    if gains and pair["gap"]["edge"]:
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


def control_warning(controls: dict[str, list[str]]) -> str | None:
    if controls["failed"]:
        return (
            f"A CONTROL FAILED: {'; '.join(controls['failed'])} differs from blue. Do not trust these gaps."
        )
    if controls["unsure"]:
        return f"A control may lie over a point from blue: {'; '.join(controls['unsure'])}. Add seeds."
    return None
