"""Whole studies on real Ray, each in a process of its own."""

import csv
import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil
import pytest

from scaling.data import split
from scaling.study import Store

pytestmark = pytest.mark.slow

STUDY = """
name = "tiny"
seeds = 2
[corpora]
chain = { markov = { symbols = "50k" } }
[sweep]
params = [200]
data = [500, "1k", "2k", "4k", "8k", "16k"]
[scoring]
validation = "2k"
test = "4k"
"""


def metrics(folder):
    with (folder / "runs.csv").open() as table:
        return [
            {key: row[key] for key in row if not key.endswith("seconds")} for row in csv.DictReader(table)
        ]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    (file := tmp_path_factory.mktemp("study") / "tiny.toml").write_text(STUDY)
    return file


@pytest.fixture(scope="module")
def unbroken(study, scaling):
    done = scaling("run", study, "--out", study.parent / "unbroken")
    return study.parent / "unbroken", done


@contextmanager
def running(study, out, stderr):
    """A driver. On leaving it gets SIGKILL, and so does all that it has started."""
    command = [sys.executable, "-m", "scaling", "run", study, "--out", out]
    with psutil.Popen(
        command, stderr=stderr, stdout=subprocess.DEVNULL, text=True, start_new_session=True
    ) as driver:
        try:
            yield driver
        finally:
            with suppress(psutil.NoSuchProcess):
                kill([driver, *driver.children(recursive=True)])


@contextmanager
def under_way(study, out):
    """A driver that has finished a run or two, and all the processes that it has started."""
    with running(study, out, subprocess.PIPE) as driver:
        assert any(line.startswith("[") for line in driver.stderr)
        try:
            yield driver, (started := driver.children(recursive=True))
        finally:
            kill(started)


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def workers_among(processes):
    workers = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            workers += [process] * ("ray::Worker" in " ".join(process.cmdline()))
    assert workers
    return workers


