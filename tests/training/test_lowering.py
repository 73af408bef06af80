"""No accelerator is needed to lower a program for one, and that is where a kernel refuses its arguments."""

import json
import subprocess
import sys
from itertools import product
from pathlib import Path

STUDIES = sorted(file.stem for file in (Path(__file__).parents[2] / "configs").glob("*.toml"))
KINDS = {
    f"{mode} {kernel}"
    for mode, kernel in product(
        ["alone", "packed", "sharded"], ["gpu xla", "gpu cudnn", "gpu cudnn-masked", "tpu xla", "tpu pallas"]
    )
}


def lower(*arguments):
    command = [sys.executable, Path(__file__).with_name("lowering.py"), *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=1500)


def test_every_program_of_every_built_in_study_lowers_for_cuda_and_tpu(mirror):
    done = lower("all", *STUDIES)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout).keys() == KINDS


def test_it_fails_on_a_mask_that_jax_batches_itself():
    assert "TypeError: cannot reshape array" in lower("old mask", "cluster").stderr
