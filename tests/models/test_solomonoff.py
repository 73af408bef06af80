import math
from collections import Counter
from itertools import product

import numpy as np
import pytest

from scaling.data import Sample, Source, load_corpus, split
from scaling.data.synthetic.monotone_machine import INSTRUCTIONS, run_programs
from scaling.data.synthetic.planted import ProgramSource
from scaling.evaluation.baselines import baselines
from scaling.models import TransformerConfig
from scaling.models.classical import CTW, LZ78, BinaryCTW, Markov
from scaling.models.predictor import adversary
from scaling.models.solomonoff import Solomonoff
from scaling.runner.single_run import train
from scaling.training import Run

BOUNDED = Solomonoff(length=12, steps=128)


def printed(program, steps=128):
    """The plain machine: each character printed, and how many instructions had been read by then."""
    tape, head, index, read, output = set(), 0, 0, 0, []
    for _ in range(steps):
        if index >= len(program) or len(output) == 64:
            break
        instruction, index = program[index], index + 1
        read = max(read, index)
        output += [(instruction, read)] * (instruction in "01?")
        tape ^= {head} if instruction == "~" else set()
        head += (instruction == ">") - (instruction == "<")
        index = 0 if instruction == "^" else index + (instruction == "s" and head not in tape)
    return output


def programs(most):
    return (
        "".join(letters) for length in range(1, most + 1) for letters in product(INSTRUCTIONS, repeat=length)
    )


def test_the_compiled_machine_is_the_plain_one():
    numbers = np.random.default_rng(0).integers(1 << 24, size=3000)
    for number, ones, coins, count, *_ in zip(
        numbers, *map(np.ndarray.tolist, run_programs(numbers, 8, 128)), strict=True
    ):
        text = "".join("?" if coins >> n & 1 else str(ones >> n & 1) for n in range(count))
        assert text == "".join(
            letter for letter, _ in printed([INSTRUCTIONS[number >> 3 * n & 7] for n in range(8)])
        )


def test_the_weights_are_those_of_the_minimal_programs():
    weights = Counter()
    for program in programs(4):
        output = printed(program)
        for length in (1, 2, 5):
            if len(output) >= length and output[length - 1][1] == len(program):
                template = [(0, 1) if letter == "?" else (int(letter),) for letter, _ in output[:length]]
                weights.update(
                    dict.fromkeys(product(*template), 8.0 ** -len(program) / math.prod(map(len, template)))
                )
    assert len(weights) == 2 + 4 + 32
    assert {prefix: BOUNDED.probability(np.array(prefix)) for prefix in weights} == pytest.approx(weights)


def test_it_makes_at_most_k_mistakes_on_the_output_of_each_k_bit_program():
    rng, shortest = np.random.default_rng(0), {}
    for program in programs(4):
        shortest.setdefault("".join(letter for letter, _ in printed(program)), 3 * len(program))
    for template, length in shortest.items():
        symbols = np.array([rng.integers(2) if letter == "?" else int(letter) for letter in template], int)
        scores, k = BOUNDED.score(Sample.of(symbols)), length + template.count("?")
        assert np.sum(scores.guesses != symbols) <= k
        assert scores.bits.sum() <= k


@pytest.mark.parametrize("program", ["?^", "?0^", "1??^", "?10^"])
def test_the_summed_squared_error_on_a_random_source_is_within_its_bound(program):
    """The expectation is exact, over the first 12 places; and by sampling over all 64."""
    probabilities = np.array([0.5 if letter == "?" else int(letter) for letter, _ in printed(program)])

    def error(symbols):
        return sum(
            (BOUNDED.predict(np.array(symbols[:n]))[1] - probabilities[n]) ** 2 for n in range(len(symbols))
        )

    exact = np.mean(
        [
            error(symbols)
            for symbols in product(*((0, 1) if p == 0.5 else (int(p),) for p in probabilities[:12]))
        ]
    )
    sampled = np.mean(
        [error(row) for row in (np.random.default_rng(0).random((50, 64)) < probabilities).astype(int)]
    )
    assert 0 < min(exact, sampled) <= max(exact, sampled) <= 3 * len(program) * math.log(2) / 2


def test_it_is_the_best_predictor_of_the_machines_own_corpus():
    splits = split(corpus := load_corpus(Source(programs=ProgramSource(length=15, symbols=100_000))))
    samples = splits.training_sample(20_000, 0), splits.validation_sample(4000), splits.test_sample(10_000)
    found = baselines(corpus, *samples, {"length": 15, "steps": 512})
    assert found["solomonoff"]["bits_per_symbol"] < found[found["best"]]["bits_per_symbol"] < 0.8


def test_the_adversary_holds_every_predictor_to_a_bit_a_symbol():

    corpus = load_corpus(Source(programs=ProgramSource(length=15, symbols=100_000)))
    network = train(Run.plan(split(corpus), TransformerConfig.of_size(200), tokens=50_000), corpus)[1]
    for predictor in (BinaryCTW(), CTW(2), Markov(2), LZ78(2), BOUNDED, network):
        symbols = adversary(predictor, 150)
        costs = [-np.log2(predictor.predict(symbols[:index])[symbol]) for index, symbol in enumerate(symbols)]
        assert min(costs) >= 1 - 1e-6
        assert sum(costs) > 150
