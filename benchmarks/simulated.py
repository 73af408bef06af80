"""Synthetic studies whose true answers are known. A star marks a shape that no fitted family holds."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, ndtr
from simulated_records import MadeUpStudy, shape

TOLERANCE = 0.01  # the default, since every curve here gains over 20 points on a baseline of zero

# Each is half done at 0, and goes from about 12% to 88% between -1 and 1.
STEPS = {
    "logistic": lambda z: expit(2 * z),
    "Gompertz": lambda z: 2.0 ** -np.exp(-1.4 * z),
    "normal*": lambda z: ndtr(1.17 * z),
    "ramp*": lambda z: np.clip(0.5 + 0.38 * z, 0, 1),
    "algebraic*": lambda z: 0.5 + 0.5 * z / np.sqrt(z**2 + 0.73),
}
# Of log size from 0 to 1, and a number from 0 to 1 that varies the shape.
SMOOTH = {
    "line": lambda u, _: u,
    "power law": lambda u, v: np.expm1(-(0.5 + 5 * v) * u) / np.expm1(-(0.5 + 5 * v)),
    "wide S": lambda u, v: expit((2 + 2 * v) * (u - 0.5)),
    "flat": lambda u, _: 0 * u,
    "root*": lambda u, v: u ** (0.4 + 0.4 * v),
    "logarithm*": lambda u, v: np.log1p((2 + 20 * v) * u) / np.log(3 + 20 * v),
    "parabola*": lambda u, v: u + (1.4 * v - 0.7) * u * (1 - u),
}
ACCELERATING = {
    "power*": lambda u, v: (0.25 + (0.3 + 0.35 * v) * u) ** 4,
    "exponential": lambda u, v: (0.1 + 0.5 * v) * np.exp((3 + 5 * v) * (u - 1)),
    "hinge*": lambda u, v: 0.4 * np.maximum(u - 0.4 - 0.3 * v, 0) ** 2 / (0.6 - 0.3 * v) ** 2,
}
# The gap to the plateau, of log size over the log size at which the gap is a share `e` of the first.
GAPS = {
    "power law": lambda s, e: e**s,
    "exponential": lambda s, e: e ** (np.expm1(3 * s) / np.expm1(3)),
    "Hill": lambda s, e: 1.2 / (1 + 0.2 * ((1.2 / e - 1) / 0.2) ** s),
    "Gaussian*": lambda s, e: e ** (s**2),
    "cosine*": lambda s, e: np.cos(np.minimum(s * np.arccos(np.sqrt(e)), np.pi / 2)) ** 2,
}
# Accuracy that ends at least a tolerance below where it is going.
RISING = {
    "line": lambda u, v: 0.3 + (0.05 + 0.4 * v) * u,
    "power law": lambda u, v: 0.9 - 0.5 * (0.025 + 0.3 * v**2) ** u,
    "knee, then a line": lambda u, v: 0.6 - 0.3 * np.exp(-12 * u) + (0.04 + 0.1 * v) * u,
    "logarithm*": lambda u, v: 0.3 + (0.05 + 0.1 * v) * np.log1p(20 * u),
    "false plateau*": lambda u, v: (
        0.6 - 0.3 * np.exp(-10 * u) + (0.03 + 0.1 * v) * np.maximum(u - 0.7, 0) / 0.3
    ),
}


Accuracy = Callable[[np.ndarray], np.ndarray]  # of positions
PASSAGES = 30


@dataclass(frozen=True)
class Case:
    shape: str
    seeds: int
    study: MadeUpStudy
    truth: float | None = None


@dataclass(frozen=True)
class Ladder:
    """6 to 14 sizes over 2 to 4.5 decades, spaced a little unevenly, along `params` or along `data`."""

    rng: np.random.Generator
    along: str

    @cached_property
    def x(self) -> np.ndarray:
        count = self.rng.integers(6, 15)
        u = np.linspace(0, 1, count)
        u[1:-1] += self.rng.uniform(-0.2, 0.2, count - 2) / (count - 1)
        sizes = (1e3 * 10 ** (self.rng.uniform(2, 4.5) * u)).round()
        return sizes if self.along == "data" else np.unique([shape(size).params for size in sizes])

    @property
    def span(self) -> float:
        return np.log(self.x[-1] / self.x[0])

    @property
    def u(self) -> np.ndarray:
        """Positions from 0 to 1."""
        return np.log(self.x / self.x[0]) / self.span

    def size(self, position: float) -> float:
        return self.x[0] * np.exp(self.span * position)

    def measured(
        self, name: str, accuracy: Accuracy, noise: float, truth: float | None = None, trouble: str = ""
    ) -> Case:
        """`noise` is the standard deviation of a point's mean over its seeds. Passages add more, in common.

        With one seed it must be judged from the curve itself. The `trouble` is either `shifted`, where each
        seed moves its whole curve by about half a doubling, or `uneven`, where noise falls tenfold with size.
        """
        rng, study = self.rng, MadeUpStudy()
        seeds = int(rng.choice([3, 5] if trouble else [1, 3]))
        spread = noise * np.sqrt(seeds) * (10 ** (0.75 - self.u) if trouble == "uneven" else 1)
        passages = rng.normal(0, 0.02, PASSAGES)
        for seed in range(seeds):
            shift = rng.normal(0, np.log(2) / 2 / self.span) if trouble == "shifted" else 0
            runs = accuracy(self.u - shift) + spread * rng.standard_normal(len(self.x))
            in_bits = runs + spread / 2 * rng.standard_normal(len(self.x))
            for size, run, other in zip(self.x, runs, in_bits, strict=True):
                scores = dict.fromkeys(["accuracy", "proofreading"], (run + passages).clip(0, 1))
                scores["bits_per_symbol"] = 4 - 2 * (other + passages)
                at = (shape(12_000), int(size)) if self.along == "data" else (shape(size), 10_000)
                study.add(*at, seed, scores, 4 - 2 * other)
        return Case(str(name), seeds, study, truth)


def surge(rng: np.random.Generator, times_noise: float = 10, trouble: str = "") -> Case:
    """A surge on a flat, straight or curved slope."""
    name, ladder = rng.choice(list(STEPS)), Ladder(rng, "data")
    height, middle, span = rng.uniform([0.1, 0.3, 0.05], [0.5, 0.7, 0.3])
    slope, bend = rng.choice([0, rng.uniform(0, 0.5)]) * height, rng.choice([1, 0.7])

    def accuracy(u: np.ndarray) -> np.ndarray:
        return 0.15 + slope * u.clip(0) ** bend + height * STEPS[name](2 * (u - middle) / span)

    return ladder.measured(name, accuracy, height / times_noise, ladder.size(middle), trouble)


def clear_surge(rng: np.random.Generator) -> Case:
    return surge(rng, rng.choice([20, 50]))


def shifted_surge(rng: np.random.Generator) -> Case:
    return surge(rng, rng.choice([20, 50]), "shifted")


def uneven_surge(rng: np.random.Generator) -> Case:
    return surge(rng, rng.choice([30, 75]), "uneven")


def smooth(rng: np.random.Generator) -> Case:
    name, rise, v = rng.choice(list(SMOOTH)), rng.uniform(0.1, 0.7), rng.random()
    noise, trouble = rng.choice([0.002, 0.005, 0.01, 0.02]), rng.choice(["", "", "shifted", "uneven"])
    ladder = Ladder(rng, "data")
    return ladder.measured(name, lambda u: 0.15 + rise * SMOOTH[name](u.clip(0), v), noise, trouble=trouble)


def accelerating(rng: np.random.Generator) -> Case:
    """It has no midpoint within the sizes."""
    name, v = rng.choice(list(ACCELERATING)), rng.random()
    noise = rng.choice([0.001, 0.003, 0.01])
    return Ladder(rng, "data").measured(name, lambda u: 0.05 + ACCELERATING[name](u, v), noise)


def plateau(rng: np.random.Generator, trouble: str = "") -> Case:
    """A clear plateau: three sizes or more, over a factor of ten, with noise under half the tolerance."""
    name, ladder = rng.choice(list(GAPS)), Ladder(rng, "params")
    gain, top = rng.uniform([0.1, 0.6], [0.5, 0.9])
    position = rng.uniform(0.2, max(0.21, min(ladder.u[-3], 0.7, 1 - np.log(10) / ladder.span)))

    def accuracy(u: np.ndarray) -> np.ndarray:
        return top - gain * GAPS[name](u.clip(0) / position, TOLERANCE / gain)

    noise = rng.choice([0.001, 0.002, 0.004]) / (2 if trouble == "uneven" else 1)
    return ladder.measured(name, accuracy, noise, ladder.size(position), trouble)


def shifted_plateau(rng: np.random.Generator) -> Case:
    return plateau(rng, "shifted")


def uneven_plateau(rng: np.random.Generator) -> Case:
    return plateau(rng, "uneven")


def rising(rng: np.random.Generator) -> Case:
    name, v = rng.choice(list(RISING)), rng.random()
    return Ladder(rng, "params").measured(
        name, lambda u: RISING[name](u, v), rng.choice([0.001, 0.003, 0.01])
    )


def slow_tail(rng: np.random.Generator) -> Case:
    """A quick rise, and then 0.4 to 1 points for every factor of ten."""
    ladder, exponent, slope = Ladder(rng, "params"), rng.uniform(1, 2), rng.uniform(0.004, 0.01)

    def accuracy(u: np.ndarray) -> np.ndarray:
        return 0.8 - 0.3 * np.exp(-exponent * ladder.span * u) + slope * ladder.span * u / np.log(10)

    return ladder.measured("slow tail*", accuracy, rng.choice([0.0005, 0.001, 0.002]))


def falling(rng: np.random.Generator) -> Case:
    """A plateau that loses 2 to 4 points over its last part."""
    fall, start = rng.uniform([0.02, 0.5], [0.04, 0.9])

    def accuracy(u: np.ndarray) -> np.ndarray:
        return 0.8 - 0.3 * np.exp(-14 * u) - fall * (u - start).clip(0) / (1 - start)

    return Ladder(rng, "params").measured("fall*", accuracy, rng.choice([0.001, 0.002, 0.004]))


def cases(kind: Callable[[np.random.Generator], Case], count: int, seed: int) -> Iterator[Case]:
    return (kind(np.random.default_rng([seed, number, *kind.__name__.encode()])) for number in range(count))
