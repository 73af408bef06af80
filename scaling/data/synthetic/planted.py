"""Synthetic sources whose true answers are known, for testing the instrument."""

from bisect import bisect
from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from jaxtyping import Float, Integer
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from scaling.data.corpus import Document
from scaling.errors import InputError
from scaling.parsing.sizes import parse_size

_MAX_TABLE = 1 << 20
_CHUNK = 1 << 16


class PlantedSource(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    symbols: Annotated[int, BeforeValidator(parse_size), Field(le=10**7)] = 500_000
    seed: int = Field(default=0, ge=0)


class _TableSource(PlantedSource):
    """A source in which the last `order` symbols choose a row of a random table."""

    order: int = Field(default=2, ge=0, le=19)
    alphabet: int = Field(default=4, ge=2, le=4096)
    symbols: Annotated[int, BeforeValidator(parse_size), Field(le=10**8)] = 500_000

    @model_validator(mode="after")
    def _table_fits(self) -> Self:
        if self.alphabet ** (self.order + 1) > _MAX_TABLE:
            raise ValueError(f"alphabet ** (order + 1) may be at most {_MAX_TABLE:,}. Lower one of them.")
        return self


class MarkovSource(_TableSource):
    """A random Markov chain of this `order`. Order 0 is uniform noise."""

    @cached_property
    def transitions(self) -> Float[np.ndarray, "states alphabet"]:
        """The next symbol's distribution in each state; a state is the recent symbols as a number."""
        if self.order == 0:
            return np.full((1, self.alphabet), 1 / self.alphabet)
        rng = np.random.default_rng([self.seed, 0])
        return rng.dirichlet(np.full(self.alphabet, 0.5), self.alphabet**self.order)

    def entropy_rate(self) -> float:
        """Bits per symbol: each state's entropy, weighted by its stationary probability."""
        states = len(self.transitions)
        stationary = np.full(states, 1 / states)
        for _ in range(100_000):
            moved = (stationary[:, None] * self.transitions).reshape(self.alphabet, states).sum(0)
            if np.abs(moved - stationary).sum() < 1e-12:
                break
            stationary = (stationary + moved) / 2
        return float(-stationary @ (self.transitions * np.log2(self.transitions)).sum(1))

    def about(self) -> dict[str, Any]:
        kind = f"Markov chain of order {self.order}" if self.order else "noise"
        return {"title": f"Synthetic {kind}", "synthetic": True, "entropy_rate": self.entropy_rate()}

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


class StepsSource(_TableSource):
    """Tasks of `k` steps. Each is `order` random symbols, then `k` answers, then a full stop.

    Every answer follows from the `order` symbols before it by a random table. An entry of the table can be
    learnt only by seeing it, so whole tasks must fail with little data and can all succeed with enough.
    """

    k: int = Field(default=12, ge=1, le=1000)
    order: int = Field(default=3, ge=1, le=19)
    alphabet: int = Field(default=8, ge=2, le=1024)

    @cached_property
    def answers(self) -> Integer[np.ndarray, "states"]:
        """The oldest symbol permutes the answers, so that no two states merge and all stay equally likely."""
        rng, newer = np.random.default_rng([self.seed, 0]), self.alphabet ** (self.order - 1)
        return rng.permuted(np.tile(np.arange(self.alphabet), (newer, 1)), axis=1).T.ravel()

    def entropy_rate(self) -> float:
        return float(self.order * np.log2(self.alphabet) / self._length)

    def half_seen(self) -> float:
        """The data size that shows half of the table. No learner's surge can be half done much sooner."""
        return float(np.log(0.5) / np.log1p(-min(self.k / len(self.answers), 0.99)) * self._length)

    def about(self) -> dict[str, Any]:
        return {
            "title": f"Synthetic tasks of {self.k} steps through a table of {len(self.answers):,} entries",
            "synthetic": True,
            "entropy_rate": self.entropy_rate(),
            "half_seen": self.half_seen(),
        }

    def documents(self) -> Iterator[Document]:
        yield Document(self._tasks())

    @property
    def _length(self) -> int:
        return self.order + self.k + 1

    def _tasks(self) -> Iterator[list[str]]:
        rng, count = np.random.default_rng([self.seed, 1]), _CHUNK // self._length
        labels = np.array([*map(str, range(self.alphabet)), "."])
        for start in range(0, self.symbols, count * self._length):
            columns = list(rng.integers(self.alphabet, size=(self.order, count)))
            state = np.zeros(count, int)
            for index in range(self.order + self.k):
                if index >= self.order:
                    columns.append(self.answers[state])
                state = (state * self.alphabet + columns[index]) % len(self.answers)
            tasks = np.stack([*columns, np.full(count, self.alphabet)], 1)
            yield labels[tasks.ravel()[: self.symbols - start]].tolist()


class ProgramSource(PlantedSource):
    """Each document is the output of a random program of `length` bits, on monotone_machine.py.

    Solomonoff's predictor with the same bounds is then the best that there is.
    """

    length: int = Field(default=21, ge=6, le=24, multiple_of=3)
    steps: int = Field(default=512, ge=128, le=4096)  # 128 let a coin be tossed for every bit

    @classmethod
    def bounded(cls, length: int, steps: int) -> "ProgramSource":
        try:
            return cls(length=length, steps=steps)
        except ValidationError:
            raise InputError(
                "Programs have 6 to 24 bits, a multiple of 3, and take 128 to 4,096 steps."
            ) from None

    def about(self) -> dict[str, Any]:
        title = f"Synthetic outputs of random programs of {self.length} bits"
        return {"title": title, "synthetic": True, "programs": {"length": self.length, "steps": self.steps}}

    def documents(self) -> Iterator[Document]:
        """They get random keys: equal outputs are independent draws, and belong in every split."""
        from scaling.data.synthetic.monotone_machine import BITS, run_programs

        rng, left = np.random.default_rng([self.seed, 1]), self.symbols
        while left:
            outputs = run_programs(rng.integers(1 << self.length, size=1024), self.length // BITS, self.steps)
            tosses, keys = rng.integers(1 << 64, size=(2, 1024), dtype=np.uint64)
            printed = zip(
                (outputs.ones | outputs.coins & tosses).tolist(),
                outputs.printed.tolist(),
                keys.tolist(),
                strict=True,
            )
            for bits, count, key in printed:
                if count := min(count, left):
                    left -= count
                    yield Document([list(f"{bits:064b}"[::-1][:count])], key=key)


class InteractionSource(PlantedSource):
    """Each document is an episode of random actions on a random program of bf.py, as labels: a3 r50 o2 ..."""

    cycles: int = Field(default=21, ge=1, le=10_000)  # these fill a context of 64

    def about(self) -> dict[str, Any]:
        return {"title": "Synthetic episodes of random play on random programs", "synthetic": True}

    def documents(self) -> Iterator[Document]:
        from scaling.data.synthetic.bf_programs import histories

        firsts = range(0, self.symbols, 3 * self.cycles)
        for first, labels in zip(firsts, histories(self.cycles, self.seed), strict=False):
            yield Document([labels[: self.symbols - first]])
