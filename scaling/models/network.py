"""A transformer with its weights, as a predictor."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int

from scaling.data import Sample
from scaling.models.arithmetic import Arithmetic
from scaling.models.compiling import jit
from scaling.models.predictor import Scores, checked
from scaling.models.shape import Shape
from scaling.models.transformer import Transformer

_SYMBOLS_PER_CALL = 1024
_SYMBOLS_PER_ACCELERATED_CALL = 8192


@dataclass(frozen=True)
class Program:
    """All that a compiled function depends on, but for the shapes of its arrays."""

    graph: nnx.GraphDef
    arithmetic: Arithmetic

    def logits(self, weights: nnx.State, inputs: Array, alphabet: int | Array) -> Float[Array, "B L V"]:
        return nnx.merge(self.graph, weights)(inputs, alphabet, self.arithmetic)


@dataclass(frozen=True)
class Network:
    shape: Shape
    alphabet: int
    graph: nnx.GraphDef
    weights: nnx.State
    arithmetic: Arithmetic = field(default_factory=Arithmetic)

    @classmethod
    def fresh(cls, shape: Shape, alphabet: int, seed: int | None) -> "Network":
        graph, weights = nnx.split(Transformer(shape, alphabet, seed))
        return cls(shape, alphabet, graph, nnx.as_pure(weights))

    @classmethod
    def blank(cls, shape: Shape, alphabet: int) -> "Network":
        return cls.fresh(shape, alphabet, None)

    @cached_property
    def _arguments(self) -> tuple[Program, nnx.State, int]:
        """Weights that are on the host go to the device once, on first use."""
        weights = self.weights if self.arithmetic.mesh else jax.device_put(self.weights)
        return Program(self.graph, self.arithmetic), weights, self.alphabet

    def predict(self, history: Int[np.ndarray, "n"]) -> Float[np.ndarray, "alphabet"]:
        window, length = self._window(history)
        return np.asarray(_odds(*self._arguments, window))[0, length - 1, : self.alphabet]

    def attention(self, history: Int[np.ndarray, "n"]) -> Float[np.ndarray, "depth heads seen seen"]:
        """Over what `predict` sees: the start and then `history`, as far back as the context goes."""
        window, length = self._window(history)
        return np.asarray(_attention(*self._arguments[:2], window))[:, 0, :, :length, :length]

    def embeddings(self, side: Literal["input", "output"]) -> Float[np.ndarray, "alphabet width"]:
        if side == "input":
            return np.array(self.weights["embed_VxD"])[1 : self.alphabet + 1]  # row 0 is the start's
        return np.array(self.weights["unembed_DxV"]).T[: self.alphabet]

    def _window(self, history: Int[np.ndarray, "n"]) -> tuple[Int[np.ndarray, "1 context"], int]:
        """The inputs that end with `history`, and how many of them are not padding."""
        context = self.shape.context
        recent = np.append(0, checked(history[-context:], self.alphabet) + 1)[-context:].astype(np.int32)
        return np.pad(recent, (0, context - len(recent)))[None], len(recent)

    def score(self, sample: Sample, overlap: bool = True) -> Scores:
        """Windows overlap by half, so each symbol has half a context or more of its stretch to go on.

        Without `overlap` scoring is twice as quick, and the first symbols of each window have little history.
        """
        checked(sample.symbols, self.alphabet)
        context = self.shape.context
        stride = context // 2 if overlap else context
        lead = context - stride
        batch = max(
            1,
            (_SYMBOLS_PER_ACCELERATED_CALL if self.arithmetic.accelerated else _SYMBOLS_PER_CALL) // context,
        )
        calls = max(1, -(-(len(sample) - lead) // (stride * batch)))
        starts = stride * np.arange(calls * batch).reshape(calls, batch, 1)
        positions = np.minimum(starts + np.arange(context), len(sample) - 1)
        windows = zip(sample.inputs(positions), sample.symbols[positions].astype(np.int32), strict=True)
        scored = [_score(*self._arguments, *window) for window in windows]

        def join(parts: tuple[Array, ...]) -> np.ndarray:
            rows = np.concatenate(parts)
            return np.concatenate([rows[0, :lead], rows[:, lead:].ravel()])[: len(sample)]

        nats, guesses = map(join, zip(*scored, strict=True))
        return Scores(nats.astype(float) / np.log(2), guesses)


def surprise(logits: Float[Array, "B L V"], targets: Int[Array, "B L"]) -> Float[Array, "B L"]:
    """Each target's cost in nats. A mask picks it out: a gather's gradient is a slow scatter."""
    picked = jnp.where(jnp.arange(logits.shape[-1]) == targets[..., None], logits, 0).sum(-1)
    return jax.nn.logsumexp(logits, -1) - picked


@jit
def _score(
    program: Program, weights: nnx.State, alphabet: Array, inputs: Array, targets: Array
) -> tuple[Array, Array]:
    logits, everywhere = program.logits(weights, inputs, alphabet), program.arithmetic.everywhere
    return everywhere(surprise(logits, targets)), everywhere(logits.argmax(-1))


@jit
def _odds(program: Program, weights: nnx.State, alphabet: Array, inputs: Array) -> Array:
    return jax.nn.softmax(program.logits(weights, inputs, alphabet))


@jit
def _attention(program: Program, weights: nnx.State, inputs: Array) -> Array:
    return nnx.merge(program.graph, weights).attention(inputs, program.arithmetic)
