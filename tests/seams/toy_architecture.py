"""A whole architecture in one file: the last symbol's embedding, through one hidden layer."""

import math
from dataclasses import dataclass

import jax.numpy as jnp
from flax import nnx

from scaling.models.architecture import Architecture, WeightSpec


class Bigram(nnx.Module):
    def __init__(self, weights):
        self.embed, self.hidden, self.unembed = (
            nnx.Param(weights[name]) for name in ("embed", "hidden", "unembed")
        )

    def __call__(self, inputs_BxL, alphabet, policy):
        logits_BxLxV = jnp.tanh(self.embed[...][inputs_BxL] @ self.hidden[0]) @ self.unembed[...]
        return jnp.where(jnp.arange(logits_BxLxV.shape[-1]) < alphabet, logits_BxLxV, -1e9)


@dataclass(frozen=True)
class BigramConfig(Architecture):
    name = "bigram"

    @classmethod
    def nearest(cls, params, context):
        return cls(math.isqrt(params), 1, context)

    @property
    def params(self):
        return self.width**2

    def flops_per_token(self, alphabet):
        return 6 * (self.params + self.width * alphabet)

    def activations_per_layer(self):
        return 3 * self.width, self.width

    def weight_specs(self, vocabulary):
        return {
            "embed": WeightSpec((vocabulary, self.width), "input", 1.0, vocabulary_axis=0),
            "hidden": WeightSpec((1, self.width, self.width), "hidden", self.width**-0.5),
            "unembed": WeightSpec((self.width, vocabulary), "output", 0, vocabulary_axis=1),
        }

    def module(self, weights):
        return Bigram(weights)
