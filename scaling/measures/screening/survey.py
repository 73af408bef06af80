"""What a corpus is like before any training, and which sizes and findings it can support."""

from typing import Any

import numpy as np

from scaling.data import Corpus, split
from scaling.errors import InputError
from scaling.laws.thresholds.emergence import MIN_SIZES
from scaling.measures.screening.overlap import overlap, repeats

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


def survey(corpus: Corpus) -> dict[str, Any]:
    """Repeats and overlap are measured on up to two million training symbols."""
    found: dict[str, Any] = {"duplicate_documents": corpus.documents - len(np.unique(corpus.contents))}
    sizes: dict[str, list[int]]
    try:
        splits = split(corpus)
    except InputError as error:
        found |= {"splits": None, "repeats": None, "overlap": None}
        sizes, reasons = {"data": [], "params": []}, dict.fromkeys(("convergence", "emergence"), str(error))
    else:
        training = splits.train.symbols
        train, test = splits.training_sample(_SAMPLE, 0, 4096), splits.test_sample(_SAMPLE // 10)
        found["splits"] = {name: part.symbols for name, part in vars(splits).items()}
        found |= {"repeats": repeats(train), "overlap": overlap(train, test)}
        sizes = {
            "data": _ladder(FEWEST_SYMBOLS, 2, training),
            "params": _ladder(50, 4, min(_PARAMS_PER_SYMBOL * training, 10**10)),
        }
        reasons = too_small(training, splits.test.symbols)
    verdicts = {
        finding: {
            "verdict": "undetermined" if finding in reasons else "possible",
            "reason": reasons.get(finding),
        }
        for finding in ("convergence", "emergence")
    }
    return found | {"supports": sizes | verdicts}


def _ladder(first: int, ratio: int, most: int) -> list[int]:
    return [size for step in range(64) if (size := first * ratio**step) <= most]
