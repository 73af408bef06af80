"""What the top of the page says: each question with its answer, and how sure those are."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from scaling.figures.transfers import measured_pairs
from scaling.laws.finding import FindingJson
from scaling.parsing.sizes import format_size
from scaling.results.schema import Pair, Results, ThresholdName, UnmeasuredPair
from scaling.results.wording import UNITS, alien_label, answer, gist, helps, label, local_label, points

_MOST_NAMED = 3  # a longer list is counted instead, so that the answers fit on one screen

Named = dict[str, FindingJson]  # findings, by their corpus's label


@dataclass(frozen=True)
class Headline:
    question: str
    answer: str
    details: list[str]
    anchor: str


def headlines(results: Results) -> Iterator[Headline]:
    if results["corpora"]:
        yield _convergence(results)
        yield _emergence(results)
    if pairs := results["transfers"]:
        yield _transfer([pair for pair in pairs if not pair["control"]] or pairs)


def uncertainty(results: Results) -> Iterator[str]:
    tried = [
        at for corpus in results["corpora"].values() for curve in corpus["curves"].values() for at in curve
    ]
    seeds = {at["seeds"] for at in tried} | {pair["seeds"] for pair in measured_pairs(results)}
    if seeds == {1}:
        yield "Ranges are 95% intervals over test passages only: with one seed they are too narrow."
    elif seeds:
        span = " to ".join(map(str, sorted({min(seeds), max(seeds)})))
        yield f"Ranges are 95% intervals over {span} seeds and held-out test passages."
        if 1 in seeds:
            yield "Where there is one seed, they are too narrow."
    controls = results["controls"]
    if count := sum(map(len, controls.values())):
        yield f"Pretraining on noise must gain nothing: {len(controls['passed'])} of {count} controls passed."
    if tried:
        unit = UNITS[results["axis"]]
        params, data = max(at["params"] for at in tried), max(at["data"] for at in tried)
        yield f"The sweep ends at {format_size(params, 2)} parameters and {format_size(data, 2)} {unit}."


def _convergence(results: Results) -> Headline:
    by_gist = _by_gist(results, "convergence")
    level = by_gist["found"] | by_gist["limited"] | by_gist["below_range"]
    sentences = {
        "limited": "The plateau depends on the amount of data or context for",
        "beyond_range": "No plateau is confirmed within these sizes for",
        "undetermined": "These runs cannot tell for",
    }
    details = [*_extremes(level, "parameters"), *_others(by_gist, sentences)]
    counts = len(level), len(by_gist["undetermined"]), len(results["corpora"])
    words = _answer("Accuracy levels off for", "plateau", *counts)
    return Headline("How large a model does a corpus need?", words, details, "findings")


def _emergence(results: Results) -> Headline:
    by_gist = _by_gist(results, "emergence")
    unit = "FLOPs" if results["axis"] == "flops" else "symbols"
    sentences = {
        "none": "There is no surge for",
        "beyond_range": "A surge has begun, but not ended, for",
        "undetermined": "These runs cannot tell for",
    }
    details = [*_extremes(by_gist["found"], unit), *_others(by_gist, sentences)]
    counts = len(by_gist["found"]), len(by_gist["undetermined"]), len(results["corpora"])
    words = _answer("Proofreading surges for", "surge", *counts)
    return Headline("Does a hard task appear suddenly?", words, details, "findings")


def _transfer(pairs: list[Pair | UnmeasuredPair]) -> Headline:
    """A corpus always helps to learn itself, so such a pair counts only if there is no other."""
    pairs = [pair for pair in pairs if pair["alien"] != pair["local"]] or pairs
    helping = [pair for pair in pairs if pair["gap"] is not None and helps(pair)]
    helping.sort(key=lambda pair: pair["gap"]["estimate"])
    best = {pair["local"]: pair for pair in helping}
    details = [
        f"{local_label(pair)} gains most from {alien_label(pair)}: {points(pair['gap'])} points."
        for pair in list(best.values())[::-1][:_MOST_NAMED]
    ]
    if unsure := sum(pair["class"] == "undetermined" and not helps(pair) for pair in pairs):
        details.append(f"These runs cannot tell for {unsure} {'pair' if unsure == 1 else 'pairs'}.")
    if ciphers := [pair["enciphered"] for pair in pairs if pair["gap"] is not None and pair["enciphered"]]:
        gains = sum(cipher["helps"] for cipher in ciphers)
        open_ = sum(cipher["class"] == "undetermined" and not cipher["helps"] for cipher in ciphers)
        counts = f"{gains or 'none'} of {len(ciphers)}"
        if open_:
            counts += f", and cannot be ruled out in {open_}"
        details.append(
            f"When the alien is enciphered, so that no symbol is shared, a gain is shown in {counts}."
        )
    words = _answer("Pretraining helps in", "gain", len(helping), unsure, len(pairs), ("pair", "pairs"))
    return Headline("Does learning one help to learn another?", words, details, "transfers")


def _by_gist(results: Results, finding: ThresholdName) -> dict[str, Named]:
    found = defaultdict[str, Named](dict)
    for name, corpus in results["corpora"].items():
        found[gist(corpus[finding])][label(name, corpus)] = corpus[finding]
    return found


def _extremes(found: Named, unit: str) -> Iterator[str]:
    """Each of a few, or the two ends of many."""
    names = sorted(found, key=lambda name: found[name]["estimate"] or found[name]["high"] or 0)
    ends = [("", name) for name in names]
    if len(names) > _MOST_NAMED:
        ends = [("Smallest, ", names[0]), ("Largest, ", names[-1])]
    return (f"{end}{name}: {answer(found[name])} {unit}." for end, name in ends)


def _others(by_gist: dict[str, Named], sentences: dict[str, str]) -> Iterator[str]:
    return (f"{words} {_some(by_gist[kind])}." for kind, words in sentences.items() if by_gist[kind])


def _some(found: Named) -> str:
    *others, last = found
    if len(found) > _MOST_NAMED:
        return f"{len(found)} corpora"
    return f"{', '.join(others)} and {last}" if others else last


def _answer(
    words: str,
    sought: str,
    found: int,
    unsure: int,
    total: int,
    nouns: tuple[str, str] = ("corpus", "corpora"),
) -> str:
    """What the runs cannot tell is never given as a no."""
    if found:
        return f"{words} {f'this {nouns[0]}' if total == 1 else f'{found} of {total} {nouns[1]}'}."
    if unsure == total:
        return "These runs cannot tell."
    doubt = f", but these runs cannot tell for {unsure} of {total} {nouns[1]}" if unsure else ""
    return f"No {sought} was found{doubt}."
