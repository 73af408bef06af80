"""Submitted studies on a real cluster, with a real S3 server. The corpora are synthetic."""

import csv
import io
import json
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ADDRESS = ("--address", "http://10.77.0.2:8265")
STUDY = """
name = "far"
seeds = 2
[corpora]
mine = { path = "words.txt" }
[sweep]
params = [200]
data = [500, "1k", "2k", "4k", "8k", "16k"]
[scoring]
validation = "2k"
test = "4k"
[compute]
checkpoint_seconds = 0
"""
ONE_RUN = re.sub(r"data = .*", "tokens = 150_000", STUDY).replace("seeds = 2", "seeds = 1")


@pytest.fixture(scope="module", autouse=True)
def files(site):
    words = random.Random(0).choices(["sun", "moon", "star", "comet", "dust", "orbit"], k=10_000)
    (site.client_files / "words.txt").write_text(" ".join(words))
    (site.client_files / "far.toml").write_text(STUDY)
    (site.client_files / "one.toml").write_text(ONE_RUN)


def metrics(site, name):
    table = csv.DictReader(io.StringIO(site.curl(f"http://10.77.0.1:8333/studies/{name}/runs.csv").stdout))
    return [{key: row[key] for key in row if not key.endswith("seconds")} for row in table]


@pytest.fixture(scope="module")
def unbroken(site):
    done = site.scaling("submit", "far.toml", *ADDRESS, "--out", "s3://studies/unbroken")
    assert "Training 12 of 12 runs in float32, with 2 CPU cores" in done.stdout
    rows = metrics(site, "unbroken")
    assert len(rows) == 12
    return rows


def test_a_submitted_study_finishes_and_opens_from_the_client(site, unbroken):
    assert float(unbroken[-1]["accuracy"]) > 0.7
    assert json.loads(site.scaling("status", "s3://studies/unbroken", "--json").stdout)["finished"] == 12
    site.scaling("report", "s3://studies/unbroken", "--copy-to", "copy")
    assert "far" in (site.client_files / "copy/report.html").read_text()


def test_a_submission_without_the_token_is_refused(site):
    before = site.scaling("job", "list", *ADDRESS, "--json").stdout
    for token, cause in [("", "none was found"), ("guess", "refused the token")]:
        done = site.scaling(
            "submit", "far.toml", *ADDRESS, "--out", "s3://studies/no", status=2, RAY_AUTH_TOKEN=token
        )
        assert cause in done.stderr
    bare = site.curl(f"{ADDRESS[1]}/api/jobs/", "-d", '{"entrypoint": "true"}', "-w", "%{http_code}")
    assert bare.stdout == "401"
    assert site.scaling("job", "list", *ADDRESS, "--json").stdout == before


def test_a_folder_that_a_node_cannot_see_is_an_error_at_the_start(site):
    done = site.scaling("submit", "far.toml", *ADDRESS, "--out", "/mnt/study", status=2)
    assert re.search(r"The node 10\.77\.0\.[34] cannot use /mnt/study", done.stdout)
    assert "Training" not in done.stdout


def test_a_missing_accelerator_is_reported_and_a_job_can_be_left_and_stopped(site):
    submit = ("submit", "far.toml", *ADDRESS, "--out", "s3://studies/gpu", "--device", "gpu")
    job = json.loads(site.scaling(*submit, "--detach", "--json").stdout)["job"]
    assert "already writing" in site.scaling(*submit, status=2).stderr
    site.wait_for(lambda: re.search("Waiting|failed", site.scaling("job", "status", *ADDRESS).stdout))
    assert re.search("(?s)running.*Waiting up to.*no GPU", site.scaling("job", "status", *ADDRESS).stdout)
    assert json.loads(site.scaling("job", "stop", job, *ADDRESS, "--json").stdout)["status"] == "stopped"
    assert "was stopped" in site.scaling("job", "follow", job, *ADDRESS, status=1).stderr


def test_a_run_sharded_over_both_nodes_matches_one_device(site):
    (site.client_files / "two.toml").write_text(ONE_RUN + "devices = 2")
    for name in ("one", "two"):
        site.scaling("submit", f"{name}.toml", *ADDRESS, "--out", f"s3://studies/{name}")
    [one], [two] = metrics(site, "one"), metrics(site, "two")
    assert (one["devices"], two["devices"], one["id"]) == ("1", "2", two["id"])
    assert float(two["bits_per_symbol"]) == pytest.approx(float(one["bits_per_symbol"]), rel=0.01)


def test_a_corpus_of_150_mb_is_submitted(site):
    """Its bytes are random, so that no packing brings it under what Ray's dashboard takes."""
    (site.client_files / "large.bin").write_bytes(random.Random(0).randbytes(150_000_000))
    study = ONE_RUN.replace('"words.txt"', '"large.bin", format = "bytes"').replace("150_000", "20_000")
    (site.client_files / "large.toml").write_text(study)
    site.scaling("submit", "large.toml", *ADDRESS, "--out", "s3://studies/large")
    [row] = metrics(site, "large")
    assert float(row["bits_per_symbol"]) == pytest.approx(8, abs=0.2)


def test_the_slurm_script_would_count_these_nodes(site):
    [pattern] = re.findall(
        r"grep -c '(.*?)'", (Path(__file__).parents[2] / "launch/slurm.sbatch").read_text()
    )
    command = site.command(inside=True, RAY_AUTH_MODE="token")
    command["args"][-3:] = ["ray", "status", "--address", "10.77.0.2:6379"]
    site.wait_for(lambda: len(re.findall(f"(?m){pattern}", subprocess.check_output(**command))) == 3)


def test_two_drivers_inside_the_cluster_share_one_bucket(site, unbroken):
    home = site.folder / "head"
    shutil.copytree(Path(__file__).parents[2] / "scaling", home / "code/scaling")
    for name in ("far.toml", "words.txt"):
        shutil.copy(site.client_files / name, home)
    run = ("run", home / "far.toml", "--address", "auto", "--out", "s3://studies/twice", "--workers", 1)
    command = site.command(*run, inside=True, PYTHONPATH=str(home / "code"))
    drivers = [
        subprocess.Popen(**command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) for _ in range(2)
    ]
    for driver in drivers:
        said = driver.communicate(timeout=400)[0]
        assert driver.returncode == 0, said
    assert metrics(site, "twice") == unbroken
    assert "All 12 runs are done" in site.scaling(*run, inside=True, PYTHONPATH=str(home / "code")).stderr


def test_nodes_leave_and_join_midway_and_change_no_result(site, unbroken):
    """One node is killed, and later the other, so that only a new one can finish the study."""
    command = site.command("submit", "far.toml", *ADDRESS, "--out", "s3://studies/broken")
    with subprocess.Popen(**command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as client:
        said = []
        for line in client.stdout:
            said.append(line)
            if line.startswith("[3/12]"):
                site.kill("second")
            if line.startswith("[7/12]"):
                site.kill("first")
            if "10.77.0.3 has left" in line:
                site.boot_node("second")
    assert client.returncode == 0, "".join(said)
    for event in ("A worker was lost", "10.77.0.4 has left", "10.77.0.4 has joined"):
        assert event in "".join(said)
    assert metrics(site, "broken") == unbroken
