"""How often a gap's 95% interval covers the largest true gap, on synthetic red and blue curves."""

import argparse
from itertools import product

import numpy as np

from scaling.measures.transfer.gaps import Colour, Gap

X = 1000 * 4.0 ** np.arange(4)
TRUTHS = {
    "none": [0, 0, 0, 0],
    "close": [0.02, 0.025, 0.02, 0.01],
    "falling": [0.2, 0.1, 0.04, 0.01],
}
NOISES = {"equal": [0.006] * 4, "unequal": [0.016, 0.008, 0.004, 0.002]}  # between seeds, at each size
PASSAGES, LENGTH = 30, 1000


def colour(
    means: np.ndarray, noise: np.ndarray, seeds: int, rng: np.random.Generator, validated: bool
) -> Colour:
    """Half of a seed's variance moves its whole curve. Validation shares that luck, on other passages."""
    luck = (rng.standard_normal(seeds) + rng.standard_normal((len(X), seeds))) / np.sqrt(2)
    by_seed = (means[:, None] + noise[:, None] * luck)[..., None]

    def scored(passages: int) -> np.ndarray:
        by_passage = rng.standard_normal(passages) + rng.standard_normal((len(X), 1, passages))
        return by_seed + 0.005 * by_passage + 0.008 * rng.standard_normal((len(X), seeds, passages))

    on_validation = {"accuracy": scored(PASSAGES // 3).mean(2)} if validated else {}
    return Colour(
        X, {"accuracy": LENGTH * scored(PASSAGES)}, {"accuracy": np.full(PASSAGES, LENGTH)}, on_validation
    )


def coverage(truth: str, noise: str, seeds: int, trials: int, validated: bool, seed: int) -> float:
    rng, gaps, covered = np.random.default_rng(seed), np.array(TRUTHS[truth]), 0
    for _ in range(trials):
        red, blue = (
            colour(0.4 + gain, np.array(NOISES[noise]), seeds, rng, validated) for gain in (gaps, 0 * gaps)
        )
        interval = Gap.between(red, blue).interval
        covered += interval.low <= gaps.max() <= interval.high
    return covered / trials


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print("columns:", *TRUTHS)
    for number, (validated, noise, seeds) in enumerate(product((True, False), NOISES, (3, 6))):
        row = [
            coverage(t, noise, seeds, arguments.trials, validated, 100 * arguments.seed + number)
            for t in TRUTHS
        ]
        print(
            f"chosen on {'validation' if validated else 'test halves'}, {noise} noise, {seeds} seeds:",
            *(f"{c:.1%}" for c in row),
        )
