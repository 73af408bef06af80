"""Published results. SCALING_TABLES names the folder of their tables; docs/benchmarks.md lists them."""

import os
from pathlib import Path

import pytest

import scaling

TABLES = Path(os.environ.get("SCALING_TABLES", ""))
pytestmark = pytest.mark.skipif(
    not (TABLES / "chinchilla.csv").exists(), reason="SCALING_TABLES does not name the published tables"
)


def test_chinchilla():
    law = scaling.fit(TABLES / "chinchilla.csv", "chinchilla")
    alpha, beta = law.parameters["alpha"], law.parameters["beta"]
    assert law.objective <= 0.00101827404
    assert (alpha.estimate, beta.estimate) == pytest.approx((0.3473, 0.3672), abs=1e-4)
    # Epoch AI's standard errors are 0.0154 and 0.0206.
    assert (alpha.high - alpha.low, beta.high - beta.low) == pytest.approx((0.060, 0.081), rel=0.2)


def test_five_small_runs_predict_two_large_ones():
    where = {"dataset": "rpj", "fit_run": 1}
    law = scaling.fit(TABLES / "overtraining.csv", "chinchilla-shared", objective="squares", where=where)
    assert law.predict(params=1439795200, tokens=640 * 1439795200).estimate == pytest.approx(
        2.519827, abs=1e-5
    )
    assert law.predict(params=6889410560, tokens=20 * 6889410560).estimate == pytest.approx(
        2.442745, abs=1e-5
    )


def test_the_data_constrained_law_reaches_the_global_minimum():
    fixed = {"A": 520.825, "B": 1487.716, "E": 1.869144, "alpha": 0.3526596, "beta": 0.3526596}
    law = scaling.fit(TABLES / "datablations.csv", "data-constrained", fixed=fixed)
    assert law.objective == pytest.approx(0.0158047, abs=1e-7)
    assert "R_D" in law.law.unidentified


def test_llama_3():
    law = scaling.fit(TABLES / "isoflop_llama3.csv", "isoflop")
    assert law.parameters["token_exponent"].estimate == pytest.approx(0.536779, abs=1e-6)
    assert law.best_sizes(3.8e25).values["tokens"].estimate == pytest.approx(16.10e12, rel=1e-3)


def test_seven_accuracy_curves():
    found = scaling.threshold(TABLES / "accuracy_curves.csv", by=["family", "task"])
    assert [
        (each.emergence.details["shape"], each.emergence.verdict, each.convergence.verdict) for each in found
    ] == [
        ("surges", "beyond_range", "beyond_range"),
        ("surges", "found", "beyond_range"),
        ("smooth", "none", "beyond_range"),
        ("flat", "none", "undetermined"),
        ("flat", "none", "undetermined"),
        ("smooth", "none", "found"),
        ("non-monotone", "undetermined", "undetermined"),
    ]
