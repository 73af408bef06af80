"""Train runs of one shape side by side. A single run is a pack of one."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from scaling.data import Corpus
from scaling.errors import InputError
from scaling.models.arithmetic import Arithmetic
from scaling.models.attention import best_kernel
from scaling.models.network import Network, Program
from scaling.sizes import format_size
from scaling.storage import Folder
from scaling.training.devices import Devices
from scaling.training.lanes import Fit, Lanes
from scaling.training.loop import Course, Job, Trained, Training
from scaling.training.memory import Footprint
from scaling.training.run import Record, Run

# The most steps and FLOPs in a call: a second or two, so that Ctrl-C is heard. An accelerator computes
# all the steps of a call, wanted or not, so it gets fewer.
_CALL_ON_CPU, _CALL_ON_ACCELERATOR = (64, 1e11), (16, 2e13)


def train(
    run: Run, corpus: Corpus, checkpoint: Folder | None = None, **options: Any
) -> tuple[Record, Network]:
    """One run on one device. The options are those of `Job`."""
    [trained] = train_pack([Job(run, corpus, checkpoint, **options)], Devices())
    return trained.record, trained.network


def train_pack(jobs: list[Job], devices: Devices, width: int = 1) -> Iterator[Trained]:
    """Train up to `width` of the runs at a time, and give each as it ends. They must compile to one step.

    When the device runs out of memory, the pack is halved, and then the part of a batch taken at once.
    """
    jobs, run = list(jobs), jobs[0].run
    fit = fit_for(run, len(jobs[0].corpus.alphabet), devices, min(width, 1 << (len(jobs) - 1).bit_length()))
    while jobs:
        lanes = lanes_for(run, len(jobs[0].corpus.alphabet), fit, devices)
        try:
            for job, trained in _together(jobs, lanes):
                jobs.remove(job)
                yield trained
        # A function that has run before reports a lack of memory as a ValueError.
        except (jax.errors.JaxRuntimeError, ValueError) as error:
            if "RESOURCE_EXHAUSTED" not in str(error):
                raise
            if fit.width > 1:
                fit = replace(fit, width=fit.width // 2)
            elif fit.windows > devices.count:
                fit = replace(fit, windows=fit.windows // 2)
            else:
                raise InputError(
                    f"{format_size(run.shape.params)} parameters at a context of {run.shape.context} do not "
                    "fit in the devices' memory. Raise `devices` under [compute]."
                ) from error
        finally:
            lanes.clear()


def fit_for(run: Run, alphabet: int, devices: Devices, width: int) -> Fit:
    footprint, memory = Footprint.of(run, alphabet), devices.memory
    each = footprint.windows_in(memory / width, devices.shards) if memory else footprint.windows_on_cpu
    steps, flops = _CALL_ON_ACCELERATOR if Arithmetic().accelerated else _CALL_ON_CPU
    step = 6 * run.shape.params * run.tokens_per_step * width / devices.count
    return Fit(width, min(run.recipe.batch, each * devices.count), int(np.clip(flops / step, 1, steps)))


def lanes_for(run: Run, alphabet: int, fit: Fit, devices: Devices) -> Lanes:
    shape, how = run.shape, Arithmetic(run.precision, mesh=devices.mesh)
    if run.precision == "bfloat16":
        kernel = best_kernel(jax.default_backend(), shape.context, shape.width // shape.heads, fit.width > 1)
        how = replace(how, attention=kernel)
    return Lanes(Program(Network.blank(shape, alphabet).graph, how), fit, devices)


def _together(jobs: list[Job], lanes: Lanes) -> Iterator[tuple[Job, Trained]]:
    waiting, courses = deque(jobs), dict[Training, Course[Trained]]()
    losses: dict[Any, Callable[[], float] | None] = {}
    while waiting or courses:
        makers = {}
        while waiting and len(courses) < lanes.fit.width:
            training = Training(waiting.popleft(), lanes)
            courses[training], losses[training] = training.course(), None
        for training, course in list(courses.items()):
            try:
                makers[training] = course.send(losses.pop(training))
            except StopIteration as end:
                del courses[training]
                lanes.leave(training)
                yield training.job, end.value
        if not waiting:
            lanes.narrow()
        if makers:
            began = time.perf_counter()
            losses |= lanes.advance({training: make() for training, make in makers.items()}, began)
