"""The report of a store whose records are made up, so that its right findings are known."""

import csv
import json
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.special import expit

from scaling.evaluation.record import Record
from scaling.report import write_report
from scaling.report.overview import overview
from scaling.report.page import render
from scaling.results.wording import answer
from scaling.study import Store, make_plan, read_study

HOSTILE = '=SUM(1)<script>alert("$x^$")</script>../史'
STUDY = f"""
name = "<b>study</b>"
[corpora]
'{HOSTILE}' = {{ markov = {{ symbols = "100k" }} }}
_broken = {{ markov = {{ symbols = "100k", seed = 1 }}, data = 500 }}
[sweep]
params = [200, 800, "3k", "12k", "50k"]
data = [500, "1k", "2k", "4k", "8k", "16k", "32k", "64k"]
"""


def made_up(run, failed):
    """Accuracy levels off from 3k parameters and rises with data. Proofreading surges at 4k symbols."""
    rng, counts = np.random.default_rng(int(run.id, 16)), [1000] * 20
    accuracy = min(0.9, 0.6 + run.shape.params / 10_000) - 3 / run.unique_tokens**0.4
    values = {
        "accuracy": accuracy,
        "bits_per_symbol": 0.4 + 5000 / run.shape.params**1.7 + 6 / run.unique_tokens**0.4,
        "proofreading": 0.1 + 0.5 * expit(3 * np.log(run.unique_tokens / 4000)),
    }
    tallies = {
        metric: ((1000 * rng.normal(value, 0.003, 20)).tolist(), counts) for metric, value in values.items()
    }
    ending, validation = "diverged" if failed else "converged", [(10, values["bits_per_symbol"])]
    return Record(
        run=run,
        alphabet=4,
        ending=ending,
        steps=10,
        best_step=10,
        validation=validation,
        tallies={} if failed else tallies,
        seconds=1.0,
        train_seconds=1.0,
        environment={"device": "none"},
    )


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    (file := tmp_path_factory.mktemp("report") / "study.toml").write_text(STUDY, "utf-8")
    plan, corpora = make_plan(read_study(file))
    store = Store.at(file.parent / "out", plan.name)
    with store.begin(plan, corpora):
        for run, name in plan.runs().items():
            failed = name == "_broken" or (run.shape.params, run.unique_tokens, run.seed) == (800, 64_000, 0)
            store.commit(made_up(run, failed))
    write_report(store)
    return store


@pytest.fixture(scope="module")
def results(store):
    return json.loads((store.root.path / "results.json").read_text())


def test_the_planted_findings_are_reported(results):
    convergence, emergence, law = (
        results["corpora"][HOSTILE][key] for key in ("convergence", "emergence", "law")
    )
    assert (convergence["verdict"], convergence["limits"]) == ("data_limited", ["data-limited"])
    assert 800 < convergence["low"] < 2900 < convergence["high"] < 3100
    assert (emergence["verdict"], emergence["metric"], emergence["axis"]) == (
        "found",
        "proofreading",
        "unique_tokens",
    )
    assert emergence["low"] < 4000 < emergence["high"]
    assert law["parameters"]["beta"]["estimate"] == pytest.approx(0.4, abs=0.05)
    assert (results["format"], results["transfers"]) == (1, [])


def test_the_page_leads_with_the_size_needed_and_the_hard_task(store, results):
    page = (store.root.path / "report.html").read_text("utf-8")
    assert re.findall(r"<code>figures/([\w-]+)", page)[:2] == ["size-needed", "proofreading"]
    header, [planted, broken] = overview(results)
    assert planted[header.index("proofreading threshold")] == answer(
        results["corpora"][HOSTILE]["thresholds"]["proofreading"]
    )
    assert broken[-1] == "no finished run"


def test_a_bound_at_a_size_that_was_tried_is_not_rounded_past_it():
    assert answer({"estimate": None, "low": None, "high": 125.0}) == "125 or less"
    assert answer({"estimate": None, "low": 2592.9, "high": None}) == "2.6k or more"


def test_stalls_lost_contests_folds_and_copies_are_told(results):
    stalled = {"id": "0", "corpus": HOSTILE, "params": 800, "data": 500, "seed": 1, "reason": "It lags."}
    beaten = {"predictor": "ctw", "bits_per_symbol": 1.0, "margin": 0.25}
    corpus = results["corpora"][HOSTILE] | {"beaten_by": beaten, "folds": 5, "copies": "90 symbols copy"}
    page = render(results | {"stalled": [stalled], "corpora": results["corpora"] | {HOSTILE: corpus}}, [])
    top, rest = page.split("<nav>")
    assert "a classical predictor wins; 1 run stalled" in top
    for words in ("It lags.", "by 0.250 bits", "pooled over 5 folds", "first fold: 90 symbols copy"):
        assert words in rest


def test_each_corpus_is_screened_and_has_its_complexity(store, results):
    complexity = results["corpora"][HOSTILE]["complexity"]
    assert complexity["minimum"]["params"] == pytest.approx(
        800, rel=0.03
    )  # past it, the made-up loss falls too little
    assert complexity["prequential"]["structure"]["low"] > 0
    assert results["corpora"]["_broken"]["complexity"] is None
    assert {screen["verdict"] for screen in results["screens"].values()} == {"structured"}
    assert results["screens"][HOSTILE]["reason"] in (store.root.path / "report.html").read_text("utf-8")


def test_failed_runs_are_shown_and_kept_out_of_the_fits(store, results):
    assert results["runs"]["failed"] == len(results["failures"]) == 24
    assert [point["seeds"] for point in results["corpora"][HOSTILE]["curves"]["params"]] == [3, 2, 3, 3, 3]
    assert results["corpora"]["_broken"]["convergence"]["verdict"] == "undetermined"
    assert results["failures"][0]["id"] in (store.root.path / "report.html").read_text("utf-8")


def test_the_page_is_self_contained_and_names_stay_text(store):
    tags, links, text = set(), [], []
    parser = HTMLParser()
    parser.handle_data = text.append
    parser.handle_starttag = lambda tag, pairs: (
        tags.add(tag),
        links.extend(v for k, v in pairs if k in ("src", "href")),
    )
    parser.feed((store.root.path / "report.html").read_text("utf-8"))
    assert "img" in tags
    assert "script" not in tags
    assert all(link.startswith(("data:", "#")) for link in links)
    assert {f"{HOSTILE} (synthetic)", "<b>study</b>"} <= set(text)


def test_names_stay_text_in_figures_and_cells(store):
    figures = store.root.path / "figures"
    assert {file.suffix for file in figures.iterdir()} == {".png", ".svg", ".pdf"}
    [detail] = figures.glob("1-*.svg")
    assert f"{HOSTILE} (synthetic)" in ElementTree.parse(detail).getroot().itertext()
    assert "_broken (synthetic)" in ElementTree.parse(figures / "corpora.svg").getroot().itertext()
    with (store.root.path / "runs.csv").open(encoding="utf-8") as table:
        assert {row["corpus"] for row in csv.DictReader(table)} == {f"'{HOSTILE}", "_broken"}


@pytest.mark.slow
def test_a_current_report_is_kept_and_a_missing_file_written_again(store):
    page = store.root.path / "report.html"
    written = page.stat().st_mtime_ns
    write_report(store, again=False)
    assert page.stat().st_mtime_ns == written
    page.unlink()
    write_report(store, again=False)
    assert page.exists()
