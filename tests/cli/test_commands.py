import json
import re
import sys

import pytest

from scaling import load_corpus
from scaling.cli import main
from scaling.models import TransformerConfig
from scaling.study import Store, make_plan, read_study

TEXT = " ".join(map(str, range(3000)))
GOOD = '[corpora]\nmine = { path = "texts" }\n'


@pytest.fixture
def refused(tmp_path, monkeypatch, capsys):
    """Run a command in a folder of sample files. It must exit with 2, print one line and change no file."""
    files = {
        "texts/a.txt": TEXT,
        "genome/a.txt": "ACGT",
        "empty.txt": "",
        "short.txt": "too short",
        "taken/thesis.tex": "my work",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)

    def run(*arguments, study=GOOD):
        (tmp_path / "study.toml").write_text(study)
        before = {file: file.stat().st_mtime_ns for file in tmp_path.rglob("*")}
        monkeypatch.setattr(sys, "argv", ["scaling", *arguments])
        with pytest.raises(SystemExit, match=r"^2$"):
            main()
        assert before == {file: file.stat().st_mtime_ns for file in tmp_path.rglob("*")}
        output = capsys.readouterr()
        [message] = [line for line in output.err.splitlines() if not line.startswith("Preparing")]
        assert not output.out
        return message

    return run


@pytest.mark.parametrize(
    ("study", "cause"),
    [
        (GOOD.replace("texts", "nowhere"), "'mine'.*no file or folder at nowhere"),
        (GOOD.replace("texts", "~$draft.txt"), "no file or folder"),
        (GOOD + "[sweep]\nflops = [1e5, 1e9]", "budget buys 22 symbols"),
        (GOOD.replace("mine", '"a\\uFFFF"'), "control codes"),
        (GOOD.replace("texts", "empty.txt"), "empty.txt is empty"),
        (GOOD.replace("texts", "short.txt"), "9 symbols.*at least 1,000"),
        (GOOD.replace("texts", "."), "would include study.toml itself"),
        (GOOD + '[sweep]\ndata = ["1k", "1M"]', r"1,000,000 is more than the 11,008 training symbols"),
        (GOOD + '[sweep]\nparams = ["1.5.3B"]', r"sweep\.params: '1\.5\.3B' is not a size"),
        (GOOD + "[sweep]\nparams = [4.1M]", "not valid TOML.*line 4.*quotes"),
        (GOOD + "[sweep]\nparams = []", r"sweep\.params.*at least 1"),
        (GOOD + "[sweep]\nparams = [3]", "no model of 3 parameters"),
        (GOOD + "[sweep]\nparms = [200]", r"unknown key sweep\.parms\. Did you mean 'params'"),
        (GOOD + "[sweep]\nseeds = 2", "belongs above the first table"),
        (GOOD + "[sweep]\ntokens = 1e6\nflops = 1e9", "not both"),
        (GOOD + "[sweep]\ntokens = 1e6\ndata = [500, 1000]", "one data size"),
        (GOOD.replace("corpora", "corpra"), "Did you mean 'corpora'"),
        (GOOD.replace("path", "pth"), "Did you mean 'path'"),
        ("seeds = 0\n" + GOOD, "seeds.*greater than or equal to 1"),
        ('[corpora]\nlatin = "vulgata"', "Did you mean 'vulgate'"),
        ('[corpora]\n"a\\u001b[2J" = "vulgate"', "control codes"),
        ("[corpora]\nx = { markov = { ordr = 2 } }", "Did you mean 'order'"),
        ("", "corpora is missing"),
    ],
)
def test_a_bad_study_is_refused_before_any_training(refused, study, cause):
    assert re.search(cause, refused("run", "study.toml", study=study))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run study.toml --out taken", "already holds something"),
        ("run study.toml --out empty.txt", "already holds something"),
        ("run study.toml --out empty.txt/below", "Not a directory"),
        ("run study.toml --out ftp://bucket/x", "neither a folder nor a URL like s3://"),
        ("run study.toml --device gpu", "there is no GPU to train on"),
        ("run study.toml --device npu", "'cpu', 'gpu' or 'tpu'"),
        ("submit study.toml --out results", "deleted with it"),
        ("submit study.toml --out /shared --address 127.0.0.1:6379", "not a dashboard's URL"),
        ("run quikstart", "Did you mean 'quickstart'"),
        ("status taken", "no study in taken"),
        ("report nowhere", "no study in nowhere"),
        ("train vulgat --params 1k", "Did you mean 'vulgate'"),
        ("train texts --params 1.5.3B", "not a size"),
        ("train texts --params 10B --context 8192", "GB of memory"),
        ("train genome --params 1k", "./genome or catalogue:genome"),
        ("train texts --params 1k --data 1M", "more than"),
        ("corpus show texts --tier words", "does not apply"),
        ("corpus show texts --unit word", "There is no unit 'word'. Choose from: byte, character, label"),
        ("corpus show texts --heading (", "not a regular expression"),
        ("corpus show vulgate --order 2", "only with `surrogate` = markov"),
        ("corpus show texts --encoding klingon", "not a known encoding"),
    ],
)
def test_bad_arguments_are_refused(refused, arguments, cause):
    assert cause in refused(*arguments.split())


