"""What a classical predictor knows: counts for each context, in a hash table of bounded size.

A symbol is a path of binary decisions, most significant first, and each context keeps counts for each
decision. They lie in buckets of up to four levels, so that a byte costs two look-ups for each context.

Compressed files depend on every detail here. To change one, add a predictor under a new name.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from scaling.storage.numba_cache import inlined

CTW, MARKOV, LZ78 = range(3)
LEVELS = 4  # in a bucket
ZEROS, ONES, BETA = range(3)  # a node's fields
ABSENT, SPARE = 0, 1  # buckets: one that stays empty, and one for contexts that find no room

MOST_BYTES = 256 << 20
_WAYS = 8  # entries in a set, which is one cache line


class State(NamedTuple):
    kind: int
    alphabet: int
    bits: int  # decisions in a symbol
    depth: int  # the longest context
    prior: float  # the count that each outcome starts with
    limit: float  # of CTW's ratio of two weights, either way
    past: np.ndarray  # what is taken to precede a segment, the latest first
    entries: np.ndarray  # each a 32-bit check, a 24-bit bucket and an 8-bit count of uses
    nodes: np.ndarray  # bucket x node x field
    used: np.ndarray  # how many buckets
    recent: np.ndarray  # the latest symbols, the latest first
    contexts: np.ndarray  # a hash for each depth
    path: np.ndarray  # the bucket of each depth, for each group of levels
    own: np.ndarray  # each depth's own probability of a 1
    mixed: np.ndarray  # and those mixed with all deeper ones


def new_state(
    kind: int, alphabet: int, depth: int, prior: float, limit: float, past: np.ndarray, symbols: int
) -> State:
    """With room for all the contexts of so many symbols, or else `MOST_BYTES`."""
    bits = max(1, (alphabet - 1).bit_length())
    groups, slots = -(-bits // LEVELS), 1 << min(bits, LEVELS)
    possible = sum(
        min(symbols * groups, (alphabet + 1) ** (order + (groups > 1))) for order in range(depth + 1)
    )
    wanted = (2 * symbols * groups if kind == LZ78 else possible) + 64
    buckets = min(wanted, MOST_BYTES // (12 * (slots - 1) + 32))
    entries = 1 << (min(8 * wanted, MOST_BYTES // (6 * (slots - 1) + 16)) - 1).bit_length()
    return State(
        kind, alphabet, bits, depth, prior, limit, past,
        entries=np.zeros(entries, np.uint64),
        nodes=np.zeros((buckets, slots - 1, 3), np.float32),
        used=np.array([SPARE + 1]),
        recent=past.copy(),
        contexts=np.zeros(depth + 1, np.uint64),
        path=np.zeros((groups, depth + 1), np.int64),
        own=np.zeros(depth + 1),
        mixed=np.zeros(depth + 2),
    )  # fmt: skip


def cursor(state: State) -> State:
    """The same counts, with a position in the sequence of its own."""
    return state._replace(
        **{name: getattr(state, name).copy() for name in ("recent", "contexts", "path", "own", "mixed")}
    )


@inlined
def extend(context: uint64, value: int) -> uint64:
    mixed = (context + uint64(value) + uint64(1)) * uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> uint64(32))) * uint64(0xD6E8FEB86659FD93)
    return mixed ^ (mixed >> uint64(32))


@inlined
def bucket_of(state: State, key: uint64, create: bool) -> int:
    """When there is no room, the least used entry of the key's set makes way."""
    entries = state.entries
    first, check = np.int64(key & uint64(len(entries) - _WAYS)), key >> uint64(32)
    weakest = free = -1
    for index in range(first, first + _WAYS):
        entry = entries[index]
        if entry == 0:
            free = index
            break
        if entry >> uint64(32) == check:
            if create and entry & uint64(255) < 255:
                entries[index] = entry + uint64(1)
            return int(np.int64((entry >> uint64(8)) & uint64(0xFFFFFF)))
        if weakest < 0 or entry & uint64(255) < entries[weakest] & uint64(255):
            weakest = index
    if not create:
        return ABSENT
    bucket = SPARE
    if free >= 0 and state.used[0] < len(state.nodes):
        weakest, bucket = free, state.used[0]
        state.used[0] += 1
    elif weakest >= 0:
        bucket = int(np.int64((entries[weakest] >> uint64(8)) & uint64(0xFFFFFF)))
    if bucket != SPARE:
        entries[weakest] = check << uint64(32) | uint64(bucket) << uint64(8) | uint64(1)
    for node in range(state.nodes.shape[1]):
        state.nodes[bucket, node, ZEROS] = state.nodes[bucket, node, ONES] = 0
        state.nodes[bucket, node, BETA] = 1
    return bucket
