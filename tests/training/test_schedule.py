from dataclasses import replace

import numpy as np
import pytest

from scaling.data import MarkovSource, Source, load_corpus, split
from scaling.models import TransformerConfig
from scaling.runner.single_run import train
from scaling.training import Run, Scoring, schedule
from scaling.training.stalls import StallTest


def after(corpus, losses, stalled=False):
    """A run that improves until step 1,000, and then validates at these losses, every 150 steps."""
    run = Run.plan(split(corpus), TransformerConfig.of_size(3000), unique_tokens=4000)
    progress = schedule.Progress()
    for step, bits in zip(range(850, 10**5, 150), (2.1, 2.0, *losses), strict=False):
        assert not progress.converged
        progress = schedule.after_check(run, replace(progress, step=step), bits, 64, lambda _: stalled)
    return progress


@pytest.mark.parametrize("losses", [(1.999, 1.998, 1.997), (2.002, 2.001, 2.004), (1.998, 2.02, 2.003)])
def test_a_run_that_has_levelled_off_cools_down_whichever_way_its_noise_falls(chain_corpus, losses):
    assert after(chain_corpus, losses).cooldown == (1450, 2900)


@pytest.mark.parametrize("losses", [(2.02, 2.05, 2.1), (2.0, 1.999, 2.05), (2.0, 2.0, 2.0, 1.97, 1.95, 2.0)])
def test_a_run_that_is_overfitting_stops_at_once(chain_corpus, losses):
    assert after(chain_corpus, losses).converged


@pytest.mark.parametrize("losses", [(2.0,), (2.0, 2.0, 2.0), (2.0, 2.0, 2.0, 1.99)])
def test_a_run_that_resumes_between_checks_keeps_its_next_one(chain_corpus, losses):
    run = Run.plan(split(chain_corpus), TransformerConfig.of_size(3000), unique_tokens=4000)
    progress = after(chain_corpus, losses)
    resumed = replace(progress, step=progress.step + 64)
    assert schedule.next_check(run, resumed) == schedule.next_check(run, progress)


def test_a_stalled_run_goes_on_but_not_for_ever(chain_corpus):
    assert not after(chain_corpus, [2.0] * 46, stalled=True).cooldown
    assert after(chain_corpus, [2.0] * 47, stalled=True).converged


def xor(saved, near, far):
    """Synthetic bits, each the XOR of two earlier ones, with 6% flipped."""
    rng = np.random.default_rng(0)
    bits = rng.integers(2, size=far).tolist()
    for flipped in (rng.random(40_000) < 0.06).tolist():
        bits.append(bits[-near] ^ bits[-far] ^ flipped)
    return load_corpus(saved("xor.txt", "".join(map(str, bits))))


def test_chance_is_a_stall_only_where_there_is_something_to_learn(saved):
    def is_stalled(corpus, bits):
        splits = split(corpus)
        return StallTest(splits.training_sample(16_000, 0), splits.validation_sample(4000), 2)(bits)

    assert is_stalled(xor(saved, 6, 7), 0.99)
    assert not is_stalled(xor(saved, 6, 7), 0.6)
    assert not is_stalled(load_corpus(Source(markov=MarkovSource(order=0, alphabet=2))), 1.001)


def test_a_model_that_cannot_see_far_enough_back_is_marked_stalled(saved):
    corpus, scoring = xor(saved, 6, 7), Scoring(validation=1000, test=1000)
    run = Run.plan(
        split(corpus), TransformerConfig.of_size(50, context=4), unique_tokens=16_000, scoring=scoring
    )
    record, _ = train(replace(run, recipe=replace(run.recipe, batch=8)), corpus)
    assert (record.ending, record.steps >= 8000) == ("stalled", True)
