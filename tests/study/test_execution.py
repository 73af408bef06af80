"""Whole studies on real Ray, each in a process of its own."""

import csv
import json
import os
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
def under_way(study, out):
    """A driver that has finished a run or two, and all the processes that it has started."""
    command = [sys.executable, "-m", "scaling", "run", study, "--out", out]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True, start_new_session=True
    ) as driver:
        started = []
        try:
            assert any(line.startswith("[") for line in driver.stderr)
            started = psutil.Process(driver.pid).children(recursive=True)
            yield driver, started
        finally:
            driver.kill()
            for process in started:
                with suppress(psutil.NoSuchProcess):
                    process.kill()


def workers_among(processes):
    workers = [process for process in processes if "ray::Worker" in " ".join(process.cmdline())]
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
    assert re.search(r"chain \(synthetic\) +16k +\d+\.\d% +\d\.\d{3} +undetermined", done.stdout)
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


def test_a_killed_worker_is_replaced(unbroken, study, tmp_path):
    with under_way(study, tmp_path) as (driver, started):
        workers = workers_among(started)
        if hasattr(os, "sched_getaffinity"):
            assert all(len(worker.cpu_affinity()) == 1 for worker in workers)
        for worker in workers:
            worker.kill()
        driver.communicate(timeout=300)
        assert driver.returncode == 0
    assert metrics(tmp_path) == metrics(unbroken[0])
