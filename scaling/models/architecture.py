"""What a family of networks must tell the planner and the trainer. A new one is a line in `ARCHITECTURES`."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from pkgutil import resolve_name
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import PlainSerializer, PlainValidator

from scaling.errors import InputError, known
from scaling.parsing.sizes import format_size, previous_power_of_two

# By name, so that only the family in use is imported.
ARCHITECTURES = {"transformer": "scaling.models.transformer_config:TransformerConfig"}
DEFAULT_ARCHITECTURE = "transformer"

MIN_PARAMS = 32
MAX_PARAMS = 10**10
MAX_CONTEXT = 8192

Weights = dict[str, Any]  # arrays by name, on the host or on a device


class WeightSpec(NamedTuple):
    """The role chooses the learning rate and the optimiser. A hidden weight is layers x rows x columns."""

    shape: tuple[int, ...]
    role: Literal["input", "hidden", "output"]
    scale: float | np.ndarray  # of its normal initialiser
    matrices: int = 1  # fused side by side along its last axis
    vocabulary_axis: int | None = None  # of an embedding. The input's entry 0 is the start of a segment.


@dataclass(frozen=True)
class Architecture(ABC):
    """A subclass is a family, and an instance is one model shape of it. Its fields are part of a run's id."""

    name: ClassVar[str]

    width: int
    depth: int
    context: int

    @classmethod
    def of_size(cls, params: int, context: int = 64) -> Self:
        """The shape with close to `params` parameters, embeddings apart."""
        if not MIN_PARAMS <= params <= MAX_PARAMS:
            raise InputError(
                f"There is no model of {params:,} parameters. Choose from {format_size(MIN_PARAMS)} to "
                f"{format_size(MAX_PARAMS)}."
            )
        if not 2 <= context <= MAX_CONTEXT:
            raise InputError(
                f"There is no model with a context of {context:,}. Choose from 2 to {MAX_CONTEXT}."
            )
        return cls.nearest(params, context)

    @classmethod
    @abstractmethod
    def nearest(cls, params: int, context: int) -> Self:
        """`of_size`, for sizes that are within the limits."""

    def rivals(self) -> dict[tuple[str, int], Self]:
        """Other shapes of about this size, by what sets each apart, that may do better than the dial's."""
        return {}

    @property
    @abstractmethod
    def params(self) -> int:
        """Parameters without the input and output embeddings. Laws use this count."""

    def total_params(self, alphabet: int) -> int:
        """Parameters with both embeddings. The input has one more row, for the start of a segment."""
        return self.params + (2 * alphabet + 1) * self.width

    @abstractmethod
    def flops_per_token(self, alphabet: int) -> int:
        """FLOPs of the model's matrix products for one symbol, forward and backward."""

    @abstractmethod
    def activations_per_layer(self) -> tuple[int, int]:
        """About how many values a layer keeps of a symbol for the backward pass: without remat, and with."""

    @abstractmethod
    def weight_specs(self, vocabulary: int) -> dict[str, WeightSpec]:
        """Every weight, by the name that checkpoints store it under."""

    @abstractmethod
    def module(self, weights: Weights) -> Any:
        """A Flax module. Given `(inputs_BxL, alphabet, policy)`, its logits are masked past the alphabet."""

    @property
    def head_width(self) -> int | None:
        """That of its attention, if it has any that a fused kernel could compute."""
        return None


def architecture_named(name: str) -> type[Architecture]:
    return resolve_name(ARCHITECTURES[known(name, ARCHITECTURES, "model")])


def symbols_in_cache(vocabulary: int) -> int:
    """How many symbols a CPU takes at once. With 8 MB of logits or less, it is up to five times as quick."""
    return min(1024, previous_power_of_two((1 << 21) / vocabulary))


def padded(alphabet: int) -> int:
    """The vocabulary: embeddings have spare rows, so that corpora with alphabets of like size share programs.

    16 rows hold a genome or a song, and 112 the bytes of most texts.
    """
    return 16 if alphabet < 16 else -(-(alphabet + 1) // 112) * 112


def _from_json(value: Any) -> Architecture:
    if isinstance(value, Architecture):
        return value
    fields = dict(value)
    return architecture_named(fields.pop("architecture", DEFAULT_ARCHITECTURE))(**fields)


# The type of a field that is stored as JSON.
AnyArchitecture = Annotated[
    Architecture,
    PlainValidator(_from_json),
    PlainSerializer(lambda shape: {"architecture": shape.name, **asdict(shape)}),
]
