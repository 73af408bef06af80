"""One run on the host: what it starts from, when it validates and stops, and what it leaves."""

import math
import platform
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import asdict, dataclass, field, replace
from functools import cache, cached_property, lru_cache
from importlib.metadata import version
from typing import Any, NamedTuple

import jax
import numpy as np
from pydantic import TypeAdapter

from scaling import __version__
from scaling.data import Corpus, Sample
from scaling.data.batches import shuffle_key, to_tokens, window_positions, windows_per_epoch
from scaling.data.hard_tasks import task_items
from scaling.errors import DamagedError
from scaling.models.architecture import Weights, padded
from scaling.models.network import Network
from scaling.storage.folder import Folder
from scaling.training import checkpoints, schedule
from scaling.training.layout import PopulationLayout
from scaling.training.parents import OTHER_SEED, Parent
from scaling.training.population.slots import HeldOutScores
from scaling.training.population.state import PopulationConfig, RunData, TrainState, empty_slot, resized
from scaling.training.run import CandidateHistory, Run, TrainingLog, best_check, held_out_samples
from scaling.training.schedule import Progress
from scaling.training.stalls import StallTest
from scaling.training.warm_start import Candidate

_UNTOUCHED = Candidate(1, True, 0)
_NOTES = TypeAdapter(tuple[Progress, list[CandidateHistory]])


@dataclass(frozen=True, eq=False)
class TrainJob:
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

    def sample(self) -> Sample:
        return self.run.training_sample(self.corpus)


class Trained(NamedTuple):
    log: TrainingLog
    corpus: Corpus
    network: Network  # with the weights that validation chose, on the host
    scores: HeldOutScores  # of those weights
    untrained: HeldOutScores | None  # of the whole parent, with `score_first`
    remark: str | None  # on this run
    warning: str | None  # on all that trained beside it


@dataclass(eq=False)
class Trial:
    """One line of training, which takes one slot.

    A run has one, or one for each candidate while they compete.
    """

    trainer: "RunTrainer"
    candidate: Candidate | None
    state: TrainState | None  # on the host, while it has no slot
    progress: Progress = field(default_factory=Progress)
    next_check: int | None = None  # the step of its next validation; None once it is to leave its slot
    diverged: bool = False
    drawn_ahead: tuple[int, Future[np.ndarray]] | None = None  # streamed batches, and their first step

    @property
    def best_bits(self) -> float:
        return math.inf if self.diverged else best_check(self.progress.checks)[1]


