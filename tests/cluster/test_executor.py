"""The executor's rules, on real Ray, with tasks that train nothing."""

import json
import re
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

PROGRAM = """
import json, logging, os, signal, sys
from pathlib import Path
from scaling import InputError
from scaling.cluster.compute import Compute
from scaling.cluster.executor import Executor
from scaling.cluster.faults import PackError, TaskFailure
from scaling.cluster.placement import ResourceRequest, TaskRequirements
from scaling.cluster.queue import ClusterTask
from scaling.cluster.worker import MissingDeviceError, WorkerContext, Worker
from scaling.training.memory import Footprint

folder = Path(sys.argv[1])
logging.basicConfig(filename=folder / "log")
logging.getLogger("scaling").setLevel(logging.DEBUG)

def do(keys, placement):
    for key in keys:
        with (folder / key).open("a") as tries:
            tries.write("x")
        tries = (folder / key).stat().st_size
        if key == "doomed" or key == "unlucky" and tries in (1, 3):
            os.kill(os.getpid(), signal.SIGKILL)
        if key == "held" and tries == 1:
            raise MissingDeviceError("busy")
        if key.startswith("broken") or key == "unlucky" and tries == 2:
            raise ZeroDivisionError("oh")
        yield key, TaskFailure.of(ZeroDivisionError("oh")) if key == "faulty" else tries

need = TaskRequirements(Footprint(1, 1, 1, 1, 1, 1), 1, 1)
many = TaskRequirements(need.footprint, 1, 1, runs=64)
tasks = [ClusterTask(key, key, key, need, 1) for key in ("doomed", "unlucky", "held")]
tasks += [ClusterTask(key, key, "packed", many, 1) for key in ("neighbour", "faulty")]
tasks += [ClusterTask("child", "child", "child", need, 1, after="doomed")]
with Executor(None, Compute(device="cpu", restarts=2, retries=1, pack=64)) as executor:
    found = {one.key: one.error or one.result for one in executor.run(tasks, do, with_jax=False)}
    try:
        broken = [ClusterTask(f"broken{n}", "it", "", many, 1) for n in range(64)]
        list(executor.run(broken, do, with_jax=False))
    except PackError as error:
        found["pack"] = str(error)
(worker := Worker()).start(WorkerContext(ResourceRequest(1, 1, 1, "gpu"), 0, "", ()))
try:
    list(worker.work(list, with_jax=True))
except InputError as error:
    found["gpu"] = str(error)
print(json.dumps(found))
"""


def test_losses_and_errors_have_budgets_of_their_own_and_a_missing_gpu_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM, tmp_path], capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    assert "JAX cannot use the GPUs" in found.pop("gpu")
    assert re.fullmatch(
        r"A pack of 64 runs.*ZeroDivisionError: oh.*logs have the traceback.*", found.pop("pack")
    )
    assert [file.read_text() for file in tmp_path.glob("broken*")] == ["x"]  # it was tried once
    assert found == {
        "doomed": "its worker was lost 3 times, perhaps for lack of memory",
        "unlucky": 4,
        "held": 2,
        "faulty": "ZeroDivisionError: oh",
        "neighbour": 1,
        "child": "it starts from doomed",
    }
    assert (tmp_path / "faulty").read_text() == "xx"  # with its one retry
    assert re.search(r"(?s)A worker failed.*in do.*ZeroDivisionError: oh", (tmp_path / "log").read_text())
