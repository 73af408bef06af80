"""Workers as they take their devices, each in a process of its own and without Ray."""

import json
import os
import shutil
import socket
import subprocess
import sys

import pytest

from scaling import InputError
from scaling.cluster import worker

pytestmark = pytest.mark.slow

ALONE = 'ip link set lo up && hostname localhost && exec "$@"'
ISOLATED = ["unshare", "--map-root-user", "--net", "--uts", "sh", "-c", ALONE, "sh"]
START = """
import json, os, sys, time
from scaling import InputError
from scaling.cluster.placement import ResourceRequest
from scaling.cluster.worker import Worker, WorkerContext

def work(do, device, hosts=1, rank=0):
    request = ResourceRequest(hosts, 1, 1, device)
    (worker := Worker()).start(WorkerContext(request, rank, "127.0.0.1:7777", ()))
    try:
        return list(worker.work(do, with_jax=True))
    except InputError as error:
        return str(error)
"""
HOSTS = """
from scaling.cluster.faults import is_lost_peer

hosts = int(sys.argv[1])
rank = int(hosts > 1 and not os.fork())

def do():
    import numpy as np
    from jax.experimental.multihost_utils import process_allgather
    import jax

    jax.jit(jax.numpy.sin)(1.0)
    process_allgather(np.ones(1))
    if rank:
        time.sleep(0.5)
        os._exit(0)
    try:
        process_allgather(np.ones(1))
    except Exception as error:
        yield is_lost_peer(error) or str(error)

print(json.dumps(work(do, "cpu", hosts, rank)), flush=True)
os._exit(0)
"""
BUSY_TPU = """
from scaling.cluster import ray_access
ray_access._import_ray("member")
from ray._private.accelerators import tpu

answers = [False, True, True]
tpu._discover_tpu_vfio_devices = lambda: [["/dev/vfio/0"]]
tpu._vfio_group_busy = lambda path: "jax" not in sys.modules and answers.pop()
work(list, "tpu")
print(json.dumps(answers))
"""
FRACTION = """
work(list, "gpu")
from jaxlib.xla_client import generate_pjrt_gpu_plugin_options
print(generate_pjrt_gpu_plugin_options()["memory_fraction"])
"""


def run(program, *arguments, **settings):
    """With only loopback, so that JAX's ports are closed to others and no TPU library finds a cloud."""
    if not all(map(shutil.which, ["unshare", "ip"])) or subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("needs a network namespace that has only loopback")
    command = [*ISOLATED, sys.executable, "-c", START + program, *arguments]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def test_hosts_that_work_together_keep_no_compiled_steps_and_know_a_lost_peer(tmp_path):
    """Only the first would keep them, and next time the others would wait for its share of autotuning."""
    settings = {
        "SCALING_CACHE": str(tmp_path / "ours"),
        "JAX_COMPILATION_CACHE_DIR": str(tmp_path / "the site's"),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    assert run(HOSTS, "2", **settings) == [True]
    assert not any(path.is_file() for path in tmp_path.rglob("*"))
    assert run(HOSTS, "1", **settings) == []
    assert any(path.is_file() for path in (tmp_path / "ours").rglob("*"))


def test_a_busy_tpu_is_waited_for_before_jax_loads():
    assert run(BUSY_TPU) == []


@pytest.mark.parametrize("name", ["XLA_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_MEM_FRACTION"])
def test_a_sites_share_of_gpu_memory_is_kept(name):
    assert run(FRACTION, CUDA_VISIBLE_DEVICES="", **{name: "0.5"}) == 0.5


def test_a_first_host_out_of_reach_is_named(monkeypatch):
    monkeypatch.setattr(worker, "_REACH_SECONDS", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match=r"cannot reach 127\.0\.0\.1.*Open all ports"):
            worker._reach(f"127.0.0.1:{closed.getsockname()[1]}")
