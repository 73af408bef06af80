"""The cluster files, against their tools' schemas. tests/cluster runs node.sh."""

import json
import os
import subprocess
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


def test_the_slurm_script_starts_a_closed_head_and_workers_and_then_the_study(tmp_path):
    """Slurm, Ray and the study are stand-ins, which note how they were called."""
    note = (
        f'echo "$(basename "$0") $* mode=${{RAY_AUTH_MODE:-}} token=${{#RAY_AUTH_TOKEN}}" >> {tmp_path}/calls'
    )
    stand_ins = {
        "scontrol": "echo 127.0.0.1; echo 127.0.0.2",
        "srun": 'shift 4; exec "$@"',
        "sleep": ":",
        "python": "printf %064d 0",
        "ray": f'if [ "$1" = status ]; then sed "s/^/ 1 node_/" {tmp_path}/calls; else {note}; fi',
        "scaling": note,
    }
    for name, body in stand_ins.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    settings = {
        "PATH": f"{tmp_path}:{os.defpath}",
        "HOME": str(tmp_path),
        "SLURM_JOB_NODELIST": "",
        "SLURM_CPUS_ON_NODE": "4",
        "RAY_PORT": "1",
    }
    command = ["bash", "launch/slurm.sbatch", "a b.toml", "/shared/out"]
    subprocess.run(command, env=settings, cwd=LAUNCH.parent, check=True, capture_output=True, timeout=60)
    worker, head, study = sorted((tmp_path / "calls").read_text().splitlines())
    assert worker == "ray start --address 127.0.0.1:1 --node-ip-address 127.0.0.2 --block mode=token token=64"
    assert head.startswith("ray start --head --port 1 --dashboard-host 127.0.0.1")
    assert head.endswith("mode=token token=64")
    assert study.startswith("scaling run a b.toml --out /shared/out --address 127.0.0.1:1 ")
    assert (tmp_path / "ray_bootstrap_config.yaml").exists()
