"""Carry out one run."""

import math
import platform
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from importlib.metadata import version
from typing import Any

import jax
import numpy as np
from flax import nnx
from pydantic import TypeAdapter

from scaling.data import Batches, Corpus, Sample, split
from scaling.models.network import Network
from scaling.storage import Folder
from scaling.training import checkpoints, schedule
from scaling.training.inheritance import Candidate, inherit, shared_symbols
from scaling.training.memory import windows_at_once
from scaling.training.metrics import summarise, tally
from scaling.training.run import Record, Run, Trial
from scaling.training.schedule import Progress
from scaling.training.step import State, Steps, advance, peak_rates, start

_STEPS_PER_CALL = 64
_FLOPS_PER_CALL = 1e11  # a second or two on one core, so that Ctrl-C is heard
_OTHER_SEED = 1 << 40
_NOTES = TypeAdapter(tuple[Progress, list[Trial]])


def train(
    run: Run,
    corpus: Corpus,
    checkpoint: Folder | None = None,
    *,
    parent: tuple[Network, Corpus] | None = None,
    checkpoint_seconds: float = 30.0,
    on_progress: Callable[[Progress], None] = lambda _: None,
) -> tuple[Record, Network]:
    """Train, and score the weights that validation chose on the test passages.

    With `checkpoint`, progress is saved there from time to time, and a later call goes on from it to
    exactly the result of an unbroken run. `parent` is the model of `run.start.parent`, with its corpus.
    """
    if run.corpus != corpus.digest or bool(parent) != bool(run.start and run.start.parent):
        raise ValueError("The run was planned for another corpus or parent.")
    began = saved = time.perf_counter()
    sample, validation, test = run.samples(split(corpus))
    fresh = Network.fresh(run.shape, len(corpus.alphabet), run.seed)
    trainer = _Trainer(run, fresh, Batches(sample, run.recipe.batch, run.shape.context, run.seed), validation)
    learner, trials = trainer.begin(fresh), list[Trial]()
    trainer.compile(learner)
    if run.start:
        alien, its_corpus = parent or (
            Network.fresh(run.shape, fresh.alphabet, _OTHER_SEED + run.seed),
            corpus,
        )
        start_from = partial(inherit, fresh, alien, shared_symbols(its_corpus, corpus))

    if checkpoint and (resumed := checkpoints.load_progress(checkpoint, (learner.state, learner.best))):
        (state, best), notes = resumed
        progress, trials = _NOTES.validate_python((notes["progress"], notes.get("trials", [])))
        learner = _Learner(jax.device_put(state), best, progress, trials[0].candidate if trials else None)
        began, trainer.seconds = began - notes["seconds"], notes["train_seconds"]
    elif run.start:
        learner, trials = trainer.race([trainer.begin(start_from(how), how) for how in run.start.candidates])

    while (
        learner.progress.step < run.recipe.steps and not learner.progress.converged and not learner.diverged
    ):
        if checkpoint and time.perf_counter() - saved >= checkpoint_seconds:
            notes = {"progress": asdict(learner.progress), "trials": list(map(asdict, trials))}
            notes |= {"seconds": time.perf_counter() - began, "train_seconds": trainer.seconds}
            checkpoints.save_progress(checkpoint, (learner.state, learner.best), notes)
            saved = time.perf_counter()
        learner = trainer.towards(learner, schedule.next_check(run, learner.progress))
        on_progress(learner.progress)

    network, progress = replace(fresh, weights=learner.best), learner.progress
    scores: dict[str, Any] = {"tallies": {}}
    if not learner.diverged:
        validated = summarise(tally(network.score(validation, overlap=False), validation, corpus))
        scores["validated"] = {metric: value for metric, value in validated.items() if value is not None}
        scores["tallies"] = tally(network.score(test), test, corpus)
    if run.start and run.start.score_first:
        scores["untrained"] = tally(start_from(Candidate(1, True, 0)).score(test), test, corpus)
    stopped: Any = "budget" if run.regime == "budget" else "converged" if progress.converged else "capped"
    record = Record(
        run=run,
        alphabet=fresh.alphabet,
        ending="diverged" if learner.diverged else stopped,
        steps=progress.step,
        best_step=progress.best_step,
        validation=list(progress.checks),
        seconds=time.perf_counter() - began,
        train_seconds=trainer.seconds,
        environment=_environment(),
        trials=trials,
        **scores,
    )
    return record, network


