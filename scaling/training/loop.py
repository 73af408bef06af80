"""The course of one run: its steps, validations, checkpoints and scores."""

import math
import platform
import time
from collections.abc import Callable, Generator
from dataclasses import asdict, dataclass, field, replace
from functools import cache, partial
from importlib.metadata import version
from typing import Any, NamedTuple, TypeVar

import jax
from flax import nnx
from pydantic import TypeAdapter

from scaling import __version__
from scaling.data import Batches, Corpus, Sample, split
from scaling.errors import DamagedError
from scaling.models import Scores
from scaling.models.arithmetic import Arithmetic
from scaling.models.network import Network
from scaling.storage import Folder
from scaling.training import checkpoints, schedule
from scaling.training.inheritance import Candidate, inherit, shared_symbols, without_key
from scaling.training.lanes import Lanes, Leg
from scaling.training.metrics import summarise, tally
from scaling.training.run import Record, Run, Trial
from scaling.training.schedule import Progress
from scaling.training.step import peak_rates, start

_OTHER_SEED = 1 << 40
_SAVING_SHARE = 0.05  # the most of a run's time that goes to checkpoints
_CALLS_BETWEEN_VOTES = 8  # on whether to save, among several processes: a vote waits for the devices
_NOTES = TypeAdapter(tuple[Progress, list[Trial]])

Result = TypeVar("Result")
# A course gives a function that makes its next steps, and is sent one that gives their loss.
Course = Generator[Callable[[], Leg], Any, Result]


@dataclass(frozen=True, eq=False)
class Job:
    """A run and what it needs.

    With `checkpoint`, progress is saved there from time to time, and a later job goes on from it to the
    result of an unbroken run. `parent` is the model of `run.start.parent`, with its corpus.
    """

    run: Run
    corpus: Corpus
    checkpoint: Folder | None = None
    parent: tuple[Network, Corpus] | None = None
    checkpoint_seconds: float = 30.0
    on_progress: Callable[[Progress], None] = lambda _: None

    def __post_init__(self) -> None:
        run = self.run
        if run.corpus != self.corpus.digest or bool(self.parent) != bool(run.parent):
            raise ValueError("The run was planned for another corpus or parent.")


class Trained(NamedTuple):
    record: Record
    network: Network  # with the weights that validation chose, on the host
    remark: str | None


@dataclass
class _Learner:
    """One line of training. Its state is in the run's lane, unless another candidate's is."""

    best: nnx.State  # the average weights at the lowest validation loss so far
    candidate: Candidate | None
    progress: Progress = field(default_factory=Progress)
    diverged: bool = False
    unread: list[tuple[int, Callable[[], float]]] = field(default_factory=list)  # last step and loss of calls

    @property
    def best_bits(self) -> float:
        return math.inf if self.diverged else self.progress.best_bits


