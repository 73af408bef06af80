"""Transfers: their plan, and a tiny one with real training on synthetic civilizations."""

import csv
import json
import shutil
from collections import Counter
from dataclasses import replace
from statistics import fmean
from string import ascii_lowercase

import pytest

from scaling import InputError, open_study
from scaling.data import Source
from scaling.report import write_report
from scaling.results.summary import results
from scaling.results.wording import cautions
from scaling.study import Store, make_plan, read_study
from scaling.study.transfer_plan import searched

STUDY = """
seeds = 4
[corpora]
ours = {{ civilization = {{ layers = ["spelling", "reasoning"], symbols = "100k" }}, sweep = false }}
weak = {{ civilization = {{ layers = ["spelling", "vocabulary"], symbols = "100k" }}, sweep = false }}
'=<b>kin' = {{ civilization = {{ layers = ["spelling"], symbols = "100k" }}, sweep = false }}
song = {{ markov = {{ symbols = "20k" }}, sweep = false }}
tiny = {{ markov = {{ symbols = 900 }}, sweep = false }}
[scoring]
validation = "4k"
test = "8k"
[[transfer]]
params = "3k"
data = [250, "1k"]
{}
"""


def planned(saved, table):
    return make_plan(read_study(saved("study.toml", STUDY.format(table))))[0]


def test_pretraining_and_blue_are_shared_and_budgets_equal(saved):
    plan = planned(
        saved, 'local = ["ours", "song"]\naliens = ["weak", "song"]\nalien_data = "50k"\ntwin = false'
    )
    roles = Counter(
        role for _, role in {(run, role) for local in plan.transfers for run, _, role, _ in local.runs()}
    )
    assert (
        roles["pretraining"] == (3 + 2 * 2) * 4
    )  # aliens and locals, and each local's noises, for each seed
    assert roles["blue"] == 2 * 2 * 4 * 3  # locals, sizes, seeds; fresh, as written and enciphered
    parents = [run for run in plan.runs() if run.regime == "budget"]
    assert [run.recipe.steps * run.tokens_per_step for run in parents] == pytest.approx(
        [200_000] * 28, rel=0.01
    )
    assert all(run.seed == run.start.parent.seed for run in plan.runs() if run.start and run.start.parent)


@pytest.mark.parametrize(
    ("old", "new", "controls"),
    [
        ('local = "ours"', 'local = ["ours", "weak"]', "true"),
        ('[250, "1k"]', '[125, 250, "1k"]', "true"),
        ('aliens = "song"', 'aliens = ["song", "weak"]', "true"),
        ('alien_data = "5k"', 'alien_data = ["5k", "10k"]', "false"),  # controls are as long as the longest
    ],
)
def test_growing_a_transfer_keeps_the_ids_of_its_runs(saved, old, new, controls):
    study = STUDY.format(
        f'local = "ours"\naliens = "song"\nalien_data = "5k"\ntwin = false\ncontrols = {controls}'
    )
    plans = (make_plan(read_study(saved("study.toml", text)))[0] for text in (study, study.replace(old, new)))
    before, after = (
        {run.id for local in plan.transfers for run, *_ in replace(local, positive=None).runs()}
        for plan in plans
    )  # the positive control too is as long as the longest alien
    assert before < after


def test_a_transfer_takes_the_context_and_refuses_settings_that_it_would_ignore(saved):
    table = 'local = "ours"\naliens = "song"\nalien_data = "5k"\n'
    assert {run.shape.context for run in planned(saved, table + "[sweep]\ncontext = 32").runs()} == {32}
    with pytest.raises(InputError, match=r"sweep\.params applies to swept corpora"):
        planned(saved, table + "[sweep]\nparams = [200]")
    assert {run.shape.context for run in planned(saved, table + "context = 16").runs()} == {16}


