"""What a run with a start takes from its parent: weights, by name or through a key, and text to replay."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from scaling.data import Corpus, Sample, split
from scaling.models.ciphers.key import MOST_ALIEN, Key, KeyEntry, find_key
from scaling.models.ciphers.translation import translated
from scaling.models.ciphers.trigrams import TrigramModel
from scaling.models.network import Network
from scaling.training.run import Run, Start
from scaling.training.warm_start import Candidate, shared_symbols, warm_start, without_key

OTHER_SEED = 1 << 40


@dataclass(frozen=True, eq=False)
class Parent:
    """Of either corpus it reads training samples alone.

    Blue has no `pretrained` model. It gets an untrained one, and searches for a key to its own `sample`.
    """

    run: Run
    corpus: Corpus
    sample: Sample
    fresh: Network
    pretrained: tuple[Network, Corpus] | None

    def start(self, candidate: Candidate) -> Network:
        fresh = without_key(self.fresh, self._untrained) if self._start.enciphered else self.fresh
        if candidate.keyed:
            every = np.arange(fresh.alphabet)
            return warm_start(fresh, self._translated, (every, every), candidate)
        return warm_start(fresh, self._alien[0], self._shared, candidate)

    def key_entries(self) -> list[KeyEntry]:
        keyed = self.pretrained and any(candidate.keyed for candidate in self._start.candidates)
        return self._key.entries() if keyed else []

    def mixed_in(self) -> Sample:
        """The local sample, and any of the alien's that is replayed, written in local symbols.

        That is cut into segments of a window each. They begin with a tag: the rarest local symbol.
        """
        local, replay, parent = self.sample, self._start.replay, self.run.parent
        if not (replay and parent):
            return local
        (network, corpus), rng = self._alien, np.random.default_rng(self.run.seed)
        theirs, key = split(corpus).training_sample(replay, parent.seed, parent.piece), self._key
        joint, reading = key.joint(self.fresh.alphabet), np.full(network.alphabet, key.symbols[-1])
        reading[key.images] = (joint * rng.uniform(1, 1.001, joint.shape)).argmax(0)  # a coin settles ties
        if not self._start.enciphered:
            reading[self._shared[0]] = self._shared[1]
        symbols, starts = (
            reading[theirs.symbols],
            np.flatnonzero(theirs.history() % network.shape.context == 0),
        )
        counts = np.bincount(local.symbols, minlength=self.fresh.alphabet)
        symbols[starts] = rng.choice(np.flatnonzero(counts == counts.min()))
        copies = (self.run.sample_tokens - replay) // len(local)
        starts = np.append(
            local.starts + len(local) * np.arange(copies)[:, None], copies * len(local) + starts
        )
        return Sample(np.append(np.tile(local.symbols, copies), symbols), starts, np.zeros_like(starts))

    @property
    def _start(self) -> Start:
        assert self.run.start
        return self.run.start

    @cached_property
    def _untrained(self) -> Network:
        return Network.fresh(self.fresh.shape, self.fresh.alphabet, OTHER_SEED + self.run.seed)

    @property
    def _alien(self) -> tuple[Network, Corpus]:
        return self.pretrained or (self._untrained, self.corpus)

    @cached_property
    def _shared(self) -> tuple[np.ndarray, np.ndarray]:
        return shared_symbols(self._alien[1], self.corpus)

    @cached_property
    def _alien_text(self) -> tuple[Sample, TrigramModel]:
        source = self.run.parent or self.run
        return _with_trigrams(
            self._alien[1], min(source.unique_tokens, MOST_ALIEN), source.seed, source.piece
        )

    @cached_property
    def _key(self) -> Key:
        return find_key(self._alien_text[1], self.sample, self.run.seed)

    @cached_property
    def _translated(self) -> Network:
        text, network = self._alien_text[0], self._alien[0]
        return replace(self.fresh, weights=translated(network, text, self._key, self.fresh))


@lru_cache(maxsize=4)  # a parent serves every local size
def _with_trigrams(corpus: Corpus, size: int, seed: int, piece: int) -> tuple[Sample, TrigramModel]:
    sample = split(corpus).training_sample(size, seed, piece)
    return sample, TrigramModel.fitted(sample)
