"""Nothing in a store is deleted or taken over unasked, and a study can be shared without its texts."""

import json
import shutil
from dataclasses import replace

import pytest

from scaling import InputError, open_study
from scaling.runner.training import TrainRequest, train_runs
from scaling.study import Store, make_plan, read_study

pytestmark = pytest.mark.slow

STUDY = """
seeds = 2
[sweep]
params = [200]
data = [500]
folds = 1
[scoring]
validation = "1k"
test = "1k"
[corpora]
"""
OPEN, SECRET = 'open = { path = "open.txt" }\n', 'secret = { path = "secret.txt" }\n'
PHRASE = b"the butler did it"


def contents(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def holds_the_phrase(folder):
    return any(PHRASE in content for content in contents(folder).values())


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("upkeep")
    (folder / "open.txt").write_text(" ".join(map(str, range(3000))))
    (folder / "secret.txt").write_bytes(b"".join(b"%d %s. " % (n, PHRASE) for n in range(700)))
    (folder / "study.toml").write_text(STUDY + OPEN + SECRET)
    plan, corpora = make_plan(read_study(folder / "study.toml"))
    with (store := Store.at(folder / "out", plan.name)).begin(plan, corpora):
        for run in plan.runs():
            list(train_runs(store, [TrainRequest(run, True)]))
    return folder


@pytest.fixture
def out(trained, tmp_path):
    return shutil.copytree(trained / "out", tmp_path / "out")


def test_a_dropped_corpus_and_unwanted_weights_are_named_and_stay_until_pruned(trained, out, scaling):
    (trained / "study.toml").write_text(STUDY + OPEN + '[compute]\nkeep = "first-seed"')
    said = scaling("run", trained / "study.toml", "--out", out).stderr
    assert "still holds the text of 1 of the corpora" in said
    assert "rules out the weights of 1 finished run" in said
    listed = json.loads(scaling("prune", out, "--json").stdout)
    assert [len(listed[kind]) for kind in ("corpora", "runs", "weights")] == [1, 2, 1]
    assert holds_the_phrase(out)
    assert len(list(out.glob("store/weights/*"))) == 4

    assert "have been deleted" in scaling("prune", out, "--yes").stdout
    assert not holds_the_phrase(out)
    assert len(list(out.glob("store/weights/*"))) == 1
    store = Store.open(out)
    assert store.remaining(store.plan(), store.records(store.plan()), verify=True) == []


def test_a_shared_study_has_its_results_and_models_and_none_of_its_text(out, scaling, tmp_path):
    scaling("share", out, tmp_path / "shared")
    assert holds_the_phrase(out)
    assert not holds_the_phrase(tmp_path / "shared")
    original, shared = open_study(out), open_study(tmp_path / "shared")
    assert shared.runs.equals(original.runs)
    assert shared.model("secret").predict("the").equals(original.model("secret").predict("the"))
    with pytest.raises(InputError, match="shared without its texts"):
        shared.model("secret").score()


def test_copying_a_report_writes_nothing_to_the_original(out, scaling, tmp_path):
    before = contents(out)
    scaling("report", out, "--copy-to", tmp_path / "copy")
    assert contents(out) == before
    assert (tmp_path / "copy/report.html").exists()


def test_another_study_of_the_same_name_takes_over_no_folder_but_a_moved_one_goes_on(trained, out, saved):
    saved("open.txt", (trained / "open.txt").read_bytes())
    saved("secret.txt", (trained / "secret.txt").read_bytes())
    saved("other.txt", " ".join(map(str, range(5000, 8000))))
    before, other = contents(out), 'other = { path = "other.txt" }\n'
    plan, corpora = make_plan(read_study(saved("study.toml", STUDY + other)))
    with pytest.raises(InputError, match="another study that is also called 'study'"):
        Store.at(out, plan.name).begin(plan, corpora).__enter__()
    assert contents(out) == before
    plan, corpora = make_plan(read_study(saved("study.toml", STUDY + OPEN + SECRET + other)))
    with (store := Store.at(out, plan.name)).begin(plan, corpora):
        assert store.plan() == replace(plan, origin=None)
