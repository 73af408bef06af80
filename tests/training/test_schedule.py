from dataclasses import replace

import pytest

from scaling.data import split
from scaling.models import TransformerConfig
from scaling.training import Run, schedule


def cooling_steps(corpus, last_losses):
    """Of a run that improves until step 1,000, and whose patience ends with the last of these losses."""
    run = Run.plan(split(corpus), TransformerConfig.of_size(3000), unique_tokens=4000)
    progress = schedule.Progress()
    for step, bits in zip((800, 1000, 1200, 1400, 1600), (2.1, 2.0, *last_losses), strict=True):
        assert not progress.cooldown
        progress = schedule.after_check(run, replace(progress, step=step), bits, alphabet=64)
    first, last = progress.cooldown
    return last - first


@pytest.mark.parametrize("losses", [(1.999, 1.998, 1.997), (2.002, 2.001, 2.004), (1.998, 2.02, 2.003)])
def test_a_run_that_has_stalled_cools_down_whichever_way_its_noise_falls(chain_corpus, losses):
    assert cooling_steps(chain_corpus, losses) == 400


@pytest.mark.parametrize("losses", [(2.02, 2.05, 2.1), (2.0, 1.999, 2.05)])
def test_a_run_that_is_overfitting_stops_at_once(chain_corpus, losses):
    assert cooling_steps(chain_corpus, losses) == 0
