"""Where a run lies in a sweep. Runs are pooled only if they differ in nothing but their seed."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from scaling.training import Run

Settings = tuple[tuple[str, float], ...]  # the name and value of each swept setting, in order of name


class Coordinates(NamedTuple):
    """Within one corpus. `data` is the size along the study's data axis."""

    model: str
    params: int
    data: int
    context: int
    settings: Settings
    seed: int | None

    @property
    def point(self) -> "Coordinates":
        """What the runs that are pooled have in common."""
        return self._replace(seed=None)


def _scale_learning_rate(run: Run, scale: float) -> Run:
    return replace(run, recipe=run.recipe.with_rates_scaled(scale))


def _scale_weight_decay(run: Run, scale: float) -> Run:
    return replace(run, recipe=run.recipe.with_decay_scaled(scale))


# What `[sweep]` takes beside sizes. Each function gives a planned run with the setting at a value above zero.
SETTINGS: dict[str, Callable[[Run, float], Run]] = {
    "learning_rate_scale": _scale_learning_rate,
    "weight_decay_scale": _scale_weight_decay,
}
