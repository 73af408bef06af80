"""The cluster files, against their tools' schemas. tests/multi_node runs node.sh with a real Ray."""

import json
import os
import re
import shutil
import subprocess
import sys
from importlib.metadata import distribution, version
from pathlib import Path

import jsonschema
import kubernetes_validate
import pytest
import yaml

LAUNCH = Path(__file__).parents[1] / "launch"


def test_the_file_for_machines_fits_rays_schema():
    schema = json.loads(distribution("ray").locate_file("ray/autoscaler/ray-schema.json").read_text())
    jsonschema.validate(yaml.safe_load((LAUNCH / "machines.yaml").read_text()), schema)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("name", ["kuberay-gpu", "kuberay-tpu"])
def test_kuberays_pods_and_policy_fit_kubernetes_schemas_and_are_closed(name):
    cluster, policy = yaml.safe_load_all((LAUNCH / f"{name}.yaml").read_text())
    spec = cluster["spec"]
    for group in (spec["headGroupSpec"], *spec["workerGroupSpecs"]):
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}} | group["template"]
        kubernetes_validate.validate(pod, "1.33", strict=True)
    kubernetes_validate.validate(policy, "1.33", strict=True)
    assert (spec["authOptions"]["mode"], spec["headGroupSpec"]["serviceType"]) == ("token", "ClusterIP")
    assert policy["spec"]["podSelector"]["matchLabels"] == {"ray.io/cluster": cluster["metadata"]["name"]}
    assert spec["rayVersion"] == version("ray")


def closed(schema):
    """Kubernetes drops a field that a schema does not name, where JSON Schema lets it pass."""
    if not isinstance(schema, dict):
        return schema
    inner = {key: closed(value) for key, value in schema.items()}
    return (
        inner | {"additionalProperties": False}
        if schema.get("type") == "object" and "properties" in schema
        else inner
    )


@pytest.mark.parametrize("name", ["kuberay-gpu", "kuberay-tpu"])
def test_the_clusters_fit_kuberays_schema(name):
    if not (file := os.environ.get("KUBERAY_CRD")):
        pytest.skip("KUBERAY_CRD does not name KubeRay's ray.io_rayclusters.yaml")
    cluster, _ = yaml.safe_load_all((LAUNCH / f"{name}.yaml").read_text())
    definition = yaml.load(Path(file).read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))["spec"]
    [schema] = [
        closed(served["schema"]["openAPIV3Schema"])
        for served in definition["versions"]
        if f"{definition['group']}/{served['name']}" == cluster["apiVersion"]
    ]
    validator = jsonschema.Draft4Validator(schema)
    validator.validate(cluster)
    cluster["spec"]["workerGroupSpecs"][0]["maxReplica"] = 1
    assert not validator.is_valid(cluster)


def test_the_image_finds_the_driver_where_gke_mounts_it():
    settings = " ".join(re.findall(r"(?m)^ENV (.*)", (LAUNCH / "Dockerfile").read_text()))
    paths = {name: value.split(":") for name, _, value in (one.partition("=") for one in settings.split())}
    assert {"$PATH", "/usr/local/nvidia/bin"} <= set(paths["PATH"])
    assert "/usr/local/nvidia/lib64" in paths["LD_LIBRARY_PATH"]


@pytest.fixture
def shell(tmp_path):
    """Run a command with `tmp_path` for a home, and with stand-ins, not this environment, on its path."""

    def run(command, stand_ins, folder="bin", **settings):
        (programs := tmp_path / folder).mkdir(parents=True, exist_ok=True)
        for name, body in stand_ins.items():
            (programs / name).write_text(f"#!/bin/sh\n{body}\n")
            (programs / name).chmod(0o755)
        settings |= {"PATH": f"{programs}:{os.defpath}", "HOME": str(tmp_path)}
        return subprocess.run(
            ["bash", "-ec", command],
            env=settings,
            cwd=LAUNCH.parent,
            capture_output=True,
            text=True,
            timeout=60,
        )

    return run


NOTE = 'echo "$(basename "$0") $* mode=${RAY_AUTH_MODE:-} token=${#RAY_AUTH_TOKEN}" >> ~/calls'
SLURM = {
    "scontrol": "echo one; echo two",
    "srun": 'ON="${4#*=}"; export ON; shift 4; exec "$@"',
    # As on Debian, each machine knows its own name as a loopback address.
    "getent": 'case "$2" in "${ON:-one}") echo 127.0.1.1 ;; one) echo 192.0.2.1 ;; *) echo 192.0.2.2 ;; esac',
    "sleep": "exec /bin/sleep 0.02",
    "python": "case $2 in *secrets*) printf %064d 0 ;; esac",
    "ray": f'if [ "$1" = status ]; then sed "s/^/ 1 node_/" ~/calls; else {NOTE}; fi',
    "scaling": NOTE,
}
SBATCH = "SLURM_JOB_NODELIST= SLURM_CPUS_ON_NODE=4 bash launch/slurm.sbatch 'a b.toml' /shared/out"


