"""What the top of the page says: each question with its answer, and how sure those are."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from scaling.figures.transfers import Pair
from scaling.sizes import format_size
from scaling.wording import AXES, alien_label, answer, gist, helps, label, local_label, points

_MOST_NAMED = 3  # a longer list is counted instead, so that the answers fit on one screen

Named = dict[str, dict[str, Any]]  # findings, by their corpus's label


@dataclass(frozen=True)
class Headline:
    question: str
    answer: str
    details: list[str]
    anchor: str


def headlines(results: dict[str, Any]) -> Iterator[Headline]:
    if results["corpora"]:
        yield _convergence(results)
        yield _emergence(results)
    if pairs := [pair for pair in results["transfers"] if not pair["control"]]:
        yield _transfer(pairs)


def sureness(results: dict[str, Any]) -> Iterator[str]:
    seeds, controls = results["seeds"], results["controls"]
    if seeds == 1:
        yield "Ranges are 95% intervals over test passages only: with one seed they are too narrow."
    else:
        yield f"Ranges are 95% intervals over {seeds} seeds and held-out test passages."
    if count := sum(map(len, controls.values())):
        yield f"Pretraining on noise must gain nothing: {len(controls['passed'])} of {count} controls passed."
    if tried := [at for corpus in results["corpora"].values() for at in corpus["curves"]["params"]]:
        params, data = (format_size(max(at[size] for at in tried), 2) for size in ("params", "data"))
        yield f"Nothing is known beyond {params} parameters and {data} {AXES[results['axis']]}."


def _convergence(results: dict[str, Any]) -> Headline:
    by_gist = _by_gist(results, "convergence")
    level = by_gist["found"] | by_gist["limited"] | by_gist["below_range"]
    sentences = {
        "limited": "That holds only at this amount of data or context for",
        "beyond_range": "The largest model is still improving for",
        "undetermined": "These runs cannot tell for",
    }
    details = [*_extremes(level, "parameters"), *_others(by_gist, sentences)]
    words = f"Accuracy levels off for {_share(len(level), len(results['corpora']), 'corpus', 'corpora')}."
    return Headline("How large a model does a corpus need?", words, details, "findings")


def _emergence(results: dict[str, Any]) -> Headline:
    by_gist = _by_gist(results, "emergence")
    unit = "FLOPs" if results["axis"] == "flops" else "symbols"
    sentences = {"none": "There is no surge for", "undetermined": "These runs cannot tell for"}
    details = [*_extremes(by_gist["found"], unit), *_others(by_gist, sentences)]
    share = _share(len(by_gist["found"]), len(results["corpora"]), "corpus", "corpora")
    words = f"Getting four symbols in a row right surges for {share}."
    return Headline("Does a hard task appear suddenly?", words, details, "findings")


def _transfer(pairs: list[Pair]) -> Headline:
    """A corpus always helps to learn itself, so such a pair counts only if there is no other."""
    pairs = [pair for pair in pairs if pair["alien"] != pair["local"]] or pairs
    helping = sorted(filter(helps, pairs), key=lambda pair: pair["gap"]["estimate"])
    best = {pair["local"]: pair for pair in helping}
    details = [
        f"{local_label(pair)} gains most from {alien_label(pair)}: {points(pair['gap'])} points."
        for pair in list(best.values())[::-1][:_MOST_NAMED]
    ]
    if unsure := sum(pair["class"] == "undetermined" and not helps(pair) for pair in pairs):
        details.append(f"These runs cannot tell for {unsure} {'pair' if unsure == 1 else 'pairs'}.")
    if ciphers := [pair["enciphered"] for pair in pairs if pair.get("enciphered")]:
        gains = sum(cipher["helps"] for cipher in ciphers)
        details.append(f"With no symbol shared, it helps in {_share(gains, len(ciphers), 'pair', 'pairs')}.")
    words = f"Pretraining helps in {_share(len(helping), len(pairs), 'pair', 'pairs')}."
    return Headline("Does learning one help to learn another?", words, details, "transfers")


def _by_gist(results: dict[str, Any], finding: str) -> dict[str, Named]:
    found = defaultdict[str, Named](dict)
    for name, corpus in results["corpora"].items():
        found[gist(corpus[finding])][label(name, corpus)] = corpus[finding]
    return found


def _extremes(found: Named, unit: str) -> Iterator[str]:
    """Each of a few, or the two ends of many."""
    names = sorted(found, key=lambda name: found[name]["estimate"] or found[name]["high"])
    ends = [("", name) for name in names]
    if len(names) > _MOST_NAMED:
        ends = [("Soonest, ", names[0]), ("Latest, ", names[-1])]
    return (f"{end}{name}: {answer(found[name])} {unit}." for end, name in ends)


def _others(by_gist: dict[str, Named], sentences: dict[str, str]) -> Iterator[str]:
    return (f"{words} {_some(by_gist[kind])}." for kind, words in sentences.items() if by_gist[kind])


def _some(found: Named) -> str:
    *others, last = found
    if len(found) > _MOST_NAMED:
        return f"{len(found)} corpora"
    return f"{', '.join(others)} and {last}" if others else last


def _share(count: int, total: int, one: str, many: str) -> str:
    if total == 1:
        return f"this {one}" if count else f"no {one}"
    return f"{count or 'none'} of {total} {many}"
