import numpy as np
import pytest
from simulated_records import MadeUpStudy, shape

from scaling.laws import Curve
from scaling.results.points import gather


def ladders(study):
    return gather(study.plan, study.records)


def test_a_point_has_one_interval_on_every_ladder():
    rng, study = np.random.default_rng(0), MadeUpStudy()
    for params, data, seed in np.ndindex(4, 3, 3):
        scores = {"accuracy": rng.normal(0.5 + 0.01 * rng.standard_normal(), 0.02, 20)}
        study.add(shape(200 * 4**params), 1000 * 4**data, seed, scores, 2 - 0.01 * params)
    found = ladders(study)
    assert found.by_params[-1] is found.by_data[-1]
    along_params, along_data = (
        found.curve(ladder, along, "accuracy").intervals()[-1]
        for ladder, along in ((found.by_params, "params"), (found.by_data, "level"))
    )
    assert along_params == along_data


def test_folds_are_pooled_by_their_counts():
    study = MadeUpStudy()
    for seed, means in enumerate([[0.2], [0.4, 0.6], [0.5, 0.7, 0.9]]):
        study.add(shape(200), 1000, seed, {"accuracy": np.array(means)}, 1, fold=f"fold {seed}")
    found = ladders(study)
    assert found.curve(found.points, "params", "accuracy").y == pytest.approx([3.3 / 6])


@pytest.mark.parametrize("between_runs", [0, 0.03])
def test_intervals_of_folds_cover_passages_and_runs(between_runs):
    rng, covered = np.random.default_rng(0), []
    for _ in range(500):
        study, passages = MadeUpStudy(), rng.normal(0.5, 0.05, (5, 6))
        for size, fold in np.ndindex(3, 5):
            scores = {"accuracy": passages[fold] + rng.normal(0, between_runs) + rng.normal(0, 0.01, 6)}
            study.add(shape(200 * 4**size), 1000, fold, scores, 1, fold=str(fold))
        found = ladders(study)
        covered += [
            low < 0.5 < high for _, low, high in found.curve(found.points, "params", "accuracy").intervals()
        ]
    assert 0.92 <= np.mean(covered) <= 0.99


def test_what_a_seed_shifts_does_not_average_out_along_the_curve():
    rng, covered = np.random.default_rng(0), []
    x, seeds = np.repeat(2.0 ** np.arange(10), 3), np.tile(np.arange(3), 10)
    for _ in range(200):
        y, order = rng.normal(0, 0.03, 3)[seeds] + rng.normal(0, 0.01, 30), rng.permutation(30)
        means = Curve.from_runs(x[order], y[order], seeds=seeds[order]).replicates.mean(1)
        covered.append(np.quantile(means, 0.025) < 0 < np.quantile(means, 0.975))
    assert 0.91 <= np.mean(covered) <= 0.99