@dataclass(frozen=True)
class _Learner:
    state: State
    best: nnx.State  # the average weights at the lowest validation loss so far
    progress: Progress
    candidate: Candidate | None
    diverged: bool = False

    @property
    def best_bits(self) -> float:
        return math.inf if self.diverged else min(bits for _, bits in self.progress.checks)


@dataclass
class _Trainer:
    """`seconds` is the time spent in training steps."""

    run: Run
    network: Network
    batches: Batches
    validation: Sample
    seconds: float = 0.0

    def begin(self, network: Network, candidate: Candidate | None = None) -> _Learner:
        return _Learner(jax.device_put(start(network.weights)), network.weights, Progress(), candidate)

    def compile(self, learner: _Learner) -> None:
        self._take(learner, 0)

    def towards(self, learner: _Learner, check: int) -> _Learner:
        """One call's worth of steps, and a validation if they reach the step `check`."""
        if count := min(_steps_per_call(self.run), check - learner.progress.step):
            clock = time.perf_counter()
            state, nats = self._take(learner, count)
            self.seconds += time.perf_counter() - clock
            progress = replace(learner.progress, step=learner.progress.step + count)
            diverged = _diverged(float(nats), self.network.alphabet)
            learner = replace(learner, state=state, progress=progress, diverged=diverged)
        if learner.diverged or learner.progress.step < check:
            return learner
        average = learner.state.average
        bits = float(replace(self.network, weights=average).score(self.validation, overlap=False).bits.mean())
        if not math.isfinite(bits):
            return replace(learner, diverged=True)
        progress = schedule.after_check(self.run, learner.progress, bits, self.network.alphabet)
        return replace(
            learner, progress=progress, best=average if progress.best_step == check else learner.best
        )

    def race(self, learners: list[_Learner]) -> tuple[_Learner, list[Trial]]:
        """Successive halving: all take the same batches, and each round drops those that validate worst."""
        # The whole alien model may already be the best that there is.
        learners = [self.towards(one, 0) if _is_whole(one.candidate) else one for one in learners]
        dropped: list[_Learner] = []
        for step, left in schedule.rounds(self.run):
            for place, learner in enumerate(learners):
                while learner.progress.step < step and not learner.diverged:
                    learner = self.towards(learner, step)
                learners[place] = replace(learner, progress=replace(learner.progress, cooldown=None))
            learners.sort(key=lambda learner: learner.best_bits)
            learners, dropped = learners[:left], learners[left:] + dropped
        ranked = [(one.candidate, list(one.progress.checks)) for one in learners + dropped]
        return learners[0], [Trial(candidate, checks) for candidate, checks in ranked if candidate and checks]

    def _take(self, learner: _Learner, count: int) -> tuple[State, Any]:
        run, capacity = self.run, _steps_per_call(self.run)
        at_once = windows_at_once(run) if jax.default_backend() == "cpu" else run.recipe.batch
        inputs, targets = (
            windows.reshape(capacity, -1, at_once, run.shape.context)
            for windows in self.batches.take(learner.progress.step, capacity)
        )
        steps = Steps(count, inputs, targets, *schedule.rates(run, learner.progress, capacity))
        peaks = peak_rates(run.recipe)
        if how := learner.candidate:
            slowed = peaks if how.embeddings else ("matrix", "decay")
            peaks |= {role: peaks[role] * how.rate for role in slowed}
        return jax.block_until_ready(
            advance(self.network.graph, learner.state, steps, peaks, self.network.alphabet)
        )


def _is_whole(candidate: Candidate | None) -> bool:
    return bool(candidate and candidate.keep == 1 and candidate.embeddings)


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