class Training:
    def __init__(self, job: Job, lanes: Lanes) -> None:
        self.job, self.run, self.lanes, self.devices = job, job.run, lanes, lanes.devices
        self._began = self._saved = time.perf_counter()
        self._between_saves, self._evaluating, self._calls = job.checkpoint_seconds, 0.0, 0
        self._remark: str | None = None
        sample, self._validation, self._test = self.run.samples(split(job.corpus))
        self._batches = Batches(sample, self.run.recipe.batch, self.run.shape.context, self.run.seed)
        self._fresh = Network.fresh(self.run.shape, len(job.corpus.alphabet), self.run.seed)

    def course(self) -> Course[Trained]:
        run, trials = self.run, list[Trial]()
        if resumed := self._resume():
            learner, trials = resumed
        elif run.start:
            learner, trials = yield from self._race(run.start.candidates)
        else:
            learner = self._begin(None)
        while learner.progress.step < run.recipe.steps and not (
            learner.progress.converged or learner.diverged
        ):
            if self._time_to_save():
                self._save(learner, trials)
            yield from self._towards(learner, schedule.next_check(run, learner.progress))
            self.job.on_progress(learner.progress)
        return self._conclude(learner, trials)

    def _starting_weights(self, how: Candidate | None) -> nnx.State:
        fresh, corpus = self._fresh, self.job.corpus
        if how is None:
            return fresh.weights
        untrained = Network.fresh(fresh.shape, fresh.alphabet, _OTHER_SEED + self.run.seed)
        alien, its_corpus = self.job.parent or (untrained, corpus)
        if self.run.start and self.run.start.enciphered:
            fresh = without_key(fresh, untrained)
        return inherit(fresh, alien, shared_symbols(its_corpus, corpus), how).weights

    def _begin(self, how: Candidate | None) -> _Learner:
        state = self.devices.put_weights(start(self._starting_weights(how)))
        self.lanes.put(self, state)
        return _Learner(state.weights, how)

    def _towards(self, learner: _Learner, check: int) -> Course[None]:
        """One call's worth of steps, and a validation if they reach the step `check`."""
        if not learner.diverged and (count := min(self.lanes.fit.steps, check - learner.progress.step)):
            loss = yield partial(self._leg, learner, count)
            learner.progress = replace(learner.progress, step=learner.progress.step + count)
            learner.unread.append((learner.progress.step, loss))
        self._read_losses(learner, wait=learner.progress.step == check)
        if learner.diverged or learner.progress.step < check:
            return
        average = self.lanes.get(self).average
        bits = float(self._score(average, self._validation, overlap=False).bits.mean())
        learner.diverged = not math.isfinite(bits)
        if not learner.diverged:
            learner.progress = schedule.after_check(self.run, learner.progress, bits, self._fresh.alphabet)
            learner.best = average if learner.progress.best_step == check else learner.best

    def _leg(self, learner: _Learner, count: int) -> Leg:
        peaks = peak_rates(self.run.recipe)
        if how := learner.candidate:
            slowed = peaks if how.embeddings else ("matrix", "decay")
            peaks |= {role: peaks[role] * how.rate for role in slowed}
        rate, averaging = schedule.rates(self.run, learner.progress, count)
        inputs, targets = self._batches.take(learner.progress.step, count)
        return Leg(inputs, targets, rate, averaging, peaks, self._fresh.alphabet)

    def _read_losses(self, learner: _Learner, *, wait: bool) -> None:
        """Norms keep a runaway model's loss finite, so one far worse than guessing counts as well as NaN."""
        if wait:
            self.lanes.settle()
        while len(learner.unread) > (0 if wait else 1):
            step, loss = learner.unread.pop(0)
            if not loss() < 1.5 * math.log(self._fresh.alphabet) + 1:
                learner.progress = replace(learner.progress, step=step)
                learner.diverged = True
                learner.unread.clear()

    def _race(self, candidates: tuple[Candidate, ...]) -> Course[tuple[_Learner, list[Trial]]]:
        """Successive halving: all take the same batches, and each round drops those that validate worst."""
        racing, dropped = [], list[_Learner]()
        for how in candidates:
            learner = self._begin(how)
            racing.append((learner, self.lanes.get(self)))
            if how.keep == 1 and how.embeddings:  # the whole alien model may already be the best there is
                yield from self._towards(learner, 0)
        for step, left in schedule.rounds(self.run):
            for place, (learner, state) in enumerate(racing):
                self.lanes.put(self, state)
                while learner.progress.step < step and not learner.diverged:
                    yield from self._towards(learner, step)
                learner.progress = replace(learner.progress, cooldown=None)
                racing[place] = learner, self.lanes.get(self)
            racing.sort(key=lambda entry: entry[0].best_bits)
            dropped = [learner for learner, _ in racing[left:]] + dropped
            racing = racing[:left]
        [(winner, state)] = racing
        self.lanes.put(self, state)
        ranked = [(one.candidate, list(one.progress.checks)) for one in (winner, *dropped)]
        return winner, [Trial(candidate, checks) for candidate, checks in ranked if candidate and checks]

    def _score(self, weights: nnx.State, sample: Sample, overlap: bool = True) -> Scores:
        """In float32, so that a stored model scores on any machine what its record says."""
        network = replace(self._fresh, weights=weights, arithmetic=Arithmetic(mesh=self.devices.mesh))
        if not self._evaluating:
            network.score(Sample.of(sample.symbols[:1]))  # compiling stays off the clock
        began = time.perf_counter()
        scores = network.score(sample, overlap)
        self._evaluating += time.perf_counter() - began
        return scores

    def _time_to_save(self) -> bool:
        self._calls += 1
        if not self.job.checkpoint or (jax.process_count() > 1 and self._calls % _CALLS_BETWEEN_VOTES):
            return False
        return bool(self.devices.least(time.perf_counter() - self._saved >= self._between_saves))

    def _save(self, learner: _Learner, trials: list[Trial]) -> None:
        self._read_losses(learner, wait=True)
        if learner.diverged:
            return
        assert self.job.checkpoint
        began = time.perf_counter()
        tree = self.devices.fetch((self.lanes.get(self), learner.best))
        notes = {"progress": asdict(learner.progress), "trials": list(map(asdict, trials)), **self._clocks()}
        if self.devices.leads:
            checkpoints.save_progress(self.job.checkpoint, tree, notes)
        self._saved = time.perf_counter()
        if self.job.checkpoint_seconds:
            self._between_saves = max(self.job.checkpoint_seconds, (self._saved - began) / _SAVING_SHARE)

    def _resume(self) -> tuple[_Learner, list[Trial]] | None:
        found, like = None, self._fresh.weights
        try:
            found = self.job.checkpoint and checkpoints.load_progress(
                self.job.checkpoint, lambda: (start(like), like)
            )
        except DamagedError:
            self._remark = "its checkpoint was damaged, so it began again"
        step = found[1]["progress"]["step"] if found else -1
        if self.devices.least(step) != -self.devices.least(-step) or not found:
            return None
        (state, best), notes = self.devices.put_weights(found[0]), found[1]
        progress, trials = _NOTES.validate_python((notes["progress"], notes["trials"]))
        self.lanes.put(self, state)
        self._began -= notes["seconds"]
        self.lanes.seconds[self], self._evaluating = notes["train_seconds"], notes["evaluation_seconds"]
        self._remark = f"it resumed at step {step:,}"
        return _Learner(best, trials[0].candidate if trials else None, progress), trials

    def _clocks(self) -> dict[str, Any]:
        return {
            "seconds": time.perf_counter() - self._began,
            "train_seconds": self.lanes.seconds[self],
            "evaluation_seconds": self._evaluating,
        }

    def _conclude(self, learner: _Learner, trials: list[Trial]) -> Trained:
        """Score the weights that validation chose on the test passages."""
        run, corpus, progress = self.run, self.job.corpus, learner.progress
        scores: dict[str, Any] = {"tallies": {}}
        if not learner.diverged:
            on_validation = self._score(learner.best, self._validation, overlap=False)
            metrics = summarise(tally(on_validation, self._validation, corpus))
            scores["validated"] = {name: value for name, value in metrics.items() if value is not None}
            scores["tallies"] = tally(self._score(learner.best, self._test), self._test, corpus)
        if run.start and run.start.score_first:
            whole = self.devices.put_weights(self._starting_weights(Candidate(1, True, 0)))
            scores["untrained"] = tally(self._score(whole, self._test), self._test, corpus)
        stopped: Any = "budget" if run.regime == "budget" else "converged" if progress.converged else "capped"
        record = Record(
            run=run,
            alphabet=self._fresh.alphabet,
            ending="diverged" if learner.diverged else stopped,
            steps=progress.step,
            best_step=progress.best_step,
            validation=list(progress.checks),
            environment=_environment() | {"attention": self.lanes.program.arithmetic.attention},
            trials=trials,
            devices=self.devices.count,
            packed=self.lanes.fit.width > 1,
            **self._clocks(),
            **scores,
        )
        return Trained(record, replace(self._fresh, weights=self.devices.fetch(learner.best)), self._remark)


@cache
def _environment() -> dict[str, str]:
    return {
        "device": jax.local_devices()[0].device_kind,
        "machine": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
        "civ-scaling": __version__,
        **{name: version(name) for name in ("jax", "jaxlib", "flax", "optax", "numpy")},
    }
