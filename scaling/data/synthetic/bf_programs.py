"""Random programs of the reference machine, each with a stratum from how it behaves."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from scaling.data.synthetic import bf
from scaling.data.synthetic.bf import (
    CLOSE,
    LONGEST,
    MINUS,
    OPEN,
    READ,
    SYMBOLS,
    WRITE,
    Machine,
    cycle,
    draw,
    load,
)
from scaling.storage.numba_cache import inlined, kernel

STRATA = 12
_PASSIVE, _ENDLESS = -1, -2
_RANDOM_CYCLES, _STEADY_CYCLES = 100, 12
_END = 9
_BATCH = 4096


@dataclass(frozen=True)
class Pool:
    """Programs as they were drawn, a short one being exponentially likelier. Equal ones are all kept."""

    programs: list[str]
    strata: np.ndarray
    passive: int  # how many were dropped for giving the same rewards in two trials of random play
    endless: int  # and because a cycle did not halt in a trial


def pool(size: int, seed: int) -> Pool:
    programs, strata, machine = list[str](), [], bf.new_machine()
    rng = np.random.default_rng([seed, 8]).integers(1 << 63, size=1, dtype=np.uint64)
    while len(programs) < size:
        batch, kinds = np.zeros((_BATCH, LONGEST + 1), np.int16), np.zeros(_BATCH, np.int8)
        _fill(batch, kinds, machine, rng)
        programs += map(bf.spell, batch[kinds >= 0])
        strata.append(kinds)
    drawn = np.concatenate(strata)
    drawn = drawn[: np.flatnonzero(drawn >= 0)[size - 1] + 1]
    return Pool(
        programs[:size], drawn[drawn >= 0], int(np.sum(drawn == _PASSIVE)), int(np.sum(drawn == _ENDLESS))
    )


@kernel
def _fill(codes: np.ndarray, strata: np.ndarray, machine: Machine, rng: np.ndarray) -> None:
    for number in range(len(codes)):
        while not _draw_program(codes[number], rng):
            pass
        strata[number] = _stratum(codes[number], machine, rng)


@inlined
def _draw_program(code: np.ndarray, rng: np.ndarray) -> bool:
    """The nine instructions and an end mark are equally likely. The end closes any loops that are open.

    A pair that undoes itself is taken out, and so is an empty loop. False if a `]` closes nothing.
    """
    length = depth = 0
    ended = False
    while length < LONGEST and depth >= 0:
        instruction = _END if ended else draw(rng, _END + 1)
        if instruction == _END and not depth:
            code[0] = length
            return True
        if instruction == _END:
            instruction, ended = CLOSE, True
        depth += int(instruction == OPEN) - int(instruction == CLOSE)
        undoes = instruction <= MINUS and code[length] == instruction ^ 1
        if length and (undoes or (instruction == CLOSE and code[length] == OPEN)):
            length -= 1
        else:
            length += 1
            code[length] = instruction
    return False


@inlined
def _stratum(code: np.ndarray, machine: Machine, rng: np.ndarray) -> int:
    """By how much the best steady action beats the worst, and whether an action decides its reward."""
    reads = writes = False
    for address in range(1, code[0] + 1):
        reads, writes = reads or code[address] == READ, writes or code[address] == WRITE
    if not (reads and writes):
        return _PASSIVE
    pairs = 0  # a bit for each pair of an action and a reward that has come up
    difference = np.uint64(0)  # between hashes of the rewards in two trials
    for trial in range(2):
        load(machine, code, trial)
        rewards = np.uint64(0)
        for _ in range(_RANDOM_CYCLES):
            action = draw(rng, SYMBOLS)
            reward, _, cut_off = cycle(machine, action)
            if cut_off:
                return _ENDLESS
            symbol = int(reward / bf.REWARD) + bf.MIDDLE
            pairs = pairs | 1 << (SYMBOLS * action + symbol)
            rewards = rewards * np.uint64(SYMBOLS) + np.uint64(symbol)
        difference ^= rewards
    if not difference:
        return _PASSIVE
    best, worst, kinds = -100.0, 100.0, 0
    for pair in range(SYMBOLS * SYMBOLS):
        kinds += pairs >> pair & 1
    for action in range(SYMBOLS):
        load(machine, code, 0)
        mean = 0.0
        for _ in range(_STEADY_CYCLES):
            mean += cycle(machine, action)[0] / _STEADY_CYCLES
        best, worst = max(best, mean), min(worst, mean)
    return 2 * int(np.ceil((best - worst - 1e-9) / 40)) + int(kinds <= SYMBOLS)


def histories(cycles: int, seed: int) -> Iterator[list[str]]:
    """Without end, an episode of random actions on a random program, as labels: a3 r50 o2 a0 ..."""
    machine, rng = bf.new_machine(), np.random.default_rng([seed, 9])
    for batch in count():
        for program in pool(_BATCH // 8, (seed << 20) + batch).programs:
            load(machine, bf.assemble(program), int(rng.integers(1 << 62)))
            sign, labels = rng.choice([-1, 1]), []
            for action in rng.integers(SYMBOLS, size=cycles).tolist():
                reward, observation, _ = cycle(machine, action)
                labels += [f"a{action}", f"r{int(sign * reward)}", f"o{observation}"]
            yield labels
