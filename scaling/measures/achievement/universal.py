"""Universal intelligence, by stratified sampling of the reference machine's programs."""

import hashlib
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from scaling.data.synthetic import bf
from scaling.data.synthetic.bf_programs import STRATA, pool
from scaling.errors import InputError
from scaling.laws import Interval
from scaling.laws.curve import IntervalJson
from scaling.measures.achievement import learners
from scaling.measures.achievement.actor import Actor, ActorError, Interface
from scaling.measures.achievement.environments import MACHINE_WORLD, ProgramEnvironment

# Raise it with any change to the machine, the sampler or an agent, so that old results are not resumed.
REVISION = 1
MAX_CYCLES, MAX_PROGRAMS = 10**7, 1_000_000
_SPREAD = 45  # about the standard deviation of scores between programs
_LEAST_SPREAD = 5  # added to each stratum's: a few equal scores do not show that it is even
_FIRST_ROUND = 0.05  # of the programs that a plain sample would need
_FEWEST_EACH = 3  # in a stratum


@dataclass(frozen=True)
class Horizon:
    """How an episode's rewards count: `mean`, `inverse-square`, or a geometric discount like `0.99`."""

    cycles: int = 1000
    discount: str = "mean"

    def __post_init__(self) -> None:
        if not 1 <= self.cycles <= MAX_CYCLES:
            raise InputError(f"An episode has 1 to {MAX_CYCLES:,} cycles.")
        self.weights()

    def weights(self) -> np.ndarray:
        """They sum to 1, so that every score lies within 100 of zero."""
        cycles = np.arange(1.0, self.cycles + 1)
        if self.discount in ("mean", "inverse-square"):
            weights = cycles ** (0 if self.discount == "mean" else -2)
        elif re.fullmatch(r"0?\.[0-9]*[1-9][0-9]*", self.discount):
            weights = float(self.discount) ** (cycles - 1)
        else:
            raise InputError(
                f"The discount {self.discount!r} is not mean, inverse-square, or a number between 0 and 1."
            )
        return weights / weights.sum()


class EpisodeResult(NamedTuple):
    """Of one agent on one program, over both signs of reward."""

    score: float
    cut_off: int  # cycles
    failure: str | None


class AgentScore(IntervalJson):
    programs: int
    cut_off_cycles: int
    failures: int
    first_failure: str | None
    minus: dict[str, IntervalJson]  # its lead over each other agent, on the same programs
    pool: dict[str, int]


EpisodeSpec = tuple[str, int]  # a program, and a seed for it and for the agent
Play = Callable[[dict[str, list[EpisodeSpec]]], dict[str, list[EpisodeResult]]]  # for each agent, by name


def seeds_of(trial: int) -> tuple[int, int]:
    """The machine's and the agent's. Neither follows from the other."""
    digest = hashlib.sha256(str(trial).encode()).digest()
    return int.from_bytes(digest[:7]), int.from_bytes(digest[7:11]) >> 1


def play(actor: Actor, trials: list[EpisodeSpec], horizon: Horizon) -> Iterator[EpisodeResult]:
    """Both signs get the same random numbers, so an agent that ignores rewards scores exactly 0.

    An agent that fails on a program scores the lowest reward there.
    """
    weights, machine, mind = horizon.weights(), bf.new_machine(), learners.new_mind(bf.SYMBOLS, bf.SYMBOLS)
    for program, seed in trials:
        seeds = seeds_of(seed)
        try:
            if type(actor) is learners.Learner:
                code = bf.assemble(program)
                both = [
                    learners.episode(actor.settings, mind, machine, code, sign, seeds, weights)
                    for sign in (1.0, -1.0)
                ]
            else:
                both = [
                    _episode(actor, ProgramEnvironment(program, sign, horizon.cycles), seeds, weights)
                    for sign in (1, -1)
                ]
        except ActorError as error:
            yield EpisodeResult(min(MACHINE_WORLD.rewards), 0, str(error))
        else:
            yield EpisodeResult((both[0][0] + both[1][0]) / 2, both[0][1] + both[1][1], None)


def _episode(
    actor: Actor, environment: ProgramEnvironment, seeds: tuple[int, int], weights: np.ndarray
) -> tuple[float, int]:
    interface, (observation, _) = Interface(actor, MACHINE_WORLD), environment.reset(seed=seeds[0])
    interface.begin(seeds[1])
    total, reward, cut = 0.0, 0.0, 0
    for weight in weights.tolist():
        observation, reward, _, _, info = environment.step(interface.act(observation, reward))
        total, cut = total + weight * reward, cut + info["cut_off"]
    return total, cut


