"""A small monotone machine: it reads its program only as far as it needs, and prints bits.

It has a tape of bits, all 0 at first, and eight instructions of three bits:

    0  print 0        ?  print a fair coin       <  move left     s  skip the next one if the cell is 0
    1  print 1        ~  flip the cell           >  move right    ^  go back to the first instruction

A coin is one more bit read from the input. It steers nothing, so a program's output is a template: some
positions are fixed, and each of the others halves its weight. Compressed files depend on every detail here.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from scaling.storage.numba_cache import kernel

INSTRUCTIONS = "01?~<>s^"
BITS = 3  # in an instruction
OUTPUT = 64  # the machine stops after printing so many bits

_ZERO, _ONE, _COIN, _FLIP, _LEFT, _RIGHT, _SKIP, _AGAIN = range(8)


class Outputs(NamedTuple):
    """For each program. The first bit printed is the least significant."""

    ones: np.ndarray
    coins: np.ndarray
    printed: np.ndarray
    early: np.ndarray  # how many were printed before the last instruction was read, or all if it never was
    needs_more: np.ndarray  # whether it stopped to read another instruction


def run_programs(programs: np.ndarray, instructions: int, steps: int) -> Outputs:
    """A program is a number whose least significant three bits are its first instruction."""
    outputs = Outputs(
        *(np.zeros(len(programs), kind) for kind in (uint64, uint64, np.int8, np.int8, np.bool_))
    )
    _run(programs.astype(np.int64), instructions, steps, np.zeros(2 * steps + 1, np.bool_), outputs)
    return outputs


@kernel
def _run(programs: np.ndarray, instructions: int, steps: int, tape: np.ndarray, outputs: Outputs) -> None:
    for number in range(len(programs)):
        ones = coins = uint64(0)
        address, printed, early, step = 0, 0, -1, 0
        head = lowest = highest = steps
        while step < steps and printed < OUTPUT and address < instructions:
            if address == instructions - 1 and early < 0:
                early = printed
            instruction = programs[number] >> BITS * address & 7
            address, step = address + 1, step + 1
            if instruction <= _COIN:
                ones |= uint64(instruction == _ONE) << uint64(printed)
                coins |= uint64(instruction == _COIN) << uint64(printed)
                printed += 1
            elif instruction == _FLIP:
                tape[head] = not tape[head]
            elif instruction == _SKIP:
                address += not tape[head]
            elif instruction == _AGAIN:
                address = 0
            else:
                head += 1 if instruction == _RIGHT else -1
                lowest, highest = min(lowest, head), max(highest, head)
        for cell in range(lowest, highest + 1):
            tape[cell] = False
        outputs.ones[number], outputs.coins[number], outputs.printed[number] = ones, coins, printed
        outputs.early[number] = printed if early < 0 else early
        outputs.needs_more[number] = step < steps and printed < OUTPUT