def test_the_slurm_script_starts_a_closed_head_and_workers_and_then_the_study(shell, tmp_path):
    """Slurm, Ray and the study are stand-ins, which note how they were called."""
    assert shell(SBATCH, SLURM).returncode == 0
    head, worker, study = (tmp_path / "calls").read_text().splitlines()
    assert (
        worker == "ray start --address 192.0.2.1:6379 --node-ip-address 192.0.2.2 --block mode=token token=64"
    )
    assert head.startswith("ray start --head --port 6379 --dashboard-host 127.0.0.1")
    assert head.endswith("--node-ip-address 192.0.2.1 --block mode=token token=64")
    assert study.startswith("scaling run a b.toml --out /shared/out --address 192.0.2.1:6379 ")
    assert (tmp_path / "ray_bootstrap_config.yaml").exists()


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        ({"ray": '[ "$1" != status ] || echo " 1 node_head"'}, "Only 1 of 2 nodes joined"),
        ({"ray": "exit 1"}, "head did not start"),
        ({"getent": "echo 127.0.1.1"}, "no IPv4 address that other nodes can reach"),
    ],
)
def test_the_slurm_script_runs_no_study_without_all_its_nodes(shell, tmp_path, broken, cause):
    done = shell(SBATCH, SLURM | broken)
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
    assert not (tmp_path / "calls").exists()


@pytest.mark.parametrize("role", ["head", "worker"])
def test_the_machines_can_be_brought_up_twice(shell, tmp_path, role):
    """The stand-in for Ray, like Ray, does not start where it is running."""
    shutil.copytree(LAUNCH, tmp_path / "civ-scaling/launch")
    commands = yaml.safe_load((LAUNCH / "machines.yaml").read_text())[f"{role}_start_ray_commands"]
    ray = 'if [ "$1" = start ]; then mkdir ~/running; else rm -rf ~/running; fi'
    stand_ins = {"ray": ray, "python": ":"}
    settings = {"RAY_AUTH_TOKEN": "token", "RAY_HEAD_IP": "192.0.2.1"}
    done = shell("\n".join(commands * 2), stand_ins, "civ-scaling-venv/bin", **settings)
    assert (done.returncode, (tmp_path / "running").exists()) == (0, True), done.stderr


def test_a_head_without_the_extra_is_refused_unless_it_is_to_have_no_dashboard(shell, saved, tmp_path):
    saved("site/ray.py", "")
    stand_ins = {"python": f'PYTHONPATH=~/site exec "{sys.executable}" -S "$@"', "ray": NOTE}
    done = shell("launch/node.sh head", stand_ins)
    assert (done.returncode, (tmp_path / "calls").exists()) == (2, False)
    assert "pip install '.[cluster]'" in done.stderr
    assert shell("launch/node.sh head --include-dashboard false", stand_ins).returncode == 0


@pytest.fixture
def clone(tmp_path):
    """As much of the project as bin/install reads."""
    (tmp_path / "clone/bin").mkdir(parents=True)
    for name in ("bin/install", "pyproject.toml", "constraints.txt"):
        shutil.copy(LAUNCH.parent / name, tmp_path / "clone" / name)
    return tmp_path / "clone"


def python_that(pretence=""):
    """A stand-in that runs code after the `pretence`, and makes an environment whose pip fails."""
    return f"""case $1$2 in
        -mvenv) mkdir -p .venv/bin && cp "$0" .venv/bin/python && cp "$0" .venv/bin/pip ;;
        -mpip) exit 1 ;;
        *) exec "{sys.executable}" -S -c "import platform, sys; {pretence}\n$2" ;;
    esac"""


@pytest.mark.parametrize(
    ("pretence", "cause"),
    [
        ("sys.version_info = (3, 15, 0)", "needs Python 3.11 to 3.14"),
        ("platform.system, platform.machine = lambda: 'Darwin', lambda: 'x86_64'", "Apple silicon"),
        ("", "pip failed"),
    ],
)
def test_an_install_that_cannot_work_says_why_and_leaves_nothing(shell, clone, pretence, cause):
    done = shell(f"{clone}/bin/install", {"mine": python_that(pretence)}, PYTHON="mine")
    assert (done.returncode, cause in done.stderr, (clone / ".venv").exists()) == (2, True, False)


def test_an_environment_that_was_there_is_kept_and_another_python_is_refused(shell, clone):
    shell(":", dict.fromkeys(["python", "pip"], python_that()), "clone/.venv/bin")
    assert "pip failed" in shell(f"{clone}/bin/install", {}).stderr
    other = {"mine": python_that("sys.version = 'other'")}
    assert "made with another Python" in shell(f"{clone}/bin/install", other, PYTHON="mine").stderr
    assert (clone / ".venv/bin/pip").exists()