def measure(
    names: list[str], play_all: Play, within: float, most: int = MAX_PROGRAMS, seed: int = 0
) -> dict[str, AgentScore]:
    """Each agent's score, and each pair's difference, on the same programs.

    A large pool gives each stratum's share. Programs are then played in rounds, most from the strata whose
    scores vary most, until every score's interval is `within` that of its estimate, or `most` have been.
    """
    plain = (2 * _SPREAD / within) ** 2
    drawn = pool(int(np.clip(min(1.5 * plain, 9 * most), 2000, MAX_PROGRAMS)), seed)
    members = [found for stratum in range(STRATA) if len(found := np.flatnonzero(drawn.strata == stratum))]
    sizes = np.array(list(map(len, members)))
    shares, taken = sizes / sizes.sum(), np.zeros(len(sizes), int)
    results: dict[str, list[list[EpisodeResult]]] = {name: [[] for _ in members] for name in names}
    wanted = np.maximum(_FEWEST_EACH, min(_FIRST_ROUND * plain, most) * shares).astype(int)
    while np.any((wanted := np.clip(wanted, taken, sizes)) > taken):
        new = [
            (stratum, index)
            for stratum, indices in enumerate(members)
            for index in indices[taken[stratum] : wanted[stratum]].tolist()
        ]
        trials = [(drawn.programs[index], (seed << 24) + index) for _, index in new]
        for name, played in play_all(dict.fromkeys(names, trials)).items():
            for (stratum, _), result in zip(new, played, strict=True):
                results[name][stratum].append(result)
        scores = {
            name: [np.array([one.score for one in stratum]) for stratum in results[name]] for name in names
        }
        taken, widest = wanted, max(_half_width(_stratified(scores[name], sizes)) for name in names)
        if widest > within:
            # Neyman's allocation.
            deviations = np.max([[stratum.std() for stratum in scores[name]] for name in names], 0)
            spreads = shares * (deviations + _LEAST_SPREAD)
            more = min(taken.sum() * np.clip((widest / within) ** 2 - 1, 0.1, 1), most - taken.sum())
            lacking = np.maximum((taken.sum() + more) * spreads / spreads.sum() - taken, 0) * (taken < sizes)
            wanted = taken + np.ceil(max(more, 0) * lacking / max(lacking.sum(), 1e-9)).astype(int)

    def facts(name: str) -> AgentScore:
        played = [one for stratum in results[name] for one in stratum]
        failures = [one.failure for one in played if one.failure]
        differences = {
            other: _stratified(
                [ours - theirs for ours, theirs in zip(scores[name], scores[other], strict=True)], sizes
            ).to_json()
            for other in names
            if other != name
        }
        return {
            **Interval(*np.clip(_stratified(scores[name], sizes), -100, 100).tolist()).to_json(),
            "programs": len(played),
            "cut_off_cycles": sum(one.cut_off for one in played),
            "failures": len(failures),
            "first_failure": next(iter(failures), None),
            "minus": differences,
            "pool": {"kept": len(drawn.strata), "passive": drawn.passive, "endless": drawn.endless},
        }

    return {name: facts(name) for name in names}


def _stratified(scores: list[np.ndarray], sizes: np.ndarray) -> Interval:
    """The variance is that within the strata, and that of their shares in a finite pool."""
    shares, counts = sizes / sizes.sum(), np.array(list(map(len, scores)))
    means = np.array([stratum.mean() for stratum in scores])
    variances = np.array([stratum.var(ddof=1) if len(stratum) > 1 else _SPREAD**2 for stratum in scores])
    parts = shares**2 * variances / counts
    mean = float(shares @ means)
    variance = parts.sum() + shares @ (means - mean) ** 2 / sizes.sum()
    freedom = variance**2 / max(np.sum(parts**2 / np.maximum(counts - 1, 1)), 1e-300)  # Satterthwaite's
    half = float(stdtrit(np.clip(freedom, 1, 1e9), 0.975)) * math.sqrt(variance)
    return Interval(mean, mean - half, mean + half)


def _half_width(interval: Interval) -> float:
    return interval.high - interval.estimate