def test_a_folder_serves_one_study_and_one_driver(refused, tmp_path):
    (tmp_path / "study.toml").write_text(GOOD)
    plan, corpora = make_plan(read_study("study.toml"))
    with Store.at("out", plan.name).begin(plan, corpora):
        assert "holds the study 'study'" in refused("run", "smoke", "--out", "out")
        assert "already running" in refused("run", "study.toml", "--out", "out")
    (tmp_path / "out/civ-scaling.json").write_text('{"format": 3, "name": "study"}')
    assert "Upgrade" in refused("status", "out")


def imported(done):
    return set(re.findall(r"^import time:.*\| +(\w+)$", done.stderr, re.MULTILINE))


def test_help_loads_neither_jax_nor_ray(scaling, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    assert imported(scaling("--help")) & {"typer", "jax", "ray"} == {"typer"}


@pytest.mark.slow
def test_train_runs_without_ray_and_keeps_its_result(scaling, monkeypatch, tmp_path):
    (tmp_path / "a.txt").write_text(TEXT)
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    arguments = [
        "train",
        tmp_path / "a.txt",
        "--params",
        "800",
        "--tokens",
        "102.4k",
        "--json",
        "--out",
        tmp_path / "out",
    ]
    done = scaling(*arguments)
    row = json.loads(done.stdout)
    assert imported(done) & {"jax", "ray"} == {"jax"}
    assert (row["params"], row["tokens"], row["flops"]) == (
        800,
        102_400,
        102_400 * TransformerConfig.of_size(800).flops_per_token(11),
    )
    assert 0 < row["train_seconds"] < row["seconds"]
    assert row["accuracy"] > 0.4
    assert json.loads(scaling(*arguments).stdout) == row


@pytest.mark.slow
def test_options_are_the_same_in_a_command_a_study_and_python(scaling, saved):
    calls = saved("calls.csv", "day,kind\n" + "".join(f"{n // 50},call {n * n % 601}\n" for n in range(3000)))
    flags = ["--column", "kind", "--group", "day", "--drop", "call 0", "--drop", "call 1"]
    shown = json.loads(scaling("corpus", "show", calls, *flags, "--json").stdout)
    options = 'column = "kind", group = "day", drop = ["call 0", "call 1"]'
    plan, _ = make_plan(
        read_study(saved("study.toml", f'[corpora]\nx = {{ path = "calls.csv", {options} }}'))
    )
    corpus = load_corpus(calls, column="kind", group="day", drop=["call 0", "call 1"])
    assert shown["digest"] == plan.corpora["x"].digest == corpus.digest
    assert (shown["documents"], shown["alphabet"], shown["dropped"]) == (60, 299, {"call 0": 5, "call 1": 9})
    assert min(shown["overlap"], shown["repeats"]) > 0.5
    assert shown["supports"]["data"] == [125, 250, 500, 1000, 2000]
    assert "too small" in shown["supports"]["emergence"]["reason"]
    row = json.loads(scaling("train", calls, *flags, "--params", "3k", "--tokens", "150k", "--json").stdout)
    assert row["accuracy"] > 0.8


@pytest.mark.slow
def test_plan_counts_runs_and_writes_nothing(scaling, tmp_path):
    assert json.loads(scaling("plan", "smoke", "--json", cwd=tmp_path).stdout)["remaining"] == 24
    assert not list(tmp_path.iterdir())
