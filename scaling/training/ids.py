"""What a run's id hashes. Stores find runs by id, so no change to the code may change one."""

from dataclasses import fields, is_dataclass
from typing import Any

from scaling.errors import InputError
from scaling.models.architecture import DEFAULT_ARCHITECTURE, Architecture

# The keys that are always hashed, for a run and for each spec within it. Never edit these.
_ALWAYS_HASHED = {
    "run": (
        "corpus",
        "shape",
        "regime",
        "unique_tokens",
        "seed",
        "recipe",
        "piece",
        "validation_symbols",
        "test_symbols",
        "precision",
        "start",
    ),
    "transformer": ("width", "depth", "heads", "hidden", "context"),
    "recipe": (
        "batch",
        "steps",
        "matrix_rate",
        "embedding_rate",
        "output_rate",
        "weight_decay",
        "patience",
        "settling_steps",
        "revision",
    ),
    "start": ("parent", "candidates", "score_first"),
    "candidates": ("keep", "embeddings", "rate"),
}


def hashed_spec(value: Any, key: str = "run") -> Any:
    """A spec as JSON: its listed keys, and any other field that is not at its default.

    So a new field changes the ids of only those runs that use it, if its default is what runs did before.
    """
    if isinstance(value, tuple):
        return [hashed_spec(item, key) for item in value]
    if not is_dataclass(value):
        return value
    kind = value.name if isinstance(value, Architecture) else "run" if key == "parent" else key
    changed = [field.name for field in fields(value) if getattr(value, field.name) != field.default]
    spec = {
        name: hashed_spec(getattr(value, name), name) for name in {*_ALWAYS_HASHED.get(kind, ()), *changed}
    }
    if isinstance(value, Architecture) and value.name != DEFAULT_ARCHITECTURE:
        spec["architecture"] = value.name
    return spec


def check_id(computed: str, stored: str | None) -> None:
    """Stores of format 1 hold no ids."""
    if stored not in (None, computed):
        raise InputError(
            f"The run {stored} has settings that this version of civ-scaling does not know. "
            "Upgrade to open it."
        )
