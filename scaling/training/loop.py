"""Carry out one run."""

import math
import platform
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from importlib.metadata import version
from typing import Any

import jax
import numpy as np
from pydantic import TypeAdapter

from scaling.data import Batches, Corpus, split
from scaling.models.network import Network
from scaling.storage import Folder
from scaling.training import checkpoints, schedule
from scaling.training.memory import windows_at_once
from scaling.training.metrics import tally
from scaling.training.run import Record, Run
from scaling.training.schedule import Progress
from scaling.training.step import Steps, advance, peak_rates, start

_STEPS_PER_CALL = 64
_FLOPS_PER_CALL = 1e11  # a second or two on one core, so that Ctrl-C is heard


def train(
    run: Run,
    corpus: Corpus,
    checkpoint: Folder | None = None,
    *,
    checkpoint_seconds: float = 30.0,
    on_progress: Callable[[Progress], None] = lambda _: None,
) -> tuple[Record, Network]:
    """Train, and score the weights that validation chose on the test passages.

    With `checkpoint`, progress is saved there from time to time, and a later call goes on from it to
    exactly the result of an unbroken run.
    """
    if run.corpus != corpus.digest:
        raise ValueError("The run was planned for another corpus.")
    began = saved = time.perf_counter()
    alphabet = len(corpus.alphabet)
    sample, validation, test = run.samples(split(corpus))
    batches = Batches(sample, run.recipe.batch, run.shape.context, run.seed)
    network = Network.fresh(run.shape, alphabet, run.seed)

    state, best, progress, train_seconds = start(network.weights), network.weights, Progress(), 0.0
    if checkpoint and (resumed := checkpoints.load_progress(checkpoint, (state, best))):
        (state, best), notes = resumed
        progress = TypeAdapter(Progress).validate_python(notes["progress"])
        began, train_seconds = began - notes["seconds"], notes["train_seconds"]

    capacity = _steps_per_call(run)
    at_once = windows_at_once(run) if jax.default_backend() == "cpu" else run.recipe.batch

    def take(count: int) -> tuple[Any, Any]:
        inputs, targets = (
            windows.reshape(capacity, -1, at_once, run.shape.context)
            for windows in batches.take(progress.step, capacity)
        )
        steps = Steps(count, inputs, targets, *schedule.rates(run, progress, capacity))
        return jax.block_until_ready(advance(network.graph, state, steps, peak_rates(run.recipe), alphabet))

    state = jax.device_put(state)
    take(0)  # compiles, off the training clock
    diverged = False
    while progress.step < run.recipe.steps and not progress.converged:
        if checkpoint and time.perf_counter() - saved >= checkpoint_seconds:
            seconds = time.perf_counter() - began
            notes = {"progress": asdict(progress), "seconds": seconds, "train_seconds": train_seconds}
            checkpoints.save_progress(checkpoint, (state, best), notes)
            saved = time.perf_counter()

        check = schedule.next_check(run, progress)
        count = min(capacity, check - progress.step)
        clock = time.perf_counter()
        state, nats = take(count)
        train_seconds += time.perf_counter() - clock
        progress = replace(progress, step=progress.step + count)
        if diverged := _diverged(float(nats), alphabet):
            break

        if progress.step == check:
            bits = float(replace(network, weights=state.average).score(validation, overlap=False).bits.mean())
            if diverged := not math.isfinite(bits):
                break
            progress = schedule.after_check(run, progress, bits, alphabet)
            if progress.best_step == progress.step:
                best = state.average
        on_progress(progress)

    network = replace(network, weights=best)
    stopped: Any = "budget" if run.regime == "budget" else "converged" if progress.converged else "capped"
    record = Record(
        run=run,
        alphabet=alphabet,
        ending="diverged" if diverged else stopped,
        steps=progress.step,
        best_step=progress.best_step,
        validation=list(progress.checks),
        tallies={} if diverged else tally(network.score(test), test, corpus),
        seconds=time.perf_counter() - began,
        train_seconds=train_seconds,
        environment=_environment(),
    )
    return record, network


def _steps_per_call(run: Run) -> int:
    return int(np.clip(_FLOPS_PER_CALL / (6 * run.shape.params * run.tokens_per_step), 1, _STEPS_PER_CALL))


def _diverged(nats: float, alphabet: int) -> bool:
    """Norms keep a runaway model's loss finite, so one far worse than guessing counts as well as NaN."""
    return not nats < 1.5 * math.log(alphabet) + 1


def _environment() -> dict[str, str]:
    device = jax.devices()[0]
    return {
        "device": device.device_kind,
        "machine": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
        **{name: version(name) for name in ("civ-scaling", "jax", "jaxlib", "flax", "optax", "numpy")},
    }
