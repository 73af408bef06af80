"""A whole swept setting in one file: the most steps that a run may take."""

from dataclasses import replace


def with_step_cap(run, steps):
    return replace(run, recipe=replace(run.recipe, steps=int(steps)))
