"""How fast a worker is, from short trial runs."""

import logging
import math
import platform
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.metadata import version

import numpy as np

from scaling import __version__
from scaling.cluster.executor import Executor
from scaling.cluster.placement import Placement
from scaling.cluster.queue import ClusterTask
from scaling.data import MarkovSource, Source, load_corpus, split
from scaling.errors import InputError
from scaling.models import TransformerConfig
from scaling.runner.training import requirements_for
from scaling.storage.folder import Folder, fingerprint, unseal
from scaling.storage.paths import cache_folder
from scaling.training import Run, Scoring
from scaling.training.layout import PopulationLayout, layouts
from scaling.training.recipe import REVISION
from scaling.training.run import Precision

logger = logging.getLogger(__name__)

_TRIAL_SIZES = {
    "cpu": (800, 200_000),
    "gpu": (12_000, 1_000_000, 30_000_000),
    "tpu": (12_000, 1_000_000, 30_000_000),
}
_TRIAL_ALPHABET = 64
_TRIAL_STEPS = 48
_TRIAL_PACK = 64


@dataclass(frozen=True)
class Speed:
    """Of one device, for models of one size. Times are in seconds."""

    flops: float  # for a symbol
    training: float  # for a symbol
    scoring: float  # for a symbol
    compiling: float
    other: float  # for a run
    device: str


def measure_speeds(executor: Executor, precision: Precision) -> list[Speed]:
    """Short synthetic runs of a few sizes, one at a time. The result is cached for each kind of machine."""
    nodes = executor.cluster.nodes()
    kinds = sorted({(node.model, node.accelerator_memory) for node in nodes})
    about = [
        platform.node(),
        executor.cluster.address,
        executor.device,
        kinds,
        precision,
        executor.packs,
        REVISION,
        __version__,
        version("jax"),
    ]
    cache, name = Folder(cache_folder() / "speeds"), f"{fingerprint(about)}.json"
    if known := unseal(cache.read(name)):
        return [Speed(**speed) for speed in known]
    logger.info("Measuring speed; this is done once")
    speeds = []
    for size in _TRIAL_SIZES[executor.device]:
        run = _trial(size).in_precision(precision)
        trials = [replace(run, seed=seed) for seed in range(_TRIAL_PACK if executor.packs else 1)]
        layout = layouts(dict.fromkeys(trials, _TRIAL_ALPHABET), packed=executor.packs)[run]
        task = ClusterTask((run, layout), "a trial", size, requirements_for(run, layout), 0)
        for outcome in executor.run([task], _time):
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
        splits,
        TransformerConfig.of_size(size),
        tokens=max(10**6, 20 * size),
        scoring=Scoring(validation=4000, test=4000),
    )
    return replace(run, recipe=replace(run.recipe, steps=_TRIAL_STEPS * (8 if size < 10_000 else 1)))


def _time(
    keys: list[tuple[Run, PopulationLayout]], placement: Placement
) -> Iterator[tuple[tuple[Run, PopulationLayout], Speed]]:
    """A pack of such runs, twice: the first time shows what compiling costs."""
    from scaling.evaluation.record import evaluate_trained
    from scaling.training.loop import train_population
    from scaling.training.population.devices import Devices
    from scaling.training.trials import TrainJob

    [(run, layout)], corpus, clocks = keys, load_corpus(_trial_source()), [time.perf_counter()]
    devices, width = Devices(placement.request.devices, placement.shards), placement.pack
    for _ in range(2):
        jobs = [TrainJob(replace(run, seed=seed), corpus) for seed in range(width)]
        records = [
            trained.record for _, trained in train_population(jobs, evaluate_trained, devices, width, layout)
        ]
        clocks.append(time.perf_counter())
    (first, second), record = np.diff(clocks).tolist(), records[0]
    training, scoring = (
        math.fsum(getattr(one, clock) for one in records) / width
        for clock in ("train_seconds", "evaluation_seconds")
    )
    scored = 2 * (run.test_symbols + run.validation_symbols)
    speed = Speed(
        flops=run.shape.flops_per_token(_TRIAL_ALPHABET),
        training=devices.count * training / record.tokens,
        scoring=devices.count * scoring / scored,
        compiling=max(0, first - second),
        other=max(0, second / width - training - scoring) + 0.05,  # and storing the run
        device=record.environment["device"],
    )
    yield (run, layout), speed