def test_text_in_another_script_meets_as_characters_and_needs_a_key_and_a_positive_control(saved, documents):
    text = "".join(documents(Source(civilization={"symbols": "30k"})))
    saved("greek.txt", text.translate({ord(letter): ord(letter) + 848 for letter in ascii_lowercase}))
    table = 'local = "greek"\naliens = "weak"\nalien_data = "5k"\nenciphered = false\ncontrols = false\n'
    plan = planned(saved, table + '[corpora.greek]\npath = "greek.txt"\nsweep = false')
    [local] = plan.transfers
    assert plan.alphabet(local.aliens[0].arms[0].runs[0]) == len(set(text))
    assert all(arm.needs_key for arm in (*local.aliens[0].arms, *local.positive.arms))
    assert planned(saved, table.replace("greek", "ours")).transfers[0].positive is None


@pytest.mark.slow
def test_a_plan_names_each_local_corpus_once_with_all_its_aliens(saved, scaling, tmp_path):
    table = 'local = "ours"\naliens = "{}"\nalien_data = "5k"\ntwin = false\nenciphered = false\n'
    tables = '[[transfer]]\nparams = "3k"\ndata = ["1k"]\n'.join(map(table.format, ["weak", "song"]))
    shown = scaling("plan", saved("study.toml", STUDY.format(tables)), "--out", tmp_path / "out").stdout
    assert [line for line in shown.splitlines() if line.startswith("Transfer")] == [
        "Transfer to ours: from weak, noise, repeated noise, song."
    ]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('local = "ours"\naliens = "vulgata"', "Did you mean 'vulgate'"),
        ('local = "ours"\naliens = ["song", "song"]', "twice"),
        ('local = "ours"\nalien = "song"', "Did you mean 'aliens'"),
        ('local = "ours"\naliens = "tiny"', "Too little of the alien 'tiny'"),
        ('aliens = "song"', "local is missing"),
    ],
)
def test_bad_transfers_are_refused(saved, table, message):
    with pytest.raises(InputError, match=message):
        planned(saved, table)


@pytest.fixture(scope="module")
def study(on_shared_ray, tmp_path_factory):
    table = 'local = ["ours", "tiny"]\naliens = ["weak", "=<b>kin", "song"]\nalien_data = "50k"\ntwin = false'
    (file := tmp_path_factory.mktemp("transfer") / "study.toml").write_text(
        STUDY.format(f"{table}\nenciphered = false")
    )
    pairs = json.loads(on_shared_ray("run", file, "--out", file.parent / "out", "--json").stdout)["transfers"]
    return file.parent / "out", {(pair["alien"], pair["local"]): pair for pair in pairs}


def test_gaps_come_in_the_planted_order_and_noise_gains_nothing(study):
    weak, kin, song, *noises = (pair for (_, local), pair in study[1].items() if local == "ours")
    assert max(pair["gap"]["high"] for pair in (song, *noises)) < weak["gap"]["low"]
    assert weak["gap"]["high"] < kin["gap"]["estimate"]
    assert weak["gap"]["estimate"] < kin["gap"]["low"]
    assert weak["gap"]["low"] > 0.01
    assert "none" not in weak["allowed"]
    assert all("none" in pair["allowed"] for pair in (song, *noises))
    assert (song["pretraining"]["small"], song["pretraining"]["shared_symbols"]) == (True, 0)
    assert not kin["pretraining"]["small"]
    assert kin["no_local_data"]["accuracy"]["low"] > kin["curves"]["blue"][0]["accuracy"]["high"]


def test_a_local_corpus_too_small_to_score_says_what_it_needs(study):
    pair = study[1]["weak", "tiny"]
    assert (pair["class"], pair["gap"]) == ("undetermined", None)
    assert "needs 3,000" in pair["reason"]


def test_names_stay_text(study):
    assert "<b>kin" not in (study[0] / "report.html").read_text("utf-8")
    with (study[0] / "runs.csv").open(encoding="utf-8") as table:
        assert {row["alien"] for row in csv.DictReader(table) if "kin" in row["alien"]} == {"'=<b>kin"}


def test_one_seed_gives_no_class(study, tmp_path):
    store = Store.open(shutil.copytree(study[0], tmp_path / "out"))
    for run in store.plan().transfers[0].aliens[1].arms[0].runs[1:4]:
        (store.root.path / f"store/runs/{run.id}.json").unlink()
    pair = results(store, store.plan(), store.records(store.plan()))["transfers"][1]
    assert (pair["class"], pair["gap"]) == ("undetermined", None)


