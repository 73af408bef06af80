"""How much of an alien model a local one starts from."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from scaling.data import Corpus

if TYPE_CHECKING:
    from scaling.models.network import Network


@dataclass(frozen=True)
class Candidate:
    """Weights start as `keep` of the alien's and the rest of fresh ones. What is kept learns at `rate`."""

    keep: float
    embeddings: bool  # whether those are kept too
    rate: float
    keyed: bool = False  # whether symbols get theirs by a key that is searched for, and not by name

    @property
    def by_name(self) -> bool:
        return self.embeddings and not self.keyed


def _candidates(*settings: tuple[float, Literal["name", "key", "fresh"], float]) -> tuple[Candidate, ...]:
    return tuple(
        Candidate(float(keep), by != "fresh", float(rate), by == "key") for keep, by, rate in settings
    )


# Keeping nothing is an ordinary run, which every alien shares.
AS_WRITTEN = _candidates(
    (0.1, "name", 1),
    (0.3, "name", 1),
    (0.6, "name", 0.4),
    (1, "name", 0.3),
    (1, "name", 0.05),
    (0.3, "fresh", 1),
    (1, "fresh", 0.2),
    (1, "key", 0.3),
)
ENCIPHERED = _candidates(
    (0.1, "key", 1),
    (0.3, "key", 1),
    (0.6, "key", 0.4),
    (1, "key", 0.3),
    (1, "key", 0.05),
    (0.3, "fresh", 1),
    (1, "fresh", 0.2),
    (0.6, "key", 1),
)
FEW_SHARED = ENCIPHERED[:-1] + _candidates((0.3, "name", 1))


def shared_symbols(alien: Corpus, local: Corpus) -> tuple[np.ndarray, np.ndarray]:
    """The indices, in each alphabet, of the symbols that both have."""
    indices = {name: index for index, name in enumerate(alien.meanings)}
    pairs = [(indices[name], index) for index, name in enumerate(local.meanings) if name in indices]
    theirs, ours = np.array(pairs, int).reshape(-1, 2).T
    return theirs, ours


def warm_start(
    fresh: "Network", alien: "Network", shared: tuple[np.ndarray, np.ndarray], candidate: Candidate
) -> "Network":
    """Symbols that the alien lacks keep their fresh embeddings. So does input 0, the corpus's tag."""
    theirs, ours = shared if candidate.embeddings else (ids[:0] for ids in shared)
    weights = {name: np.array(weight) for name, weight in fresh.weights.items()}
    for name, spec in fresh.shape.weight_specs(0).items():
        new, old = weights[name], alien.weights[name]
        if spec.vocabulary_axis is None:
            new += candidate.keep * (old - new)
            continue
        first = 1 if spec.role == "input" else 0
        new, old = (np.moveaxis(table, spec.vocabulary_axis, 0)[first:] for table in (new, old))
        new[ours] += candidate.keep * (old[theirs] - new[ours])
    return replace(fresh, weights=weights)


def without_key(fresh: "Network", other: "Network") -> "Network":
    """With the embeddings of `other`, an untrained model of another seed.

    An alien of the same seed began with `fresh`'s, and its own stay near them. Wherever a symbol has one
    index in both alphabets, they would tell which is which. The tag is no symbol, so it stays as it is.
    """
    return fresh.with_embeddings({side: other.embeddings(side) for side in ("input", "output")})