class RunTrainer:
    """A run in progress. Candidates compete by successive halving: all take the same batches, and each round
    drops those that validate worst."""

    def __init__(self, job: TrainJob, config: PopulationConfig, resume: bool = True) -> None:
        self.job, self.run, self.config = job, job.run, config
        self.began = self.saved = time.perf_counter()
        self.train_seconds = self.evaluation_seconds = 0.0
        self.remark: str | None = None
        self._held_out = _held_out_tokens(job.corpus, self.run.held_out_sizes, config.layout)
        sample, validation = job.sample(), held_out_samples(job.corpus, *self.run.held_out_sizes)[0]
        self._parent = (
            Parent(self.run, job.corpus, sample, self._fresh, job.parent) if self.run.start else None
        )
        self._tokens = to_tokens(
            self._parent.mixed_in() if self._parent else sample, config.layout.vocabulary
        )
        self._is_stalled = StallTest(sample, validation, len(job.corpus.alphabet))
        self._rounds = list[tuple[int, int]]()  # those still to end
        self._between_rounds = list[Trial]()
        self._histories = list[CandidateHistory]()  # of the candidates that are out, the best first
        self._results: dict[str, tuple[Trial, HeldOutScores, Weights]] = {}

        if resumed := resume and self._resume():
            self.trials = [resumed]
        else:
            candidates = self.run.start.candidates if self.run.start else (None,)
            self._rounds = schedule.rounds(self.run) if self.run.start else []
            self.trials = [self._new_trial(candidate) for candidate in candidates]
        for trial in self.trials:
            self._schedule(trial)
        self._competing = len(self.trials)
        self._untouched = (
            self._new_trial(_UNTOUCHED) if self.run.start and self.run.start.score_first else None
        )
        self.trials += [self._untouched] if self._untouched else []  # it is only scored

    def slot_contents(self, trial: Trial) -> tuple[TrainState, RunData]:
        """The trial's state leaves the host with this."""
        state, trial.state = trial.state, None
        assert state
        recipe, candidate, layout = self.run.recipe, trial.candidate, self.config.layout
        rates = {
            "input": recipe.embedding_rate,
            "hidden": recipe.matrix_rate,
            "output": recipe.output_rate,
            "weight_decay": recipe.weight_decay,
        }
        if candidate:
            slowed = list(rates) if candidate.embeddings else ["hidden", "weight_decay"]
            rates |= {role: rates[role] * candidate.rate for role in slowed}
        empty, (held_out, lengths) = empty_slot(layout)[1], self._held_out
        warm_up_steps, average_over = schedule.warm_up_and_average(self.run)
        return state, RunData(
            train=resized(self._tokens, empty.train),
            held_out=held_out,
            lengths=np.array([min(len(self._tokens), layout.train_capacity or 1), *lengths], np.uint32),
            alphabet=np.int32(len(self.job.corpus.alphabet)),
            shuffle_key=self._shuffle_key,
            batch=np.uint32(recipe.batch),
            peak_rates={role: np.float32(rate) for role, rate in rates.items()},
            warm_up_steps=np.float32(warm_up_steps),
            average_over=np.float32(average_over),
        )

    def batches(self, step: int, steps: int) -> np.ndarray:
        """Steps x batch x (context + 1) tokens, as a device would draw them."""
        batch, context, length = self.run.recipe.batch, self.run.shape.context, len(self._tokens)
        epoch, first = divmod(step * batch, windows_per_epoch(length, context))
        index = first + np.arange(steps * batch, dtype=np.uint64).reshape(steps, batch)
        return self._tokens[window_positions(self._shuffle_key, np.uint64(length), epoch, index, context)]

    def after_steps(self, trial: Trial, step: int, diverged: bool) -> None:
        trial.progress, trial.diverged = replace(trial.progress, step=step), diverged
        if diverged:
            trial.next_check = None

    def after_validation(self, trial: Trial, bits: float) -> None:
        trial.diverged = not math.isfinite(bits)
        if not trial.diverged:
            trial.progress = schedule.after_check(
                self.run, trial.progress, bits, len(self.job.corpus.alphabet), self._is_stalled
            )
        self._schedule(trial)

    def is_competing(self, trial: Trial) -> bool:
        """If so, it leaves its slot only to wait for the end of the round."""
        return bool(self._rounds) and trial is not self._untouched

    def after_round(self, trial: Trial, state: TrainState) -> list[Trial]:
        """Once all have ended the round, gives those that go on."""
        trial.state, trial.progress = state, replace(trial.progress, cooldown=None)
        self._between_rounds.append(trial)
        if len(self._between_rounds) < self._competing:
            return []
        _, self._competing = self._rounds.pop(0)
        # Ties go by the candidates' order, and never by which of them happened to end first.
        ranked = sorted(self._between_rounds, key=lambda one: (one.best_bits, self.trials.index(one)))
        survivors, self._between_rounds = ranked[: self._competing], []
        self._histories = _histories(ranked[self._competing if self._rounds else 0 :]) + self._histories
        self._competing = len(survivors)
        for one in ranked[self._competing :]:
            one.state = None
        for one in survivors:
            self._schedule(one)
        return survivors

    def after_scoring(self, trial: Trial, scores: HeldOutScores, best: Weights) -> bool:
        """Whether the run can now be concluded."""
        self._results["untouched" if trial is self._untouched else "trained"] = trial, scores, best
        return len(self._results) == (2 if self._untouched else 1)

    def conclude(self, warning: str | None) -> Trained:
        run, config, (trial, scores, best) = self.run, self.config, self._results["trained"]
        progress, untrained = trial.progress, self._results["untouched"][1] if self._untouched else None
        stopped: Any = "budget" if run.regime == "budget" else "converged" if progress.converged else "capped"
        if stopped != "budget" and not trial.diverged and self._is_stalled(trial.best_bits):
            stopped = "stalled"
        log = TrainingLog(
            run=run,
            alphabet=self._fresh.alphabet,
            ending="diverged" if trial.diverged else stopped,
            steps=progress.step,
            best_step=best_check(progress.checks)[0],
            validation=list(progress.checks),
            environment=_environment() | {"attention": config.policy.attention},
            trials=self._histories,
            frequency_bits=self._is_stalled.frequency_bits,
            key=self._parent.key_entries() if self._parent else [],
            devices=config.devices.count,
            packed=config.width > 1,
            **self._clocks(),
        )
        network = replace(self._fresh, weights=resized(best, self._fresh.weights))
        self.trials, self._results, self._untouched = [], {}, None  # they refer to this, and hold its memory
        return Trained(log, self.job.corpus, network, scores, untrained, self.remark, warning)

    def save(self, trial: Trial, state: TrainState) -> None:
        """The checkpoint has the run's own vocabulary, so that it can go on in any population."""
        assert self.job.checkpoint
        notes = {"progress": asdict(trial.progress), "trials": list(map(asdict, self._histories))}
        checkpoints.save_progress(
            self.job.checkpoint, resized(state, self._own_state), notes | self._clocks()
        )

    def can_save(self, trial: Trial) -> bool:
        return bool(self.job.checkpoint) and not self._rounds and trial.next_check is not None

    def _resume(self) -> Trial | None:
        try:
            found = self.job.checkpoint and checkpoints.load_progress(self.job.checkpoint, self._own_state)
        except DamagedError:
            self.remark = "its checkpoint was damaged, so it began again"
            return None
        if not found:
            return None
        state, notes = found
        progress, self._histories = _NOTES.validate_python((notes["progress"], notes["trials"]))
        self.began -= notes["seconds"]
        self.train_seconds, self.evaluation_seconds = notes["train_seconds"], notes["evaluation_seconds"]
        self.remark = f"it resumed at step {progress.step:,}"
        winner = self._histories[0].candidate if self._histories else None
        return Trial(self, winner, resized(state, empty_slot(self.config.layout)[0]), progress)

    def _schedule(self, trial: Trial) -> None:
        progress, candidate = trial.progress, trial.candidate
        if trial.diverged:
            trial.next_check = None
        elif self._rounds:
            round_end, validated = self._rounds[0][0], progress.checks[-1][0] if progress.checks else None
            # The whole alien model may already be the best there is.
            at_once = validated is None and candidate and candidate.keep == 1 and candidate.embeddings
            trial.next_check = 0 if at_once else None if validated == round_end else round_end
        else:
            ended = progress.converged or progress.step >= self.run.recipe.steps
            trial.next_check = None if ended else schedule.next_check(self.run, progress)

    def _new_trial(self, candidate: Candidate | None) -> Trial:
        empty = empty_slot(self.config.layout)[0]
        network = self._parent.start(candidate) if self._parent and candidate else self._fresh
        weights = resized(network.weights, empty.weights)
        return Trial(self, candidate, empty._replace(weights=weights, average=weights, best=weights))

    @cached_property
    def _fresh(self) -> Network:
        seed = self.run.seed + 2 * OTHER_SEED * self.run.attempt
        return Network.fresh(self.run.shape, len(self.job.corpus.alphabet), seed)

    @property
    def _own_state(self) -> TrainState:
        return empty_slot(replace(self.config.layout, vocabulary=padded(len(self.job.corpus.alphabet))))[0]

    @cached_property
    def _shuffle_key(self) -> np.uint32:
        return shuffle_key(self.run.seed, self.run.shape.context)

    def _clocks(self) -> dict[str, Any]:
        return {
            "seconds": time.perf_counter() - self.began,
            "train_seconds": self.train_seconds,
            "evaluation_seconds": self.evaluation_seconds,
        }


@lru_cache(maxsize=32)  # a worker trains many runs on few corpora
def _held_out_tokens(
    corpus: Corpus, sizes: tuple[int, int, int], layout: PopulationLayout
) -> tuple[np.ndarray, list[int]]:
    """Validation, test and the tasks, each padded to its capacity; and their lengths."""
    validation, test = held_out_samples(corpus, *sizes)
    samples = validation, test, task_items(test, len(corpus.alphabet), layout.shape.context).sample
    parts = (
        np.pad(to_tokens(sample, layout.vocabulary), (0, capacity - len(sample)))
        for sample, capacity in zip(samples, layout.held_out_capacities, strict=True)
    )
    return np.concatenate(list(parts)), list(map(len, samples))


def _histories(trials: list[Trial]) -> list[CandidateHistory]:
    return [
        CandidateHistory(trial.candidate, list(trial.progress.checks))
        for trial in trials
        if trial.candidate and trial.progress.checks
    ]


@cache
def _environment() -> dict[str, str]:
    return {
        "device": jax.local_devices()[0].device_kind,
        "machine": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
        "civ-scaling": __version__,
        **{name: version(name) for name in ("jax", "jaxlib", "flax", "optax", "numpy")},
    }
