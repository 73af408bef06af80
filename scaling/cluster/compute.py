"""The `[compute]` table of a study file: what a study runs on, and how it meets faults."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from scaling.errors import InputError


def _power_of_two(count: int) -> int:
    if count & (count - 1):
        raise InputError(
            f"Batches are powers of two, so this must be one too, like {1 << count.bit_length()}."
        )
    return count


_Count = Annotated[int, Field(ge=1, le=1 << 16), AfterValidator(_power_of_two)]


class Compute(BaseModel):
    """Only `precision` enters a run's id."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    device: Literal["auto", "cpu", "gpu", "tpu"] = "auto"
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    devices: _Count | None = None  # for each run
    pack: _Count | None = None  # runs side by side on one device
    workers: int | None = Field(default=None, ge=1)  # the most at once
    retries: int = Field(default=1, ge=0)  # of a run, after its own error
    restarts: int = Field(default=20, ge=0)  # of a run, after the loss of its worker or node
    wait: int = Field(default=300, ge=0)  # seconds, for nodes that could take what is left
    checkpoint_seconds: int = Field(default=30, ge=0)
    keep: Literal["auto", "all", "first-seed", "none"] = "auto"  # which runs' weights
