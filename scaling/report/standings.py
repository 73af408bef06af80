"""The comparisons between corpora, as the page gives them."""

from collections import defaultdict

from scaling.results.schema import Difference, Results
from scaling.results.wording import label, number, scaled

_RATIOS = ("threshold", "size")

Standings = dict[tuple[str, str], dict[str, list[str]]]


def difference(quantity: str, found: Difference) -> str:
    if quantity in _RATIOS:
        estimate, low, high = (
            float(f"{end:.2g}") for end in (found["estimate"], found["low"], found["high"])
        )
        return f"\N{MULTIPLICATION SIGN}{estimate:g} ({low:g} to {high:g})"
    return number(scaled(found, 100), ".1f") if quantity == "task" else number(found, ".2f")


def standings(results: Results) -> Standings:
    """By corpus and quantity: the others that it is surely `above` or `below`, and those `unclear`."""
    found: Standings = defaultdict(lambda: defaultdict(list))
    for pair in results["comparisons"]:
        first, second = pair["corpora"]
        for quantity, test in pair["differences"].items():
            sides = ("above", "below") if test["estimate"] > (quantity in _RATIOS) else ("below", "above")
            for name, other, side in zip((first, second), (second, first), sides, strict=True):
                rival = label(other, results["corpora"][other])
                found[name, quantity][side if test["significant"] else "unclear"].append(rival)
    return dict(found)