def alive(processes, patience):
    def running(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + patience
    while (left := list(filter(running, processes))) and time.monotonic() < deadline:
        time.sleep(0.2)
    return left


def test_a_study_prints_progress_and_its_findings(unbroken):
    folder, done = unbroken
    assert len(re.findall(r"^\[\d+/12\] chain.* left$", done.stderr, re.MULTILINE)) == 12
    assert "\x1b" not in done.stderr + done.stdout
    assert re.search(r"chain \(synthetic\) +16k or more +16k +\d+\.\d%", done.stdout)
    assert done.stdout.strip().endswith(str(folder / "report.html"))


def test_a_stored_model_scores_what_its_row_says(unbroken):
    store, row = Store.open(unbroken[0]), metrics(unbroken[0])[-1]
    record = store.record(row["id"])
    test = split(store.corpus(record.run.corpus)).test_sample(4000)
    assert store.network(row["id"]).score(test).bits.mean() == pytest.approx(
        float(row["bits_per_symbol"]), rel=1e-5
    )
    assert {"device", "jax", "civ-scaling"} <= record.environment.keys()


def test_running_again_trains_nothing_and_growing_trains_only_what_is_new(unbroken, study, scaling, tmp_path):
    out = shutil.copytree(unbroken[0], tmp_path / "moved")
    assert "All 12 runs are done" in scaling("run", study, "--out", out).stderr
    before = {file: file.stat().st_mtime_ns for file in out.glob("store/runs/*")}
    grown = STUDY.replace("[500,", "[250, 500,").replace(
        "[sweep]", "noise = { markov = { order = 0, symbols = 5000 }, data = 500 }\n[sweep]"
    )
    (tmp_path / "grown.toml").write_text(grown)
    done = scaling("run", tmp_path / "grown.toml", "--out", out, "--json")
    assert "Training 4 of 16 runs" in done.stderr
    assert json.loads(done.stdout)["runs"]["finished"] == len(metrics(out)) == 16
    assert before == {file: file.stat().st_mtime_ns for file in before}


def test_ctrl_c_leaves_no_process_and_neither_it_nor_sigkill_changes_a_metric(
    unbroken, study, scaling, tmp_path
):
    with under_way(study, tmp_path) as (driver, started):
        os.killpg(driver.pid, signal.SIGINT)
        assert driver.wait(60) == 130
        assert "Traceback" not in driver.stderr.read()
        assert not alive(started, patience=0)
    with under_way(study, tmp_path) as (driver, started):
        workers = workers_among(started)
        driver.kill()
        assert not alive(workers, patience=30)
    assert 0 < json.loads(scaling("status", tmp_path, "--json").stdout)["finished"] < 12
    scaling("run", study, "--out", tmp_path)
    assert metrics(tmp_path) == metrics(unbroken[0])


def recorded(out):
    return {file.name: file.read_bytes() for file in out.glob("store/runs/*.json")}


def test_twenty_sigkills_of_workers_and_the_driver_lose_no_run_and_change_no_metric(scaling, tmp_path):
    """Each kill comes at a seeded moment after up to two more runs have ended, and then a checkpoint."""
    (study := tmp_path / "study.toml").write_text(
        re.sub("data = .*", 'data = "8k"', STUDY).replace("seeds = 2", "seeds = 36")
        + "[compute]\ncheckpoint_seconds = 0"
    )
    scaling("run", study, "--out", tmp_path / "unbroken")
    rng, out, kept, said = random.Random(0), tmp_path / "broken", {}, tmp_path / "said"
    victims = rng.sample(["driver"] * 4 + ["worker"] * 16, 20)
    while victims:
        with said.open("a") as log, running(study, out, stderr=log) as driver:
            while victims and driver.poll() is None:
                finished = len(recorded(out)) + rng.choice([0, 0, 1, 2])
                while len(recorded(out)) < finished and driver.poll() is None:
                    time.sleep(0.05)
                written = time.time()
                while not any(
                    changed_since(written, file) for file in out.glob("store/progress/*/latest.json")
                ):
                    assert driver.poll() is None, "the study ended before all the kills"
                    time.sleep(0.01)
                time.sleep(rng.uniform(0, 0.3))
                workers = workers_among(alive(driver.children(recursive=True), patience=0))
                assert kept.items() <= recorded(out).items()
                kept = recorded(out)
                if victims.pop() == "driver":
                    break
                rng.choice(workers).kill()
    said = said.read_text() + scaling("run", study, "--out", out).stderr
    assert "it resumed at step" in said
    assert len(kept) > 5
    assert "damaged" not in said
    assert kept.items() <= recorded(out).items()
    assert metrics(out) == metrics(tmp_path / "unbroken")
    assert not list(out.glob("store/progress/*/latest.json"))


def changed_since(moment, file):
    with suppress(FileNotFoundError):
        return file.stat().st_mtime > moment


def test_packed_runs_that_are_killed_change_no_metric(unbroken, scaling, tmp_path):
    (packed := tmp_path / "packed.toml").write_text(STUDY + "[compute]\npack = 4\ncheckpoint_seconds = 0")
    scaling("run", packed, "--out", tmp_path / "unbroken")
    with under_way(packed, tmp_path / "out") as (driver, started):
        workers = workers_among(started)
        assert any(len(worker.cpu_affinity()) == 1 for worker in workers)
        kill(workers)
        driver.communicate(timeout=300)
        assert driver.returncode == 0
    rows = metrics(tmp_path / "out")
    assert {row["packed"] for row in rows} == {"True"}
    assert [row["id"] for row in rows] == [row["id"] for row in metrics(unbroken[0])]
    assert rows == metrics(tmp_path / "unbroken")


def test_a_full_disk_gives_a_message_and_a_rerun_finishes(unbroken, study, tmp_path):
    apart = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    if not shutil.which("unshare") or subprocess.run([*apart, f"mount -t tmpfs none {tmp_path}"]).returncode:
        pytest.skip("needs a mount namespace")
    kilobytes = sum(
        -(-file.stat().st_size // 4096) * 4
        for file in unbroken[0].glob("store/corpora/**/*")
        if file.is_file()
    )
    script = f"""
        mkdir disk && mount -t tmpfs -o size={kilobytes + 80}k none disk
        "$@" || echo "status $?" >&2
        mount -o remount,size=100m disk && "$@" && cp disk/out/runs.csv .
    """
    command = [*apart, script, "sh", sys.executable, "-m", "scaling", "run", study, "--out", "disk/out"]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=400).stderr
    assert re.search(
        r"(?s)\[1/12\].*Error: Cannot use \S+ the disk is full[^\n]*\nstatus 2\n.*Training \d+ of 12", said
    ), said
    assert "Traceback" not in said
    assert metrics(tmp_path) == metrics(unbroken[0])


def test_a_plan_measures_speed_once_and_counts_what_is_left(unbroken, study, scaling, tmp_path, cache):
    shutil.rmtree(cache / "speeds", ignore_errors=True)
    first, again = (scaling("plan", study, "--out", tmp_path, "--json") for _ in range(2))
    assert ("Measuring" in first.stderr, "Measuring" in again.stderr, first.stdout) == (
        True,
        False,
        again.stdout,
    )
    cost, rows = json.loads(first.stdout), metrics(unbroken[0])
    assert cost["runs"] == cost["remaining"] == 12
    assert 1 / 3 < cost["flops"] / sum(int(row["flops"]) for row in rows) < 3
    assert (
        1 / 2
        < cost["bytes"]
        / sum(file.stat().st_size for file in unbroken[0].glob("store/**/*") if file.is_file())
        < 2
    )
    assert json.loads(scaling("plan", study, "--out", unbroken[0], "--json").stdout)["seconds"] == 0
