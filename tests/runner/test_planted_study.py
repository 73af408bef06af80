"""The whole instrument, with real training, on synthetic sources."""

import json

import pytest

from scaling import fit, threshold

STUDY = """
seeds = 2
refine = { runs = 4 }
[corpora]
simple = { markov = { order = 1, alphabet = 6, symbols = "200k" }, data = "32k" }
[corpora.tasks]
steps = { symbols = "200k" }
data = [250, 500, "1k", "2k", "4k", "8k", "16k"]
[sweep]
params = [50, 200, 800, "3k", "12k", "25k"]
cross = "12k"
[scoring]
validation = "4k"
test = "16k"
"""


@pytest.fixture(scope="module")
def study(on_shared_ray, tmp_path_factory):
    (file := tmp_path_factory.mktemp("planted") / "planted.toml").write_text(STUDY)
    done = on_shared_ray("run", file, "--out", file.parent / "out", "--json")
    return file, json.loads(done.stdout)["corpora"]


def test_the_more_complex_source_needs_the_larger_model(study):
    simple, tasks = (study[1][name]["convergence"] for name in ("simple", "tasks"))
    assert simple["within_tolerance"]["estimate"] < tasks["within_tolerance"]["low"]


def test_tasks_emerge_soon_after_their_table_has_been_seen(study):
    tasks = study[1]["tasks"]
    assert tasks["composite_emergence"]["verdict"] == "found"
    assert (
        tasks["about"]["half_seen"]
        < tasks["composite_emergence"]["estimate"]
        < 8 * tasks["about"]["half_seen"]
    )
    assert [task["steps"] for task in tasks["composite_emergence"]["product"]["tasks"]] == [2, 4, 8]


def test_the_extra_budget_is_spent_once(study, on_shared_ray):
    file, corpora = study
    assert 0 < sum(added["runs"] for corpus in corpora.values() for added in corpus["refined"]) <= 4
    again = on_shared_ray("run", file, "--out", file.parent / "out", "--json")
    assert "Training" not in again.stderr
    assert json.loads(again.stdout)["corpora"] == corpora


def test_the_table_commands_read_runs_csv_as_the_study_does(study):
    table, tasks = study[0].parent / "out" / "runs.csv", study[1]["tasks"]
    options = {"where": {"corpus": "tasks"}, "say": lambda _: None}
    [found] = threshold(table, "unique_tokens", "accuracy_4", **options)
    assert found.emergence.estimate == pytest.approx(tasks["composite_emergence"]["estimate"], rel=0.2)
    assert found.product is not None
    assert fit(table, "chinchilla", **options).columns == {
        "params": "params",
        "tokens": "unique_tokens",
        "loss": "bits_per_symbol",
    }
