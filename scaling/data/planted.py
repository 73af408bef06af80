"""Synthetic sources whose true answers are known, for testing the instrument."""

from bisect import bisect
from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from jaxtyping import Float
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from scaling.data.corpus import Document
from scaling.sizes import parse_size

_MAX_TABLE = 1 << 20
_CHUNK = 1 << 16


class MarkovSource(BaseModel):
    """A random Markov chain: the last `order` symbols decide the odds of the next. Order 0 is fair noise."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    order: int = Field(default=2, ge=0, le=19)
    alphabet: int = Field(default=4, ge=2, le=4096)
    symbols: Annotated[int, BeforeValidator(parse_size), Field(le=10**8)] = 500_000
    seed: int = Field(default=0, ge=0)

    @model_validator(mode="after")
    def _table_fits(self) -> Self:
        if self.alphabet ** (self.order + 1) > _MAX_TABLE:
            raise ValueError(f"alphabet ** (order + 1) may be at most {_MAX_TABLE:,}. Lower one of them.")
        return self

    @cached_property
    def transitions(self) -> Float[np.ndarray, "states alphabet"]:
        """The next symbol's distribution in each state; a state is the recent symbols as a number."""
        if self.order == 0:
            return np.full((1, self.alphabet), 1 / self.alphabet)
        rng = np.random.default_rng([self.seed, 0])
        return rng.dirichlet(np.full(self.alphabet, 0.5), self.alphabet**self.order)

    def entropy_rate(self) -> float:
        """Bits per symbol: each state's entropy, weighted by the share of time spent in it."""
        states = len(self.transitions)
        share = np.full(states, 1 / states)
        for _ in range(100_000):
            moved = (share[:, None] * self.transitions).reshape(self.alphabet, states).sum(0)
            if np.abs(moved - share).sum() < 1e-12:
                break
            share = (share + moved) / 2
        return float(-share @ (self.transitions * np.log2(self.transitions)).sum(1))

    def documents(self) -> Iterator[Document]:
        yield Document(self._walk())

    def _walk(self) -> Iterator[list[str]]:
        rng = np.random.default_rng([self.seed, 1])
        thresholds = self.transitions.cumsum(1)[:, :-1].tolist()
        state = 0
        for start in range(0, self.symbols, _CHUNK):
            chunk = []
            for draw in rng.random(min(_CHUNK, self.symbols - start)).tolist():
                symbol = bisect(thresholds[state], draw)
                state = (state * self.alphabet + symbol) % len(thresholds)
                chunk.append(str(symbol))
            yield chunk
