"""The accelerator's path, on a CPU: packs, bfloat16, fixed-length loops and running out of memory."""

from dataclasses import replace

import jax
import numpy as np
import pytest

from scaling import InputError
from scaling.data import MarkovSource, Source, load_corpus, split
from scaling.models import Shape, arithmetic
from scaling.training import Run, Scoring, lanes
from scaling.training.devices import Devices
from scaling.training.inheritance import AS_WRITTEN
from scaling.training.loop import Job
from scaling.training.packs import train, train_pack
from scaling.training.run import Start

SHAPE, QUICK = Shape.of_size(800), Scoring(validation=2000, test=4000)


def bits(record):
    return record.row()["bits_per_symbol"]


def distance(first, second):
    return max(jax.tree.leaves(jax.tree.map(lambda a, b: np.abs(a - b).max(), first.weights, second.weights)))


def brief(corpus, seed=0, steps=10, **recipe):
    run = Run.plan(split(corpus), SHAPE, tokens=102_400, seed=seed, scoring=QUICK)
    return replace(run, recipe=replace(run.recipe, steps=steps, **recipe))


def test_a_pack_takes_the_steps_that_each_run_takes_alone(chain_corpus):
    other = load_corpus(Source(markov=MarkovSource(order=1, alphabet=9, symbols=20_000)))
    jobs = [
        Job(brief(chain_corpus, seed, 4 + 3 * seed, matrix_rate=0.01 * (1 + seed)), chain_corpus)
        for seed in range(4)
    ]
    jobs += [Job(brief(other), other), Job(brief(chain_corpus, output_rate=1e4), chain_corpus)]
    packed = {trained.record.run: trained for trained in train_pack(jobs, Devices(), width=4)}
    assert [packed[job.run].record.failed for job in jobs] == [False] * 5 + [True]
    for job in jobs[:5]:
        record, network = train(job.run, job.corpus)
        assert packed[job.run].record.steps == record.steps
        assert distance(packed[job.run].network, network) < 1e-3


def test_packed_runs_converge_to_within_the_tolerance_of_the_same_runs_alone(chain_corpus):
    runs = [
        Run.plan(split(chain_corpus), SHAPE, unique_tokens=size, scoring=QUICK)
        for size in (500, 2000, 8000, 32_000)
    ]
    runs.append(replace(runs[1], start=Start(None, AS_WRITTEN)))
    for record, *_ in train_pack([Job(run, chain_corpus) for run in runs], Devices(), width=4):
        alone, _ = train(record.run, chain_corpus)
        assert (record.packed, alone.packed) == (True, False)
        assert bits(record) == pytest.approx(bits(alone), rel=0.03)


@pytest.fixture
def as_accelerator(monkeypatch):
    """Call it, and the model and the step are built as for a GPU."""
    built = arithmetic.Arithmetic.__init__
    return lambda: monkeypatch.setattr(
        arithmetic.Arithmetic,
        "__init__",
        lambda self, *rest, **named: built(self, *rest, **named | {"accelerated": True}),
    )


def test_an_accelerators_step_is_the_same_step(chain_corpus, as_accelerator):
    run = brief(chain_corpus, steps=19)  # more than one call, and not a whole number of them
    _, plain = train(run, chain_corpus)
    as_accelerator()
    assert 0 < distance(train(run, chain_corpus)[1], plain) < 1e-3


def test_bfloat16_learns_as_float32_does_and_keeps_its_state_in_float32(chain_corpus, as_accelerator):
    run = Run.plan(split(chain_corpus), SHAPE, tokens=200_000, scoring=QUICK)
    exact, _ = train(run, chain_corpus)
    as_accelerator()
    record, network = train(run.in_precision("bfloat16"), chain_corpus)
    assert record.run.id != run.id
    assert {leaf.dtype for leaf in jax.tree.leaves(network.weights)} == {np.dtype("float32")}
    assert 0 < abs(bits(record) / bits(exact) - 1) < 0.01


@pytest.mark.parametrize("room", [2, 0])
def test_out_of_memory_shrinks_the_pack_and_then_accumulates_gradients(chain_corpus, monkeypatch, room):
    jobs, tried, advance = (
        [Job(brief(chain_corpus, seed), chain_corpus) for seed in range(3)],
        [],
        lanes.Lanes.advance,
    )
    alone = {job.run: train(job.run, chain_corpus)[1] for job in jobs}

    def cramped(self, *arguments):
        tried.append((self.fit.width, self.fit.windows))
        if self.fit.width * self.fit.windows > room:
            raise (jax.errors.JaxRuntimeError if self.fit.width > 1 else ValueError)(
                "RESOURCE_EXHAUSTED: Out of memory"
            )
        return advance(self, *arguments)

    monkeypatch.setattr(lanes.Lanes, "advance", cramped)
    if not room:
        with pytest.raises(InputError, match="do not fit"):
            list(train_pack(jobs, Devices(), width=4))
        return
    distances = [
        distance(network, alone[record.run]) for record, network, _ in train_pack(jobs, Devices(), width=4)
    ]
    assert list(dict.fromkeys(tried)) == [(4, 8), (2, 8), (1, 8), (1, 4), (1, 2)]
    assert len(distances) == 3
    assert max(distances) < 1e-3
