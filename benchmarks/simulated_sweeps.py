"""Synthetic sweeps of the quick start's extent, with known thresholds, model sizes and growth."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit
from simulated import GAPS, PASSAGES, STEPS, Case
from simulated_records import MadeUpStudy, shape

from scaling.evaluation.metrics import PROOFREADING

ITEMS = 160
FLOOR = 0.04
SIZES = [shape(50 * 4**step) for step in range(7)]


def _data_sizes(rng: np.random.Generator) -> np.ndarray:
    return 1000 * 2 ** np.arange(0, 7, rng.choice([1, 2]))


def task(rng: np.random.Generator, shift: float = 0.1) -> Case:
    """Items are right or wrong. One that is hard for a run tends to be hard for the others."""
    name, seeds, study = rng.choice(list(STEPS)), int(rng.choice([2, 3, 5])), MadeUpStudy()
    truth, width = 1000 * 2 ** rng.uniform(1.5, 4.5), rng.uniform(1, 2.7)
    difficulty, shifts = rng.standard_normal(ITEMS), rng.normal(0, shift, seeds)
    for data in _data_sizes(rng):
        for seed in range(seeds):
            solved = FLOOR + (1 - FLOOR) * STEPS[name]((np.log(data / truth) - shifts[seed]) / width)
            luck = STEPS["normal*"]((0.8 * difficulty + 0.6 * rng.standard_normal(ITEMS)) / 1.17)
            scores = {"proofreading": 1.0 * (luck < solved), "bits_per_symbol": np.full(ITEMS, 2.0)}
            study.add(SIZES[4], int(data), seed, scores, 2, each=1)
    return Case(str(name), seeds, study, truth)


def shifted_task(rng: np.random.Generator) -> Case:
    return task(rng, np.log(2) / 2)


def product(rng: np.random.Generator, spread: float = 0) -> Case:
    """Each copy is beaten independently.

    With a `spread` of difficulty among items, the task is no product.
    """
    seeds, study = int(rng.choice([1, 3, 5])), MadeUpStudy()
    start, pace = rng.uniform([0.8, 0.5], [2, 0.9])
    difficulty = rng.normal(0, spread, (ITEMS, 1))
    for data in _data_sizes(rng):
        for seed in range(seeds):
            step = expit(start + pace * np.log(data / 1000) + rng.normal(0, 0.05) - difficulty)
            beaten = rng.random((ITEMS, 32)) < step
            scores = {name: beaten.reshape(ITEMS, -1, k).all(2).mean(1) for k, name in PROOFREADING.items()}
            study.add(SIZES[4], int(data), seed, scores | {"bits_per_symbol": np.full(ITEMS, 2.0)}, 2, each=1)
    return Case("logistic", seeds, study)


def no_product(rng: np.random.Generator) -> Case:
    return product(rng, 1.2)


@dataclass(frozen=True)
class Sweep(Case):
    """`needed` gives the true size at a data size and a tolerance."""

    needed: Callable[[int, float], float] | None = None


def growing(rng: np.random.Generator, growth: float | None = None) -> Sweep:
    """Sizes in steps of 4, up to 16 times the data. Each seed's sample, and each run, adds its own noise."""
    name, seeds, study = rng.choice(list(GAPS)), int(rng.choice([2, 3, 5])), MadeUpStudy()
    growth = rng.uniform(0.3, 0.8) if growth is None else growth
    first, reach = 10 ** rng.uniform(2.4, 3.2), rng.uniform(2, 3.5)

    def excess(params: float, data: int) -> float:
        """It is 0.1 bits at the planted size, and 0.6 at a size smaller by the factor exp(reach)."""
        s = 1 + np.log(params / first / (data / 1000) ** growth) / reach
        return 0.6 * GAPS[name](max(s, 0), 1 / 6) - 0.3 * min(s, 0)

    def tried(data: int) -> list:
        return [one for one in SIZES if one.params <= 16 * data]

    def needed(data: int, tolerance: float) -> float:
        top = tried(data)[-1].params
        return np.exp(
            brentq(lambda log: excess(np.exp(log), data) - excess(top, data) - tolerance, -5, np.log(top))
        )

    level, gain = rng.normal(0, 0.2, PASSAGES), rng.normal(1, 0.3, PASSAGES)
    shifts, noise = np.exp(rng.normal(0, 0.1, seeds)), rng.choice([0.005, 0.015])
    for data in _data_sizes(rng).tolist():
        for seed in range(seeds):
            floor = 2 + 20 / data**0.4 + rng.normal(0, 1 / np.sqrt(data))
            for one in tried(data):
                run, above = floor + rng.normal(0, noise), excess(one.params * shifts[seed], data)
                bits = run + level + gain * above + rng.normal(0, 0.03, PASSAGES)
                study.add(one, data, seed, {"bits_per_symbol": bits, "accuracy": 1 - bits / 8}, run + above)
    return Sweep(str(name), seeds, study, growth, needed)


def settled(rng: np.random.Generator) -> Sweep:
    return growing(rng, 0)
