"""What a corpus is like before any training, and which sizes and findings it can support."""

from typing import NamedTuple

import numpy as np

from scaling.data import Corpus, split
from scaling.errors import InputError
from scaling.laws.thresholds.emergence import MIN_SIZES
from scaling.measures.screening.overlap import overlap, repeats

FINDINGS = ("convergence", "emergence")
FEWEST_SYMBOLS = 125  # on a default data ladder, which doubles from here
FEWEST_TESTED = 300  # below this, one symbol is a third of the widest tolerance
_PARAMS_PER_SYMBOL = 8  # larger models learn no more from the data, and only memorise it sooner
_SAMPLE = 2_000_000  # symbols


def too_small(training: int, test: int) -> dict[str, str]:
    """For each finding that splits of these sizes cannot support, the reason."""
    reasons, needed = {}, FEWEST_SYMBOLS * 2 ** (MIN_SIZES - 1)
    if training < needed:
        reasons["emergence"] = (
            f"The corpus is too small: {MIN_SIZES} data sizes need {needed:,} training symbols, "
            f"and it has {training:,}."
        )
    if test < FEWEST_TESTED:
        reason = f"The corpus is too small: scoring needs {FEWEST_TESTED} test symbols, and it has {test}."
        reasons = {"convergence": reason, "emergence": reason} | reasons
    return reasons


class Survey(NamedTuple):
    duplicate_documents: int
    sizes: dict[str, list[int]]  # that the corpus supports, of `data` and `params`
    unsupported: dict[str, str]  # the reason, by finding
    splits: dict[str, int] | None = None
    repeats: float | None = None
    overlap: float | None = None

    def to_json(self) -> dict[str, object]:
        found = self._asdict()
        sizes, reasons = found.pop("sizes"), found.pop("unsupported")
        verdicts = {
            name: {"verdict": "undetermined" if name in reasons else "possible", "reason": reasons.get(name)}
            for name in FINDINGS
        }
        return found | {"supports": sizes | verdicts}


def survey(corpus: Corpus) -> Survey:
    """Repeats and overlap are measured on up to two million training symbols."""
    duplicates = corpus.documents - len(np.unique(corpus.contents))
    try:
        splits = split(corpus)
    except InputError as error:
        return Survey(duplicates, {"data": [], "params": []}, dict.fromkeys(FINDINGS, str(error)))
    symbols = {name: part.symbols for name, part in vars(splits).items()}
    train, test = splits.training_sample(_SAMPLE, 0, 4096), splits.test_sample(_SAMPLE // 10)
    sizes = {
        "data": _ladder(FEWEST_SYMBOLS, 2, symbols["train"]),
        "params": _ladder(50, 4, min(_PARAMS_PER_SYMBOL * symbols["train"], 10**10)),
    }
    reasons = too_small(symbols["train"], symbols["test"])
    return Survey(duplicates, sizes, reasons, symbols, repeats(train), overlap(train, test))


def _ladder(first: int, ratio: int, most: int) -> list[int]:
    return [size for step in range(64) if (size := first * ratio**step) <= most]
