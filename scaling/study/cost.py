"""What a plan will cost, from the speed that a worker shows."""

import math
import platform
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.metadata import version

import numpy as np

from scaling import __version__
from scaling.data import MarkovSource, Source, load_corpus, split
from scaling.errors import InputError
from scaling.models import Shape
from scaling.paths import cache_folder
from scaling.storage import Folder, fingerprint, unseal
from scaling.study.executor import Executor
from scaling.study.pace import expected_tokens
from scaling.study.placement import Placement
from scaling.study.plan import Plan
from scaling.study.queue import Task
from scaling.study.training import need_of, tasks_for
from scaling.training import Record, Run, Scoring

_TRIAL_SIZES = {
    "cpu": (800, 200_000),
    "gpu": (12_000, 1_000_000, 30_000_000),
    "tpu": (12_000, 1_000_000, 30_000_000),
}
_TRIAL_ALPHABET = 64
_TRIAL_STEPS = 48
_CHECKS = 15  # validations in a converged run
_RECORD_BYTES = 8000
_START_UP_SECONDS = 12


@dataclass(frozen=True)
class Speed:
    """Of one device, for models of one size. Times are in seconds."""

    flops: float  # for a symbol
    training: float  # for a symbol
    scoring: float  # for a symbol
    compiling: float
    other: float  # for a run
    device: str


@dataclass(frozen=True)
class Cost:
    flops: float
    seconds: float
    bytes: float  # of the whole study's store
    device: str
    devices: int


def estimate(
    plan: Plan, to_do: list[Run], records: dict[Run, Record], corpus_bytes: int, executor: Executor
) -> Cost:
    """The lengths of converged runs are guesses, scaled to agree with the `records` that there are."""
    kept = sum(4 * run.shape.total_params(plan.alphabet(run)) for run in plan.kept())
    stored = corpus_bytes + kept + _RECORD_BYTES * len(plan.runs())
    count = sum(node.count(executor.device) for node in executor.cluster.nodes())
    if not to_do:
        return Cost(0, 0, stored, "", count)
    tasks = tasks_for(plan, to_do)
    for task in tasks:
        if isinstance(reason := executor.placement(task.need), InputError):
            raise InputError(
                f"Cannot place {task.name}: {reason}. Ask for less, or give a cluster's --address."
            )
    speeds = measure(executor, plan)
    converged = [record for run, record in records.items() if run.regime == "converged" and not record.failed]
    guessed = sum(plan.expected_flops(record.run) for record in converged)
    longer = sum(record.flops for record in converged) / guessed if len(converged) >= 10 else 1

    def along(name: str, flops: float) -> float:
        """Time is taken as linear in FLOPs between the sizes that were tried, and proportional beyond."""
        known = [speed.flops for speed in speeds]
        beyond = max(1, flops / known[-1]) if name in ("training", "scoring") else 1
        return float(np.interp(flops, known, [getattr(speed, name) for speed in speeds])) * beyond

    crews = {task.need: executor.crews_for(task) for task in {task.need: task for task in tasks}.values()}
    flops = spread = longest = 0.0
    compiled = set()
    for run, task in zip(to_do, tasks, strict=True):
        placement, each = executor.placement(task.need), run.shape.flops_per_token(plan.alphabet(run))
        assert isinstance(placement, Placement)
        tokens = expected_tokens(run) * (longer if run.regime == "converged" else 1)
        scored = 2 * run.test_symbols + run.validation_symbols * (_CHECKS if run.regime == "converged" else 2)
        seconds = (tokens * along("training", each) + scored * along("scoring", each)) / (
            placement.claim.hosts * placement.claim.each
        )
        seconds += along("other", each) + along("compiling", each) * (task.kind not in compiled)
        compiled.add(task.kind)
        flops, spread, longest = (
            flops + tokens * each,
            spread + seconds / crews[task.need],
            max(longest, seconds),
        )
    return Cost(flops, _START_UP_SECONDS + max(spread, longest), stored, speeds[0].device, count)


def measure(executor: Executor, plan: Plan) -> list[Speed]:
    """Short synthetic runs of a few sizes, one at a time. The result is cached for each kind of machine."""
    nodes = executor.cluster.nodes()
    kinds = sorted({(node.model, node.accelerator_memory) for node in nodes})
    about = [
        platform.node(),
        executor.cluster.address,
        executor.device,
        kinds,
        plan.precision,
        __version__,
        version("jax"),
    ]
    cache, name = Folder(cache_folder() / "speeds"), f"{fingerprint(about)}.json"
    if known := unseal(cache.read(name)):
        return [Speed(**speed) for speed in known]
    executor.say("Measuring speed; this is done once")
    speeds = []
    for size in _TRIAL_SIZES[executor.device]:
        run = _trial(size).in_precision(plan.precision)
        for outcome in executor.run([Task(run, "a trial", size, need_of(run, _TRIAL_ALPHABET), 0)], _time):
            if outcome.error:
                raise InputError(f"A trial run failed: {outcome.error}")
            speeds.append(outcome.result)
    cache.write_sealed(name, list(map(vars, speeds)))
    return speeds


def _trial_source() -> Source:
    return Source(markov=MarkovSource(order=1, alphabet=_TRIAL_ALPHABET, symbols=100_000))


def _trial(size: int) -> Run:
    splits = split(load_corpus(_trial_source()))
    run = Run.plan(
        splits, Shape.of_size(size), tokens=max(10**6, 20 * size), scoring=Scoring(validation=4000, test=4000)
    )
    return replace(run, recipe=replace(run.recipe, steps=_TRIAL_STEPS * (8 if size < 10_000 else 1)))


def _time(runs: list[Run], placement: Placement) -> Iterator[tuple[Run, Speed]]:
    """A pack of such runs, twice: the first time shows what compiling costs."""
    from scaling.training.devices import Devices
    from scaling.training.loop import Job
    from scaling.training.packs import train_pack

    [run], corpus, clocks = runs, load_corpus(_trial_source()), [time.perf_counter()]
    devices, width = Devices(placement.claim.devices, placement.shards), placement.pack
    for _ in range(2):
        jobs = [Job(replace(run, seed=seed), corpus) for seed in range(width)]
        records = [trained.record for trained in train_pack(jobs, devices, width)]
        clocks.append(time.perf_counter())
    (first, second), record = np.diff(clocks).tolist(), records[0]
    training, scoring = (
        math.fsum(getattr(one, clock) for one in records) / width
        for clock in ("train_seconds", "evaluation_seconds")
    )
    scored = 2 * (run.test_symbols + run.validation_symbols)
    yield (
        run,
        Speed(
            flops=run.shape.flops_per_token(_TRIAL_ALPHABET),
            training=devices.count * training / record.tokens,
            scoring=devices.count * scoring / scored,
            compiling=max(0, first - second),
            other=max(0, second / width - training - scoring) + 0.05,  # and storing the run
            device=record.environment["device"],
        ),
    )
