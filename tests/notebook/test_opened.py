import json
import shutil
from collections import defaultdict

import pandas as pd
import pytest

from scaling import InputError, open_study
from scaling.report.headlines import headlines
from scaling.results.schema import scores
from scaling.results.wording import ends


@pytest.fixture(scope="module")
def study(tiny):
    return open_study(tiny)


def test_the_tables_agree_with_the_files(study, tiny):
    written = pd.read_csv(tiny / "runs.csv", dtype={"id": str})
    assert list(study.runs) == list(written)
    pd.testing.assert_frame_equal(study.runs.iloc[:, :14], written.iloc[:, :14])
    results = json.loads((tiny / "results.json").read_text())
    assert dict(study) == results

    latin, [pair, *_] = results["corpora"]["Latin"], results["transfers"]
    assert study.corpora.loc["Latin", "bits_high"] == latin["best"]["bits_per_symbol"]["high"]
    assert study.findings.reason["Latin"]["emergence"] == latin["emergence"]["reason"]
    assert study.transfers.beyond_twin_low["modern English"]["Latin"] == pair["twin"]["beyond"]["low"]
    assert study.laws.estimate["Latin"]["alpha"] == latin["law"]["parameters"]["alpha"]["estimate"]
    means = study.runs.query("corpus == 'Latin' and role == 'sweep' and curves != 'none'").groupby(
        ["total_params", "unique_tokens"]
    )
    for point in study.curves.query("corpus == 'Latin' and metric == 'accuracy'").itertuples():
        assert point.estimate == pytest.approx(means.accuracy.mean()[point.total_params, point.data])


def test_the_sizes_and_thresholds_are_tables_too(study):
    latin = study["corpora"]["Latin"]
    findings = study.findings.loc["Latin"]
    assert findings.high["proofreading_2"] == round(latin["thresholds"]["proofreading_2"]["high"])
    assert findings.reason["reply_by_params"] == latin["thresholds_by_params"]["reply"]["reason"]
    assert findings.estimate["context_needed"] == latin["context_needed"]["estimate"]
    assert study.size_growth.total_high["Latin"] == latin["size_growth"]["total_params"]["high"]
    assert study.products.log_ratio["Latin"].tolist() == [
        task["log_ratio"]["estimate"] for task in latin["emergence"]["product"]["tasks"]
    ]
    assert study.context_curves.query("corpus == 'Latin'").context.tolist() == [1, 2, 4, 8, 16, 32, 63]
    assert study.comparisons.p.tolist() == [
        test["p"] for pair in study["comparisons"] for test in pair["differences"].values()
    ]
    sizes = study.size_by_tolerance
    assert sizes.estimate.isna().tolist() == (sizes.censored != "").tolist()
    assert sizes.high.isna().tolist() == (sizes.censored == "above").tolist()


def test_a_model_or_a_size_has_one_interval_wherever_it_is_shown(study):
    for corpus in study["corpora"].values():
        intervals = defaultdict(set)
        for point in [
            corpus["best"],
            *corpus["grid"],
            *corpus["curves"]["params"],
            *corpus["curves"]["data"],
        ]:
            for metric, score in scores(point).items():
                intervals[point["params"], point["data"], metric].add(ends(score))
        for point, at in zip(corpus["curves"]["data"], corpus["data_needed"]["curve"], strict=True):
            intervals[point["params"], point["data"], "accuracy"].add(ends(at))
        for size in corpus["size_by_data"] + corpus["size_by_tolerance"]:
            intervals[size["data"], size["metric"], size["tolerance"]].add(ends(size))
        assert {key: found for key, found in intervals.items() if len(found) > 1} == {}


def test_corpora_are_compared_at_the_sizes_that_they_share(study):
    shared = [(sizes["data"], sizes["corpora"]) for sizes in study["shared_sizes"]]
    assert shared == [(4000, ["modern English", "Latin", "finch"]), (8000, ["modern English", "Latin"])]
    assert {point["data"] for point in study["equal_data"].values()} == {4000}
    assert study["corpora"]["Latin"]["convergence"]["with_less_data"]["data"] == 2000
    # The Vulgate has about 35,800 verses in 4.04 MB. Speeches are not a translation.
    assert study["corpora"]["Latin"]["symbols_per_line"] == pytest.approx(113, rel=0.1)
    assert study["corpora"]["modern English"]["symbols_per_line"] is None


def test_a_model_is_found_by_its_corpus_and_sizes(study):
    best = study["corpora"]["Latin"]["best"]
    assert study.model("Latin").run[["params", "unique_tokens", "seed"]].tolist() == [best["params"], 8000, 0]
    for params in ("12k", "11.9k", 11_904):
        run = study.model("Latin", params, "2k", seed=1).run
        assert (run.params, run.unique_tokens, run.seed) == (11_904, 2000, 1)
    assert study.model(id=run.id).run.equals(run)


def test_red_and_blue_are_the_models_that_the_report_scored(study):
    curves = study["transfers"][0]["curves"]
    for role in ("red", "blue", "enciphered"):
        for point in curves[role]:
            models = [
                study.model("modern English", data=point["data"], seed=seed, alien="Latin", role=role)
                for seed in range(3)
            ]
            assert sum(model.run.accuracy for model in models) / 3 == pytest.approx(
                point["accuracy"]["estimate"]
            )
    assert study.model("modern English", role="blue").run.equals(
        study.model("modern English", alien="Latin", role="blue").run
    )


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        ({}, "Name the corpus: modern English, Latin, finch"),
        ({"corpus": "latin"}, "Did you mean 'Latin'"),
        ({"corpus": "Latin", "params": "1M"}, "params = 1M. It has 200, 800, 3.01k, 11.9k"),
        ({"corpus": "Latin", "params": 200, "data": 500}, "data = 500. It has 2k, 8k"),
        ({"corpus": "Latin", "seed": 3}, "seed = 3. It has 0, 1, 2"),
        ({"corpus": "Latin", "alien": "finch"}, "alien = finch. It has none"),
        ({"corpus": "modern English", "role": "red"}, "Name the alien: Latin, noise"),
        ({"corpus": "Latin", "id": "0" * 20}, "Leave out the rest"),
        ({"id": "0" * 20}, "no finished run"),
    ],
)
def test_a_model_that_is_not_there_is_refused_with_those_that_are(study, wanted, message):
    with pytest.raises(InputError, match=message):
        study.model(**wanted)


def test_an_unfinished_study_opens_as_it_stands_and_is_not_written_to(study, tiny, tmp_path):
    folder = shutil.copytree(tiny, tmp_path / "copy")
    shutil.rmtree(folder / "store/measures")
    for run_id in set(study.runs.query("corpus != 'finch'").id):
        (folder / f"store/runs/{run_id}.json").unlink()
    before = {file: file.stat().st_mtime_ns for file in folder.rglob("*")}

    partial = open_study(folder)
    assert set(partial.runs.corpus) == {"finch"}
    assert partial.corpora.accuracy.isna().tolist() == [True, True, False]
    # The scores with less history were among the measures, and opening a study scores no model.
    now, whole = (one.findings.loc["finch"].drop("context_needed") for one in (partial, study))
    assert now.equals(whole)
    assert partial.transfers.gap.isna().all()
    assert "runs are not finished" in partial._repr_html_()
    answers = [headline.answer for headline in headlines(dict(partial))]
    assert answers[1:] == [
        "Proofreading is half solved for 1 of 3 corpora.",
        "These runs cannot tell.",
    ]
    assert partial.model().run.corpus == "finch"
    assert before == {file: file.stat().st_mtime_ns for file in folder.rglob("*")}
