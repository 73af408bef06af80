"""Synthetic civilizations, whose layers of knowledge can be switched on one by one."""

from collections.abc import Iterator
from string import ascii_lowercase
from typing import Annotated, Any, Literal, get_args

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from scaling.data.corpus import Document
from scaling.parsing.sizes import parse_size

Layer = Literal["spelling", "vocabulary", "grammar", "reasoning"]

_LETTERS = ascii_lowercase[:14]
_FIGURES = "0123456789+-"
_WORD_LENGTH, _SENTENCE_LENGTH = 4, 12
_SENTENCES = 16  # in a document


class Civilization(BaseModel):
    """Sentences of words, some followed by a chain of figures. A layer that is off is left to chance.

    spelling: each letter makes a few others likely. vocabulary: words come from a fixed list. grammar: each
    word is followed by one of two others. reasoning: each figure follows from the three before it, by a table
    too large to learn from a little data. Civilizations of one `seed` share the layers that both have.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    layers: tuple[Layer, ...] = get_args(Layer)
    symbols: Annotated[int, BeforeValidator(parse_size), Field(le=10**8)] = 1_000_000
    seed: int = Field(default=0, ge=0, strict=True)
    words: int = Field(default=96, ge=2, le=200, strict=True)  # in the vocabulary
    chains: float = Field(default=0.6, ge=0, le=1)  # the share of the sentences that a chain follows
    steps: int = Field(default=9, ge=1, le=1000, strict=True)  # of a chain, after its first three figures

    def about(self) -> dict[str, Any]:
        layers = ", ".join(layer for layer in get_args(Layer) if layer in self.layers)
        return {"title": f"A synthetic civilization with {layers or 'no structure'}", "synthetic": True}

    def documents(self) -> Iterator[Document]:
        world = np.random.default_rng([self.seed, 0])
        rng = np.random.default_rng([self.seed, 1, *(layer in self.layers for layer in get_args(Layer))])
        likely = np.array([world.permutation(len(_LETTERS))[:3] for _ in _LETTERS])
        successors = np.stack([world.permutation(self.words) for _ in range(2)], 1)
        answers = world.permuted(np.tile(np.arange(len(_FIGURES)), (len(_FIGURES),) * 2 + (1,)), axis=2)

        def spell(rng: np.random.Generator, count: int) -> list[str]:
            letters = rng.integers(len(_LETTERS), size=(_WORD_LENGTH, count))
            choices = rng.choice(3, letters.shape, p=[0.6, 0.25, 0.15])
            for index in range(1, _WORD_LENGTH) if "spelling" in self.layers else ():
                letters[index] = likely[letters[index - 1], choices[index]]
            return ["".join(_LETTERS[letter] for letter in word) for word in letters.T]

        vocabulary = list(dict.fromkeys(spell(world, 20 * self.words)))[: self.words]

        def sentence() -> str:
            words, turns = rng.integers(self.words, size=_SENTENCE_LENGTH), rng.random(_SENTENCE_LENGTH) < 0.2
            for index in range(1, _SENTENCE_LENGTH) if "grammar" in self.layers else ():
                words[index] = successors[words[index - 1], int(turns[index])]
            text = [vocabulary[w] for w in words] if "vocabulary" in self.layers else spell(rng, len(words))
            if rng.random() < self.chains:
                figures = rng.integers(len(_FIGURES), size=3 + self.steps)
                for index in range(3, len(figures)) if "reasoning" in self.layers else ():
                    figures[index] = answers[figures[index - 1], figures[index - 2], figures[index - 3]]
                text.append("".join(_FIGURES[figure] for figure in figures))
            return " ".join(text) + "\n"

        written = 0
        while written < self.symbols:
            text = "".join(sentence() for _ in range(_SENTENCES))[: self.symbols - written]
            written += len(text)
            yield Document([text])
