"""One binary decision of a symbol: its probability, and what is learnt from it.

`node` is 1 followed by the symbol's decisions so far, and `level` is how many those are.
Compressed files depend on every detail here.
"""

from numpy import uint64

from scaling.models.classical.state import BETA, CTW, LEVELS, LZ78, ONES, ZEROS, State, bucket_of, extend
from scaling.storage.numba_cache import inlined

_MOST_COUNTED = 1 << 23  # float32 counts no further than twice this


@inlined
def forced(state: State, node: int, level: int) -> bool:
    """Whether a 1 would lead past the alphabet's end."""
    return ((2 * node + 1) << (state.bits - level - 1)) - (1 << state.bits) >= state.alphabet


@inlined
def enter(state: State, node: int, level: int, learning: bool) -> None:
    """Find the buckets, at each level that begins one."""
    if level % LEVELS == 0:
        for depth in range(state.depth + 1):
            key = extend(state.contexts[depth], node << 20)
            state.path[level // LEVELS, depth] = bucket_of(state, key, learning)


@inlined
def _slot(node: int, level: int) -> int:
    below = 1 << level % LEVELS
    return below + (node & (below - 1)) - 1


@inlined
def probability_of_one(state: State, node: int, level: int) -> float:
    nodes, group, slot, prior = state.nodes, level // LEVELS, _slot(node, level), state.prior
    probability = 0.5
    if state.kind != CTW:  # each context's counts, with the next shorter one's probability as their prior
        for depth in range(state.depth + 1):
            bucket = state.path[group, depth]
            zeros, ones = nodes[bucket, slot, ZEROS], nodes[bucket, slot, ONES]
            probability = (ones + 2 * prior * probability) / (zeros + ones + 2 * prior)
        return min(max(probability, 1e-9), 1 - 1e-9)
    # Pw = Pe / 2 + Pw(children) / 2, as a conditional probability: beta is the ratio of the two terms so far.
    for depth in range(state.depth, -1, -1):
        bucket = state.path[group, depth]
        zeros, ones, beta = nodes[bucket, slot, ZEROS], nodes[bucket, slot, ONES], nodes[bucket, slot, BETA]
        own = (ones + prior) / (zeros + ones + 2 * prior)
        deeper = 1 / (1.0 + beta) if depth < state.depth else 0.0
        probability = (1 - deeper) * own + deeper * probability
        state.own[depth], state.mixed[depth] = own, probability
    return probability


@inlined
def seen(state: State, node: int, level: int, bit: int) -> bool:
    """Whether the longest context has had this outcome before."""
    return bool(state.nodes[state.path[level // LEVELS, state.depth], _slot(node, level), bit] > 0)


@inlined
def learn(state: State, node: int, level: int, bit: int) -> None:
    """After `probability_of_one`."""
    nodes, group, slot, least = state.nodes, level // LEVELS, _slot(node, level), 1 / state.limit
    for depth in range(state.depth + 1):
        bucket = state.path[group, depth]
        if state.kind == CTW and depth < state.depth:
            ratio = (1 - bit - state.own[depth]) / (1 - bit - state.mixed[depth + 1])
            nodes[bucket, slot, BETA] = min(max(nodes[bucket, slot, BETA] * ratio, least), state.limit)
        nodes[bucket, slot, bit] += 1
        if nodes[bucket, slot, bit] > _MOST_COUNTED:
            nodes[bucket, slot, ZEROS] /= 2
            nodes[bucket, slot, ONES] /= 2


@inlined
def move_on(state: State, symbol: int, known: bool) -> None:
    """LZ78's context is its phrase so far, which ends with the first symbol that is not `known` after it."""
    if state.kind == LZ78:
        state.contexts[1] = extend(state.contexts[1], symbol) if known else uint64(1)
        return
    for depth in range(state.depth - 1, -1, -1):
        state.recent[depth] = state.recent[depth - 1] if depth else symbol
    _hash_contexts(state)


@inlined
def restart(state: State) -> None:
    for depth in range(state.depth):
        state.recent[depth] = state.past[depth]
    _hash_contexts(state)
    if state.kind == LZ78:
        state.contexts[1] = 1


@inlined
def _hash_contexts(state: State) -> None:
    for depth in range(state.depth):
        state.contexts[depth + 1] = extend(state.contexts[depth], state.recent[depth])