def test_a_control_that_gains_is_announced(study, tmp_path):
    store = Store.open(shutil.copytree(study[0], tmp_path / "out"))
    assert "CONTROL FAILED" not in (store.root.path / "report.html").read_text("utf-8")
    aliens = {alien.name: alien.arms[0].runs for alien in store.plan().transfers[0].aliens}
    for noise, kin in zip(aliens["noise"], aliens["=<b>kin"], strict=True):
        store.commit(replace(store.record(kin.id), run=noise))
    assert write_report(store)["controls"]["failed"] == ["noise against ours"]
    assert "A CONTROL FAILED" in (store.root.path / "report.html").read_text("utf-8")


def test_a_null_that_needs_a_key_is_undetermined_if_the_positive_control_fails(study, tmp_path):
    control = study[1]["song", "ours"]["positive_control"]
    assert control["passed"]
    assert control["gap"]["low"] > 0.01
    store = Store.open(shutil.copytree(study[0], tmp_path / "out"))
    local = store.plan().transfers[0]

    def song_once_it_is_blue(alien):
        for run in alien.arms[0].runs:
            store.commit(replace(store.record(searched(run).id), run=run, weights=None))
        return (found := results(store, store.plan(), store.records(store.plan())))["transfers"][2], found

    assert song_once_it_is_blue(local.aliens[2])[0]["class"] == "none"
    pair, found = song_once_it_is_blue(local.positive)
    assert (pair["class"], pair["positive_control"]["passed"]) == ("undetermined", False)
    assert any("positive control" in caution for caution in cautions(found))


def test_a_checkpoint_is_an_alien_and_a_studys_tasks_have_gaps(study, on_shared_ray, tmp_path):
    parent = Store.open(study[0]).plan().transfers[0].aliens[1].arms[0].parent
    table = (
        f'local = "ours"\ncheckpoints.kin = "{study[0]}:{parent.id}"\nenciphered = false\ncontrols = false'
    )
    text = 'tasks = "passages"' + STUDY.format(table).replace('params = "3k"', "seeds = 2").replace(
        ', "1k"', ""
    )
    (file := tmp_path / "study.toml").write_text(text)
    found = json.loads(on_shared_ray("run", file, "--out", tmp_path / "out", "--json").stdout)
    [pair] = found["transfers"]
    assert found["runs"]["planned"] == 2 * 3  # red and two blues, and no pretraining
    assert pair["gap"]["estimate"] == pytest.approx(study[1]["=<b>kin", "ours"]["gap"]["estimate"], abs=0.04)
    assert pair["tasks"]["passages"]["estimate"] > 0


def test_compare_a_corpus_with_itself_with_its_twin_cipher_and_sweep(on_shared_ray, tmp_path):
    sizes = ["--params", "800", "--data", "250,1k", "--alien-data", "2k,5k", "--seeds", "2", "--no-controls"]
    pair = json.loads(on_shared_ray("compare", "finch", "finch", *sizes, "--out", tmp_path, "--json").stdout)
    assert pair["gap"]["estimate"] > 0.01

    def accuracy(role):
        models = (
            study.model("finch", data=pair["gap"]["data"], seed=seed, alien="finch", role=role)
            for seed in (0, 1)
        )
        return fmean(model.score().accuracy for model in models)

    study = open_study(tmp_path)
    red, twin, blue = map(accuracy, ("red", "twin", "blue"))
    found = [pair["gap"], pair["twin"]["gap"], pair["twin"]["beyond"]]
    assert [gap["estimate"] for gap in found] == pytest.approx(
        [red - blue, twin - blue, red - twin], abs=0.003
    )
    assert pair["enciphered"]["estimate"] == pytest.approx(pair["gap"]["estimate"], abs=0.01)
    assert pair["key"]["same_name"] > 0.95
    assert pair["key"]["sample"]["read"][:20] == pair["key"]["sample"]["local"][:20]
    assert len(pair["sweep"]) == 2
    assert (tmp_path / "figures/gap-by-alien-size.png").exists()
