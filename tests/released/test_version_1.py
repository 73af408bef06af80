"""What the release a2612fc stored must open whole.

`version-1.tar.xz` was written by that commit, from synthetic data, and is never written again. It holds a
study with a sweep, tasks and a transfer; a model of two layers from `scaling train`; and a message,
compressed with that model and with each built-in predictor.
"""

import csv
import json
import tarfile
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import pytest

from scaling import InputError, open_study
from scaling.measures.compression.codec import Codec, decompress
from scaling.report import write_report
from scaling.storage.folder import Folder, unseal
from scaling.study import Store
from scaling.study.checkpoint import Checkpoint
from scaling.training.recipe import Recipe


@pytest.fixture
def released(tmp_path):
    with tarfile.open(Path(__file__).with_name("version-1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def rows(folder):
    with (folder / "runs.csv").open() as table:
        return list(csv.DictReader(table))


def test_every_run_is_listed_and_every_model_scores_as_recorded(released):
    study, recorded = open_study(released / "study"), rows(released / "study")
    assert {row["role"] for row in recorded} == {"sweep", "pretraining", "blue", "red", "enciphered"}
    assert study.runs.id.tolist() == [row["id"] for row in recorded]
    assert {row["id"] for row in recorded} == {file.stem for file in released.glob("study/store/runs/*")}
    models = [(study.model(id=row["id"]), row) for row in recorded]
    models.append((open_study(released / "model").model(), json.loads((released / "model.json").read_text())))
    for model, row in models:
        scores = model.score()
        assert scores.bits_per_symbol == pytest.approx(float(row["bits_per_symbol"]), rel=1e-5)
        assert scores.accuracy == pytest.approx(float(row["accuracy"]), abs=1.1e-3)  # one guess in a tie


def test_the_report_is_rebuilt(released):
    before, results = rows(released / "study"), json.loads((released / "study/results.json").read_text())
    (released / "study/runs.csv").unlink()
    rebuilt = write_report(Store.open(released / "study"))
    assert [{key: row[key] for key in before[0]} for row in rows(released / "study")] == before
    assert rebuilt["runs"] == results["runs"]
    now, then = (one["transfers"][0]["gap"] for one in (rebuilt, results))
    assert (now["estimate"], now["data"], now["edge"]) == (
        pytest.approx(then["estimate"]),
        then["data"],
        then["edge"],
    )
    assert now["low"] < then["estimate"] < now["high"]
    assert (released / "study/report.html").stat().st_size > 10_000


@pytest.mark.parametrize("predictor", ["ctw", "binary-ctw", "markov", "lz78", "solomonoff"])
def test_a_compressed_file_opens(released, predictor):
    packed = (released / f"message.{predictor}").read_bytes()
    assert decompress(packed) == (released / "message.txt").read_bytes()


def test_a_file_compressed_with_a_model_opens_on_the_kind_of_machine_that_made_it(released):
    cpu = Path("/proc/cpuinfo")
    if not (version("jaxlib") == "0.10.2" and cpu.exists() and "cpu family\t: 26\n" in cpu.read_text()):
        pytest.skip("a network's last bits are those of jaxlib 0.10.2 on AMD's Zen 5 only there")
    stored = Checkpoint.named(str(released / "model"))
    codec = Codec.of_checkpoint(stored.run_id, stored.digest[:8], *stored.load())
    packed = (released / "message.checkpoint").read_bytes()
    assert decompress(packed, codec) == (released / "message.txt").read_bytes()


@pytest.mark.parametrize(("name", "renamed"), [("taps_TxD", "a_TxD"), ("blocks.1.key_DxD", "blocks.1.z_DxD")])
def test_a_renamed_weight_is_an_error(released, name, renamed):
    [metadata] = released.glob("model/store/weights/*/*/zarr.json")
    metadata.write_text(metadata.read_text().replace(name, renamed))
    with pytest.raises(InputError, match=f"holds .*{renamed}"):
        open_study(released / "model").model().predict()


def test_a_new_field_changes_no_id_until_it_is_used(released):
    @dataclass(frozen=True)
    class Grown(Recipe):
        dropout: float = 0.0

    def grown(run, **settings):
        start = run.start and replace(run.start, parent=run.parent and grown(run.parent))
        return replace(run, recipe=Grown(**vars(run.recipe), **settings), start=start)

    runs, recorded = (
        Store.open(released / "study").plan().runs(),
        {row["id"] for row in rows(released / "study")},
    )
    assert {grown(run).id for run in runs} == recorded
    assert not {grown(run, dropout=0.1).id for run in runs} & recorded
    red = next(run for run in runs if run.id == "a8565991c466579e0ca9")
    assert red.in_precision("bfloat16").id == "ab474e7bc1c44b0f0487"  # as that release had it


def test_a_plan_whose_runs_have_unknown_settings_is_refused_and_its_table_kept(released):
    store, kept = Store.open(released / "study"), Folder(released / "study/store")
    store.keep_plan(store.plan())
    stored, before = unseal(kept.read("plan.json")), rows(released / "study")
    kept.write_sealed("plan.json", stored | {"ids": ["0" * 20, *stored["ids"][1:]]})
    with pytest.raises(InputError, match="Upgrade"):
        write_report(store)
    assert rows(released / "study") == before


@pytest.mark.slow
def test_running_it_again_keeps_the_old_runs_readable_and_apart(released, scaling):
    folder, old = released / "study", rows(released / "study")
    grown = (released / "study.toml").read_text().partition("[[transfer]]")[0].replace("[200, 800]", "[200]")
    (released / "study.toml").write_text(grown.replace('tasks = ["passages"]', ""))
    assert "earlier training recipe" in scaling("run", released / "study.toml", "--out", folder).stderr
    assert len(rows(folder)) == 4
    assert not {row["id"] for row in rows(folder)} & {row["id"] for row in old}
    assert rows(folder / "recipe-2") == old
    scores = open_study(folder).model(id=old[0]["id"]).score()
    assert scores.bits_per_symbol == pytest.approx(float(old[0]["bits_per_symbol"]), rel=1e-5)
