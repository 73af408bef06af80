"""What travels with a job. tests/multi_node submits real ones."""

import re
import shutil
from importlib.metadata import distribution
from types import SimpleNamespace

import pytest

from scaling import InputError
from scaling.runner import submission
from scaling.study import Store, make_plan, read_study

STUDY = """
seeds = 2
tasks = ["passages", "mazes"]
refine = { runs = 4 }
[corpora]
mine = { path = "mine.txt", data = [500, "all"], unit = "character" }
chain = { markov = { symbols = "20k" } }
[sweep]
params = 200
[compute]
retries = 3
[[transfer]]
local = "chain"
aliens = "mine"
alien_data = "2k"
"""


@pytest.fixture
def planned(saved):
    saved("mine.txt", " ".join(map(str, range(4000))))
    study = read_study(saved("study.toml", STUDY)).on(device="gpu")
    return study, *make_plan(study)


def client_keeping(folder):
    return SimpleNamespace(
        list_jobs=list,
        submit_job=lambda runtime_env, **_: shutil.copytree(runtime_env["working_dir"], folder),
    )


def test_the_study_its_plan_and_its_corpora_arrive_whole(planned, tmp_path, monkeypatch):
    study, plan, corpora = planned
    monkeypatch.chdir(submission.submit(client_keeping(tmp_path / "job"), *planned, "/shared/out"))
    payload, carried = submission.unpack()
    assert (payload.study.model_dump(), payload.plan) == (study.model_dump(), plan)
    assert {corpus.digest for corpus in carried} == {corpus.digest for corpus in corpora}
    assert {run.precision for run in payload.plan.in_precision("bfloat16").runs()} == {"bfloat16"}


def test_a_job_stays_within_what_rays_dashboard_takes(planned, tmp_path):
    constants = distribution("ray").locate_file("ray/_private/ray_constants.py").read_text()
    most = int(re.search(r"DASHBOARD_CLIENT_MAX_SIZE = (\d+) \* 1024\*\*2", constants)[1]) << 20
    submission.submit(client_keeping(tmp_path / "job"), *planned, "/shared/out")
    others = sum(file.stat().st_size for file in (tmp_path / "job").rglob("*") if "corpora" not in file.parts)
    assert submission._MOST_CARRIED + others < most


def test_large_corpora_go_ahead_to_the_store_or_are_refused(planned, tmp_path, monkeypatch):
    monkeypatch.setattr(submission, "_MOST_CARRIED", 1000)
    with pytest.raises(InputError, match="too large to travel"):
        submission.submit(client_keeping(tmp_path / "job"), *planned, str(tmp_path / "not/here"))
    submission.submit(client_keeping(tmp_path / "job"), *planned, str(tmp_path / "out"))
    assert not (tmp_path / "job/corpora").exists()
    assert all(Store.at(tmp_path / "out", "study").corpus(corpus.digest) for corpus in planned[2])
