"""Training batches as a pure function of seed and step, so that a resumed run equals an unbroken one.

Each epoch cuts the sample into windows at a new offset, and takes them all once in a new order. The sample is
read as a ring, so one shorter than the context still fills a window. The functions take NumPy's arrays or
JAX's: a device draws its own batches, and the host draws the same ones from a sample too large to go there.
"""

from typing import Any

import numpy as np

from scaling.data.splits import Sample

_SHUFFLE_ROUNDS = 10  # each halves the chance that two windows stay neighbours


def token_dtype(vocabulary: int) -> np.dtype:
    return np.min_scalar_type(2 * vocabulary - 1)


def to_tokens(sample: Sample, vocabulary: int) -> np.ndarray:
    """Twice each symbol, plus 1 at the start of a segment."""
    tokens = sample.symbols.astype(token_dtype(vocabulary))
    tokens <<= 1
    tokens[sample.starts] |= 1
    return tokens


def inputs_and_targets(tokens: Any) -> tuple[Any, Any]:
    """From windows of context + 1 tokens. An input is 0 at a start, else the symbol before, plus 1."""
    symbols, starts = tokens.astype(np.int32) >> 1, tokens & 1
    return (symbols[..., :-1] + 1) * (1 - starts[..., 1:]), symbols[..., 1:]


def shuffle_key(seed: int, context: int) -> np.uint32:
    return np.random.SeedSequence([seed, context]).generate_state(1)[0]


def windows_per_epoch(length: Any, context: int) -> Any:
    return (length + context - 1) // context


def window_positions(key: Any, length: Any, epoch: Any, index: Any, context: int) -> Any:
    """The context + 1 positions of each window, by its `index` from the start of `epoch`, which it may pass.

    The order is Hoang, Morris and Rogaway's swap-or-not shuffle, which permutes any number of things, and
    gives any entry without the others. All integers are unsigned.
    """
    xp, windows = index.__array_namespace__(), windows_per_epoch(length, context)
    epoch_key = _hash(key ^ _hash((epoch + index // windows).astype(np.uint32)))
    round_keys = _hash(epoch_key[..., None] + xp.arange(_SHUFFLE_ROUNDS, dtype=np.uint32))
    pivots, index = round_keys % windows, index % windows
    for round_ in range(_SHUFFLE_ROUNDS):
        pivot = pivots[..., round_]
        partner = xp.where(pivot >= index, pivot, pivot + windows) - index
        swap = _hash(round_keys[..., round_] ^ xp.maximum(index, partner).astype(np.uint32)) & 1
        index = xp.where(swap == 1, partner, index)
    first = epoch_key % length + index * context + length - 1
    return (first[..., None] + xp.arange(context + 1, dtype=index.dtype)) % length


def _hash(x: Any) -> Any:
    """MurmurHash3's finaliser, on unsigned 32-bit integers."""
    x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
    return x ^ (x >> 16)
