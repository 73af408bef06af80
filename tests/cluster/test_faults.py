"""Waiting, probing and blaming, without Ray."""

import pytest

from scaling import InputError
from scaling.cluster.compute import Compute
from scaling.cluster.faults import Faults, is_lost_peer
from scaling.cluster.nodes import Cluster, inspect
from scaling.cluster.queue import ClusterTask, Queue
from scaling.cluster.waiting import Wait
from scaling.cluster.worker import MissingDeviceError
from scaling.storage.folder import Folder


@pytest.mark.parametrize(
    ("message", "lost"),
    [
        ("UNKNOWN: Gloo all-reduce failed: [pair.cc:547] Connection closed by peer [10.0.0.2]:1", True),
        ("INTERNAL: NCCL operation failed: remote process exited or there was a network error", True),
        ("UNAVAILABLE: The following tasks are unhealthy (stopped sending heartbeats)", True),
        ("INTERNAL: ptxas exited with non-zero error code 65280", False),
        ("INTERNAL: NCCL operation ncclCommInitRank failed: invalid usage", False),
        ("UNKNOWN: CUDNN_STATUS_EXECUTION_FAILED", False),
    ],
)
def test_only_a_broken_connection_counts_as_a_lost_host(message, lost):
    assert is_lost_peer(RuntimeError(message)) == lost


def test_devices_that_will_not_open_get_a_few_tries_and_then_stop_the_study():
    task = ClusterTask("key", "name", "kind", None, 1)
    faults, tries = Faults(Compute(retries=0), queue := Queue([task])), 0
    with pytest.raises(MissingDeviceError):
        while queue.pending:
            tries += 1
            assert not list(faults.raised(queue.take(task.affinity, 1), MissingDeviceError("busy")))
    assert (tries, task.errors) == (4, 0)


@pytest.mark.parametrize(("launch", "waited"), [(0, 300), (1000, 1300), (1e9, 3900)])
def test_the_wait_does_not_run_while_nodes_start_unless_they_never_come(launch, waited):
    now = 0
    wait = Wait(300, lambda: now)
    with pytest.raises(InputError, match="Gave up"):
        while True:
            now += 1
            wait.for_nodes("there is none", starting=2 if now <= launch else 0)
    assert now == pytest.approx(waited, abs=1)


def test_no_two_nodes_write_the_same_probe_and_none_is_left(tmp_path):
    """Google Cloud Storage takes one write a second to an object."""
    with Cluster(shared := Folder(tmp_path), "auto") as cluster:
        probes = cluster._probes
        [drivers] = probes.names()
        before = probes.read(drivers)
        assert not any(inspect(shared, probes, f"node{n}").trouble for n in range(16))
        assert (len(probes.names()), probes.read(drivers)) == (17, before)
    assert not shared.names()
