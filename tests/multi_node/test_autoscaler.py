"""Ray's real autoscaler, on a head of its own. The nodes that it launches are processes on that host."""

import csv
import io
import json
import os
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

HOST, WAIT = "10.77.0.6", 12
HEAD_ID = "f" * 51 + "00000"  # the fake provider's
CLUSTER = {
    "cluster_name": "elastic",
    "max_workers": 2,
    "idle_timeout_minutes": 5,
    "provider": {
        "type": "external",
        "module": "slow_provider.SlowProvider",
        "launch_seconds": WAIT + 2,
        "gcs_address": f"{HOST}:6379",
        "use_node_id_as_ip": True,
        "disable_node_updaters": True,
        "disable_launch_config_check": True,
    },
    "available_node_types": {
        "ray.head.default": {"resources": {}, "node_config": {}, "max_workers": 0},
        "worker": {
            "resources": {"CPU": 1, "memory": 4 << 30, "object_store_memory": 100 << 20},
            "node_config": {},
            "min_workers": 0,
            "max_workers": 2,
        },
    },
    "head_node_type": "ray.head.default",
    "auth": {},
    "file_mounts": {},
    "cluster_synced_files": [],
    "upscaling_speed": 1.0,
    **{f"{role}_start_ray_commands": [] for role in ("head", "worker")},
    **{f"{kind}_commands": [] for kind in ("initialization", "setup", "head_setup", "worker_setup")},
}
STUDY = f"""
name = "grown"
seeds = 1
[corpora]
chain = {{ markov = {{ symbols = "50k" }} }}
[sweep]
params = [200]
tokens = 20_000
[compute]
devices = 2
wait = {WAIT}
"""


@pytest.fixture
def elastic(site):
    """AUTOSCALER_V2=0 takes Ray's older autoscaler."""
    (file := site.folder / "elastic/cluster.json").write_text(json.dumps(CLUSTER))
    settings = {
        "PYTHONPATH": Path(__file__).parent,
        "RAY_FAKE_CLUSTER": 1,
        "RAY_enable_autoscaler_v2": os.environ.get("AUTOSCALER_V2", 1),
        "RAY_CLOUD_INSTANCE_ID": HEAD_ID,
        "RAY_OVERRIDE_NODE_ID_FOR_TESTING": HEAD_ID,
        "AUTOSCALER_UPDATE_INTERVAL_S": 1,
    }
    role = ["head", "--num-cpus", 0, "--dashboard-host", HOST, "--autoscaling-config", file]
    site.boot_node("elastic", role, settings)
    site.wait_for(lambda: site.nodes(HOST) == 1)
    yield f"http://{HOST}:8265"
    site.kill("elastic")


def test_a_cluster_with_no_workers_grows_to_a_run_on_two_nodes_that_are_slow_to_start(site, elastic):
    (site.client_files / "grown.toml").write_text(STUDY)
    said = site.scaling("submit", "grown.toml", "--address", elastic, "--out", "s3://studies/grown").stdout
    assert "Waiting for 1 node that is starting" in said
    [row] = csv.DictReader(io.StringIO(site.curl("http://10.77.0.1:8333/studies/grown/runs.csv").stdout))
    assert (row["devices"], site.nodes(HOST)) == ("2", 3)
