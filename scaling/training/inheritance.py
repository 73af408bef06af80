"""How much of an alien model a local one starts from."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from scaling.data import Corpus

if TYPE_CHECKING:
    from scaling.models.network import Network


@dataclass(frozen=True)
class Candidate:
    """Weights start as `keep` of the alien's and the rest of fresh ones. What is kept learns at `rate`."""

    keep: float
    embeddings: bool  # whether those of shared symbols are kept too
    rate: float


def _candidates(*settings: tuple[float, bool, float]) -> tuple[Candidate, ...]:
    return tuple(Candidate(float(keep), embeddings, float(rate)) for keep, embeddings, rate in settings)


# Keeping nothing is an ordinary run, which every alien shares.
AS_WRITTEN = _candidates(
    (0.1, True, 1),
    (0.3, True, 1),
    (0.6, True, 0.4),
    (1, True, 0.3),
    (1, True, 0.05),
    (0.3, False, 1),
    (1, False, 0.2),
)
ENCIPHERED = _candidates(
    (0.1, False, 1),
    (0.3, False, 1),
    (0.6, False, 1),
    (0.3, False, 0.3),
    (0.6, False, 0.2),
    (1, False, 0.2),
    (1, False, 0),
)


def shared_symbols(alien: Corpus, local: Corpus) -> tuple[np.ndarray, np.ndarray]:
    """The places, in each alphabet, of the symbols that both have."""
    places = {name: place for place, name in enumerate(alien.meanings)}
    pairs = [(places[name], place) for place, name in enumerate(local.meanings) if name in places]
    theirs, ours = np.array(pairs, int).reshape(-1, 2).T
    return theirs, ours


def inherit(
    fresh: "Network", alien: "Network", shared: tuple[np.ndarray, np.ndarray], how: Candidate
) -> "Network":
    """Symbols that the alien lacks keep their fresh embeddings. So does input 0, the corpus's tag."""
    import jax

    theirs, ours = shared if how.embeddings else (places[:0] for places in shared)

    def blend(path: jax.tree_util.KeyPath, new: Any, old: Any) -> np.ndarray:
        name, new, old = jax.tree_util.keystr(path), np.array(new), np.asarray(old)
        if "unembed" in name:
            new[:, ours] += how.keep * (old[:, theirs] - new[:, ours])
        elif "embed" in name:
            new[ours + 1] += how.keep * (old[theirs + 1] - new[ours + 1])
        else:
            new += how.keep * (old - new)
        return new

    return replace(fresh, weights=jax.tree.map_with_path(blend, fresh.weights, alien.weights))


def without_key(fresh: "Network", other: "Network") -> "Network":
    """With the input embeddings of `other`, an untrained model of another seed.

    An alien of the same seed began with `fresh`'s, and its own stay near them. Wherever a symbol has one
    place in both alphabets, they would tell which is which.
    """
    import jax

    def choose(path: jax.tree_util.KeyPath, own: Any, others: Any) -> Any:
        return others if "embed_VxD" in jax.tree_util.keystr(path) else own

    return replace(fresh, weights=jax.tree.map_with_path(choose, fresh.weights, other.weights))
