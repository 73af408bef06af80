"""What a machine is found to have, from made-up control groups and a stand-in for CUDA's driver."""

import json
import os
import shutil
import subprocess
import sys

import psutil
import pytest

from scaling.cluster import limits
from scaling.cluster.local_node import this_node

GIB = 1 << 30
# It shows the GPUs that CUDA_VISIBLE_DEVICES names, as CUDA does: of MIG slices, only the first.
DRIVER = r"""
#include <stdlib.h>
#include <string.h>
static const char *names[] = {"0", "1", "MIG-a", "MIG-b"};
static const size_t gib[] = {16, 80, 20, 10};
static const int major[] = {7, 9, 9, 9};
static int shown[4], count;
int cuInit(int flags) {
    if (getenv("BROKEN")) return 803;
    char *visible = strdup(getenv("CUDA_VISIBLE_DEVICES") ? getenv("CUDA_VISIBLE_DEVICES") : "0,1");
    for (char *name = strtok(visible, ","); name && !(count && *name == 'M'); name = strtok(NULL, ","))
        for (int n = 0; n < 4; n++) if (!strcmp(name, names[n])) shown[count++] = n;
    return count ? 0 : 100;
}
int cuGetErrorName(int status, const char **name) { *name = "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"; return 0; }
int cuDeviceGetCount(int *out) { *out = count; return 0; }
int cuDeviceGet(int *out, int ordinal) { *out = shown[ordinal]; return 0; }
int cuDeviceTotalMem_v2(size_t *out, int device) { *out = gib[device] << 30; return 0; }
int cuDeviceGetAttribute(int *out, int key, int device) { *out = key == 75 ? major[device] : 0; return 0; }
"""
PROGRAM = """
import json
from scaling.cluster.compute import Compute
from scaling.cluster.executor import Executor
from scaling.cluster.local_node import this_node, unused_accelerators

node, executor = this_node(), Executor(None, Compute(workers=1))
facts = node.accelerators, node.accelerator_memory / 2**30, executor.has_bfloat16
print(json.dumps([*facts, executor.device_count(), unused_accelerators()]))
"""


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    if sys.platform != "linux" or not shutil.which("cc"):
        pytest.skip("needs Linux and a C compiler")
    folder = tmp_path_factory.mktemp("driver")
    build = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", folder / "libcuda.so.1"]
    subprocess.run(build, input=DRIVER, text=True, check=True)
    (folder / "jax_cuda12_plugin.py").touch()

    def ask(**settings):
        own = {name: value for name, value in os.environ.items() if not name.startswith(("CUDA_", "XLA_"))}
        settings |= {"LD_LIBRARY_PATH": str(folder), "PYTHONPATH": str(folder)}
        return json.loads(subprocess.check_output([sys.executable, "-c", PROGRAM], env=own | settings))

    return ask


@pytest.mark.parametrize(
    ("settings", "count", "gib", "bfloat16"),
    [
        ({}, 2, 16, False),
        ({"CUDA_VISIBLE_DEVICES": "1"}, 1, 80, True),
        ({"CUDA_VISIBLE_DEVICES": "MIG-a,MIG-b"}, 2, 10, True),
        ({"CUDA_VISIBLE_DEVICES": "1", "XLA_CLIENT_MEM_FRACTION": "0.45"}, 1, 40, True),
        ({"CUDA_VISIBLE_DEVICES": "7"}, 0, 0, False),
    ],
)
def test_the_gpus_are_those_that_cuda_shows_and_one_worker_uses_one(machine, settings, count, gib, bfloat16):
    assert machine(**settings) == [count, gib, bfloat16, 1, None]


def test_a_driver_that_fails_is_named(machine):
    count, *_, said = machine(BROKEN="1")
    assert (count, "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH" in said) == (0, True)


@pytest.mark.parametrize(
    ("groups", "files", "variables"),
    [
        ("0::/", {"memory.max": GIB, "cpu.max": "150000 100000"}, {}),
        (
            "0::/job/step",
            {"job/memory.max": GIB, "job/cpu.max": "1000 1000", "job/step/memory.max": "max"},
            {},
        ),
        (
            "4:memory:/job\n2:cpu,cpuacct:/not/mounted",
            {"memory/job/memory.limit_in_bytes": GIB, "cpu/cpu.cfs_quota_us": 9, "cpu/cpu.cfs_period_us": 9},
            {},
        ),
        ("0::/", {"cpu.max": "max 1000"}, {"SLURM_MEM_PER_NODE": "1024", "SLURM_CPUS_ON_NODE": "1"}),
        ("", {}, {"SLURM_MEM_PER_CPU": "1024", "SLURM_CPUS_ON_NODE": "1"}),
    ],
)
def test_a_containers_or_a_jobs_limits_count(saved, tmp_path, monkeypatch, groups, files, variables):
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)
    unlimited = psutil.virtual_memory().total, len(limits.allowed_cores())
    assert (limits.usable_memory(tmp_path), limits.usable_cores(tmp_path)) == unlimited
    saved("proc/self/cgroup", groups)
    for name, value in files.items():
        saved(f"sys/fs/cgroup/{name}", f"{value}\n")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert (limits.usable_memory(tmp_path), limits.usable_cores(tmp_path)) == (GIB, 1)


def test_a_private_ray_is_given_no_more_than_the_limit(monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "1024")
    assert GIB / 2 < this_node().memory < GIB
