"""The reference machine for environments: a variant of BF, after Legg and Veness's description.

Cells hold five symbols, -2 to 2, and wrap around. The tape and its head last from one cycle to the next.

    < >  move the head          ,  read the latest action, and then earlier ones
    + -  change the cell        .  write the reward, and then the observation
    [ ]  repeat while not 0     %  set the cell at random

A cycle ends with the program, at a third write, or when it is cut off after 1,000 steps.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from scaling.errors import InputError
from scaling.storage.numba_cache import inlined, kernel

INSTRUCTIONS = "<>+-,.%[]"
LEFT, RIGHT, PLUS, MINUS, READ, WRITE, RANDOM, OPEN, CLOSE = range(9)
SYMBOLS, MIDDLE = 5, 2  # to an agent, symbols are 0 to 4
REWARD = 50.0  # for each unit of the symbol written
MOST_STEPS, LONGEST = 1000, 256
TAPE, HISTORY = 1024, 32  # cells in a ring, and actions that can be read
_NUMBERS = bytes.maketrans(INSTRUCTIONS.encode(), bytes(range(9)))
_LETTERS = bytes.maketrans(bytes(range(9)), INSTRUCTIONS.encode())


class Machine(NamedTuple):
    code: np.ndarray  # its length comes first
    partners: np.ndarray  # of its brackets
    tape: np.ndarray
    actions: np.ndarray
    registers: np.ndarray  # the head, and the count of cycles
    rng: np.ndarray


def new_machine() -> Machine:
    return Machine(
        code=np.zeros(LONGEST + 1, np.int16),
        partners=np.zeros(LONGEST + 1, np.int16),
        tape=np.zeros(TAPE, np.int8),
        actions=np.zeros(HISTORY, np.int8),
        registers=np.zeros(2, np.int64),
        rng=np.zeros(1, uint64),
    )


def assemble(program: str) -> np.ndarray:
    code = np.frombuffer(f" {program}".encode().translate(_NUMBERS), np.uint8).astype(np.int16)
    depths = np.cumsum((code == OPEN).astype(int) - (code == CLOSE))
    if set(program) - set(INSTRUCTIONS) or len(program) > LONGEST or depths.min() < 0 or depths[-1]:
        raise InputError(
            f"A program has up to {LONGEST} of the instructions {INSTRUCTIONS}, with its brackets paired."
        )
    code[0] = len(program)
    return code


def spell(code: np.ndarray) -> str:
    return code[1 : code[0] + 1].astype(np.uint8).tobytes().translate(_LETTERS).decode()


@inlined
def draw(rng: np.ndarray, below: int) -> int:
    """A number below `below`, by SplitMix64."""
    rng[0] += uint64(0x9E3779B97F4A7C15)
    mixed = (rng[0] ^ (rng[0] >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> uint64(27))) * uint64(0x94D049BB133111EB)
    return int(np.int64(((mixed ^ (mixed >> uint64(31))) >> uint64(32)) * uint64(below) >> uint64(32)))


@kernel
def load(machine: Machine, code: np.ndarray, seed: int) -> None:
    """Begin an episode."""
    innermost = 0
    for address in range(code[0] + 1):
        machine.code[address] = code[address]
        if address and code[address] == OPEN:  # until it is closed, it points to the bracket around it
            machine.partners[address], innermost = innermost, address
        elif address and code[address] == CLOSE:
            opening, innermost = innermost, machine.partners[innermost]
            machine.partners[opening], machine.partners[address] = address, opening
    for cell in range(TAPE):
        machine.tape[cell] = 0
    for cell in range(HISTORY):
        machine.actions[cell] = 0
    machine.registers[0], machine.registers[1], machine.rng[0] = 0, 0, seed


@kernel
def cycle(machine: Machine, action: int) -> tuple[float, int, bool]:
    """The reward, the observation, and whether it was cut off."""
    code, tape, head, now = machine.code, machine.tape, machine.registers[0], machine.registers[1]
    machine.actions[now & (HISTORY - 1)] = action - MIDDLE
    reward = observation = written = read = steps = 0
    address, cell = 1, np.int64(tape[head])
    while address <= code[0] and steps < MOST_STEPS and written <= 2:
        instruction, steps = code[address], steps + 1
        if instruction <= RIGHT:
            tape[head] = cell
            head = (head + 2 * instruction - 1) & (TAPE - 1)
            cell = np.int64(tape[head])
        elif instruction == PLUS:
            cell = np.int64(-MIDDLE if cell == MIDDLE else cell + 1)
        elif instruction == MINUS:
            cell = np.int64(MIDDLE if cell == -MIDDLE else cell - 1)
        elif instruction == READ:
            cell, read = np.int64(machine.actions[(now - read) & (HISTORY - 1)]), read + 1
        elif instruction == WRITE:
            reward = int(cell) if written == 0 else reward
            observation = int(cell) if written == 1 else observation
            written += 1
        elif instruction == RANDOM:
            cell = np.int64(draw(machine.rng, SYMBOLS) - MIDDLE)
        elif (cell == 0) == (instruction == OPEN):
            address = machine.partners[address]
        address += 1
    tape[head], machine.registers[0], machine.registers[1] = cell, head, now + 1
    return REWARD * reward, observation + MIDDLE, address <= code[0] and written <= 2
