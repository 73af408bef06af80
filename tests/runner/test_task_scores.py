"""A real study on synthetic corpora, whose checkpoints are given tasks and then act as agents."""

import csv
import json

import pytest

from scaling import open_study
from scaling.measures.achievement.universal import Horizon, measure, play
from scaling.runner.actors import network_actor

STUDY = """
seeds = 2
tasks = ["passages", "few.toml"]
[corpora]
lives = { interactions = { symbols = "100k" } }
[sweep]
params = [50, "3k"]
data = [500, "4k", "32k"]
[scoring]
validation = "2k"
test = "4k"
"""


@pytest.fixture(scope="module")
def out(tmp_path_factory, on_shared_ray):
    folder = tmp_path_factory.mktemp("achieving")
    (folder / "study.toml").write_text(STUDY)
    (folder / "few.toml").write_text('[fields.few]\nkind = "mazes"\ncount = 5\nsteps = 3')
    assert (
        "Giving tasks to 12 models"
        in on_shared_ray("run", folder / "study.toml", "--out", folder / "out").stderr
    )
    assert "Giving" not in on_shared_ray("run", folder / "study.toml", "--out", folder / "out").stderr
    return folder / "out"


def test_task_intelligence_is_plotted_against_size_with_its_findings(out):
    fields = json.loads((out / "results.json").read_text())["corpora"]["lives"]["tasks"]
    assert list(fields) == ["passages", "few", "omega"]
    found = fields["passages"]
    small, large = (point["task_intelligence"]["estimate"] for point in found["curves"]["params"])
    assert found["random"] < small < large
    assert found["agreement"] > 0.5
    assert (found["convergence"]["metric"], found["emergence"]["verdict"]) == (
        "task_intelligence",
        "undetermined",
    )
    assert "Task intelligence" in (out / "figures/tasks-1-passages.svg").read_text()


def test_a_checkpoint_scores_alone_as_in_the_study_and_acts_as_an_agent(out, scaling):
    with (out / "runs.csv").open() as table:
        first, *_, row = csv.DictReader(table)
    name = f"{out}:{row['id']}"
    found = json.loads(
        scaling("tasks", name, "--field", out.parent / "few.toml", "--seeds", 1, "--json").stdout
    )
    assert found["actors"][name]["fields"]["few"]["estimate"] == pytest.approx(float(row["tasks:few"]))
    found = json.loads(scaling("agents", name, "--episode", 30, "--programs", 40, "--json").stdout)[name]

    def measured_here(run_id):
        model = open_study(out).model(id=run_id)
        actor = network_actor(model.network, model.corpus)
        scores = measure(
            ["it"], lambda episodes: {"it": list(play(actor, episodes["it"], Horizon(30)))}, 5, 40
        )
        return scores["it"]["estimate"]

    assert found["failures"] == 0
    assert found["estimate"] == pytest.approx(measured_here(row["id"]))
    assert found["estimate"] != pytest.approx(measured_here(first["id"]))  # so it is this model that acted
