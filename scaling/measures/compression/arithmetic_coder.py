"""A binary arithmetic coder with 64-bit bounds and 32-bit probabilities, and the loops that drive it.

It is compiled with the classical predictors: a library's decoder would take a Python call for each decision.
Compressed files depend on every detail here.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from scaling.models.classical.decisions import enter, learn, move_on, probability_of_one, seen
from scaling.models.classical.state import State
from scaling.storage.numba_cache import inlined, kernel

_LOW, _HIGH, _CODE = range(3)
MOST_BYTES_A_DECISION = 8


class Coder(NamedTuple):
    decoding: bool
    bounds: np.ndarray  # low and high; and the code, when decoding
    stream: np.ndarray
    cursor: np.ndarray  # in the stream


def encoder(room: int) -> Coder:
    return Coder(False, np.array([0, 2**64 - 1, 0], uint64), np.zeros(room, np.uint8), np.zeros(1, np.int64))


def decoder(code: bytes) -> Coder:
    bounds = np.array([0, 2**64 - 1, int.from_bytes(code[:8].ljust(8, b"\0"))], uint64)
    return Coder(True, bounds, np.frombuffer(code, np.uint8).copy(), np.array([8]))


def drain(coder: Coder) -> bytes:
    """What has been written since the last call."""
    written, coder.cursor[0] = coder.stream[: coder.cursor[0]].tobytes(), 0
    return written


def last_byte(coder: Coder) -> bytes:
    """The bounds differ in their first byte, and a decoder reads zeros past the end."""
    return bytes([(int(coder.bounds[_LOW]) >> 56) + 1])


@inlined
def _decide(coder: Coder, probability: float, bit: int) -> int:
    """Write `bit`, or else read it, given the probability of a 1."""
    low, high, code = coder.bounds[_LOW], coder.bounds[_HIGH], coder.bounds[_CODE]
    scaled, width, half = uint64(min(max(probability * 2.0**32, 1.0), 2.0**32 - 1)), high - low, uint64(32)
    middle = low + (width >> half) * scaled + ((width & uint64(0xFFFFFFFF)) * scaled >> half)
    if coder.decoding:
        bit = 1 if code <= middle else 0
    low, high = (low, middle) if bit else (middle + uint64(1), high)
    while (low ^ high) >> uint64(56) == 0:
        cursor = coder.cursor[0]
        if coder.decoding:
            code = code << uint64(8) | uint64(coder.stream[cursor] if cursor < len(coder.stream) else 0)
        else:
            coder.stream[cursor] = low >> uint64(56)
        coder.cursor[0] += 1
        low, high = low << uint64(8), high << uint64(8) | uint64(255)
    coder.bounds[_LOW], coder.bounds[_HIGH], coder.bounds[_CODE] = low, high, code
    return bit


@kernel
def code_classical(coder: Coder, state: State, symbols: np.ndarray) -> None:
    """Write the symbols, or else fill them in. The alphabet's size is a power of two."""
    for index in range(len(symbols)):
        node, known = 1, True
        for level in range(state.bits):
            enter(state, node, level, True)
            bit = _decide(
                coder, probability_of_one(state, node, level), symbols[index] >> (state.bits - level - 1) & 1
            )
            known &= seen(state, node, level, bit)
            learn(state, node, level, bit)
            node = 2 * node + bit
        symbols[index] = node - state.alphabet
        move_on(state, node - state.alphabet, known)


@kernel
def code_symbol(coder: Coder, probabilities: np.ndarray, symbol: int) -> int:
    """Write the symbol, or else read it, by halving the alphabet."""
    first, stop = 0, len(probabilities)
    while stop - first > 1:
        middle, below, above = (first + stop) // 2, 1e-300, 1e-300
        for other in range(first, middle):
            below += probabilities[other]
        for other in range(middle, stop):
            above += probabilities[other]
        bit = _decide(coder, above / (below + above), 1 if symbol >= middle else 0)
        first, stop = (middle, stop) if bit else (first, middle)
    return first
