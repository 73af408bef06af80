"""What leads the report of each kind of sweep. The records are made up: the best size goes as FLOPs^0.5."""

from itertools import islice

import numpy as np
import pytest
from matplotlib.figure import Figure

from scaling import figures
from scaling.evaluation.record import Record
from scaling.report.headlines import headlines
from scaling.report.overview import overview
from scaling.report.page import render
from scaling.report.pictures import sheets
from scaling.results.summary import results
from scaling.study import Store, make_plan, read_study

STUDY = """
name = "budget"
seeds = 2
[corpora]
chain = { markov = { symbols = "100k" } }
[sweep]
"""
SIZES = 'params = [800, "3k", "12k", "50k"]\n'


def made_up(run):
    tokens, rng = run.nominal_tokens, np.random.default_rng(int(run.id, 16))
    bits = 0.5 + 20 / run.shape.params**0.5 + 60 / tokens**0.5
    values = {"bits_per_symbol": bits, "accuracy": 1 - bits / 4}
    return Record(
        run=run,
        alphabet=4,
        ending="converged",
        steps=run.recipe.steps,
        best_step=10,
        validation=[(10, bits)],
        tallies={
            name: ((1000 * rng.normal(y, 0.002, 20)).tolist(), [1000] * 20) for name, y in values.items()
        },
        seconds=1.0,
        train_seconds=1.0,
        environment={"device": "none"},
    )


@pytest.fixture
def report_of(saved):
    """The results of a sweep, the stems of its first two pictures, and its page."""

    def report(sweep):
        plan, corpora = make_plan(read_study(file := saved("study.toml", STUDY + sweep)))
        store = Store.at(file.parent / "out", plan.name)
        with store.begin(plan, corpora):
            found = results(store, plan, {run: made_up(run) for run in plan.runs()})
        return found, [stem for _, _, stem, _ in islice(sheets(found), 2)], render(found, [])

    return report


def test_a_sweep_of_flops_leads_with_its_parabolas_and_exponent(report_of):
    found, stems, page = report_of(SIZES + 'flops = ["600M", "2B", "6B"]')
    assert stems == ["isoflop", "best-size"]
    header, [row] = overview(found)
    assert header[1] == "IsoFLOP exponent"
    assert float(power := row[1].split()[0]) == pytest.approx(0.5, abs=0.1)
    assert f"The best model size goes as FLOPs to the power {power}." in page
    lines = figures.plot_isoflop(found, "chain", ax=Figure().subplots()).lines
    parabolas = [line.get_xydata() for line in lines if line.get_gid() == "parabola"]
    [lowest] = [line.get_xydata() for line in lines if line.get_gid() == "lowest"]
    assert len(parabolas) == 3
    np.testing.assert_allclose([points[points[:, 1].argmin()] for points in parabolas], lowest, rtol=0.1)


def test_a_sweep_of_tokens_leads_with_the_best_size_by_its_law(report_of):
    found, stems, _ = report_of(SIZES + 'tokens = ["4k", "16k", "64k"]')
    assert stems == ["isoflop", "best-size"]
    assert overview(found)[0][1] == "best size"
    assert next(headlines(found)).answer == "The fitted law gives a best size for this corpus."


def test_a_single_size_gives_its_score_and_claims_nothing(report_of):
    found, stems, page = report_of('params = "3k"\ndata = "4k"')
    assert not {"size-needed", "proofreading"} & set(stems)
    assert overview(found)[0][:3] == ["corpus", "data", "accuracy"]
    assert [headline.answer for headline in headlines(found)] == [
        "These runs cannot tell.",
        "These runs have no proofreading scores.",
    ]
    assert "no corpus has those" in page
