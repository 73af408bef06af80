"""Placement as pure functions. The nodes are made up: declaring a TPU to Ray makes it call a cloud."""

from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scaling import InputError
from scaling.cluster.compute import Compute
from scaling.cluster.gpus import Gpus
from scaling.cluster.growth import request_to_grow, waiting_groups
from scaling.cluster.nodes import accelerator_trouble, node_of
from scaling.cluster.placement import Node, ResourceRequest, bin_pack, place
from scaling.cluster.queue import ClusterTask, Queue
from scaling.data import split
from scaling.models import TransformerConfig
from scaling.runner.training import requirements_for
from scaling.training import Run
from scaling.training.layout import layouts

GB = 1e9


def gpus(name, count=8, memory=80, model="H100"):
    return Node(name, name, 64, 2000 * GB, "gpu", count, memory * GB, model)


def tpu_slice(name, hosts=4, model="TPU-V6E"):
    labels = {
        "ray.io/accelerator-type": model,
        "ray.io/tpu-topology": "4x4",
        "ray.io/tpu-slice-name": name,
    }
    entry = {
        "NodeManagerAddress": name,
        "Resources": {"CPU": 100, "TPU": 4, "memory": 700 * GB},
        "Labels": labels,
    }
    return [node_of(entry | {"NodeID": f"{name}{host}"}, Gpus()) for host in range(hosts)]


@pytest.fixture(scope="module")
def requirements(chain_corpus):
    def of(params, tokens=10**7, runs=1):
        run = Run.plan(split(chain_corpus), TransformerConfig.of_size(int(params)), tokens=int(tokens))
        return requirements_for(
            run, layouts({replace(run, seed=seed): 4 for seed in range(runs)}, packed=True)[run]
        )

    return of


def test_small_runs_are_packed_as_widely_as_there_are_runs_by_one_worker_for_each_gpu(requirements):
    found = [place(requirements(1e4, 1e5, runs), [gpus("a")], "gpu") for runs in (1, 5, 40, 3000)]
    assert [one.pack for one in found] == [1, 8, 48, 1024]
    assert {one.request for one in found} == {place(requirements(1e7), [gpus("a")], "gpu").request}
    assert found[0].request.each == 1
    assert place(requirements(1e4, 1e5, 3000), [gpus("a", 1, 4)], "gpu").pack < 1024


def test_larger_runs_get_more_gpus(requirements):
    nodes = [gpus("a"), gpus("b")]
    medium, large, huge = (place(requirements(size, runs=3), nodes, "gpu") for size in (1e8, 5e9, 1e10))
    assert (medium.request.each, medium.request.hosts, medium.pack) == (1, 1, 1)
    assert (large.request.hosts, large.request.each, large.shards) == (1, 4, 4)
    assert (huge.request.devices, huge.shards) == (8, 8)


def test_a_long_run_is_spread_without_sharding_its_state(requirements):
    found = place(requirements(1e8, 1e11), [gpus("a"), gpus("b")], "gpu")
    assert (found.request.hosts, found.request.each, found.shards) == (2, 8, 1)


def test_a_run_goes_only_to_models_that_hold_it(requirements):
    nodes = [gpus("a", 1), gpus("b", 1, 16, "T4")]
    assert place(requirements(1e9), nodes, "gpu").request.models == ("H100",)
    assert place(requirements(3e7), nodes, "gpu").request.models == ()


def test_tpus_come_as_chips_or_as_whole_slices(requirements):
    nodes = [*tpu_slice("a"), *tpu_slice("b"), *tpu_slice("partial", 3)]
    chip, whole = (place(requirements(size), nodes, "tpu").request for size in (1e5, 3e9))
    assert (chip.hosts, chip.each, whole.hosts, whole.each) == (1, 1, 4, 4)
    assert bin_pack({whole: 3, chip: 99}, nodes) == {
        replace(whole, slice="a"): 1,
        replace(whole, slice="b"): 1,
        chip: 12,
    }
    with pytest.raises(InputError, match="GB on TPUs"):
        place(requirements(3e9), tpu_slice("partial", 3), "tpu")


@pytest.mark.parametrize(
    ("model", "name"),
    [
        ("V2", "V2"),
        ("V3", "V3"),
        ("V4", "V4"),
        ("V5LITEPOD", "V5E"),
        ("V5P", "V5P"),
        ("V6E", "V6E"),
        ("V7X", "7X"),
    ],
)
def test_each_tpu_has_the_devices_and_the_memory_that_jax_knows_it_by(requirements, model, name):
    from jax._src.pallas.mosaic.tpu_info import ChipVersion, get_tpu_info_for_chip

    chip, nodes = ChipVersion[f"TPU_{name}"], tpu_slice("a", model=f"TPU-{model}")
    cores = chip.num_physical_tensor_cores_per_chip
    joined = cores if chip.supports_megacore else 1  # cores that are one device
    memory = joined * get_tpu_info_for_chip(chip, joined).hbm_capacity_bytes
    assert nodes[0].accelerator_memory == pytest.approx(memory, rel=0.02)
    small, whole = place(requirements(1e5), nodes, "tpu"), place(requirements(1e8, 1e11), nodes, "tpu")
    assert (small.request.devices, small.request.is_met_by(cores // joined)) == (1, True)
    assert (whole.request.hosts, whole.request.devices) == (4, 16 * cores // joined)


def test_a_node_that_counts_half_chips_or_cannot_use_its_gpus_is_refused():
    def trouble(resources, model="", gpus=None):
        entry = {"NodeID": "", "NodeManagerAddress": "", "Labels": {"ray.io/accelerator-type": model}}
        return accelerator_trouble(entry | {"Resources": {"CPU": 1} | resources}, gpus or Gpus())

    assert '{"TPU": 4}' in trouble({"TPU": 8}, "TPU-V7X")
    assert "no driver" in trouble({"GPU": 1}, gpus=Gpus(trouble="no driver"))
    assert trouble({"TPU": 4}, "TPU-V7X") is trouble({"TPU": 8}, "TPU-V6E") is None


def test_an_autoscaler_is_asked_for_the_fewest_nodes_that_hold_a_run(requirements):
    def asked(size, seen, device, tokens=1e7, **compute):
        request = request_to_grow(requirements(size, tokens), seen, device, Compute(**compute))
        return request and (request.hosts, request.each)

    assert asked(5e9, [gpus("a", 1)], "gpu") == asked(5e9, [gpus("a", 1)], "gpu", tokens=1e12) == (4, 1)
    assert asked(1e6, [gpus("a", 2)], "gpu", devices=8) == (4, 2)
    assert asked(3e9, tpu_slice("partial", 1), "tpu") == (4, 4)
    assert asked(1e4, [], "gpu") == (1, 1)
    assert asked(1e6, tpu_slice("a"), "tpu", devices=32) is None  # a run does not span slices
    larger = request_to_grow(requirements(1e9), [Node("a", "a", 8, 16 * GB)], "cpu", Compute())
    assert larger.memory > 40 * GB


def test_groups_that_wait_double_a_cluster_up_to_the_most_workers():
    one, wide = ResourceRequest(1, 1, 1, "gpu"), ResourceRequest(4, 8, 1, "gpu")
    assert waiting_groups({wide: 9}, Counter({wide: 2}), [], None) == {wide: 2}
    assert waiting_groups({one: 9}, Counter({one: 4}), [wide], None) == {wide: 1, one: 4}
    assert waiting_groups({one: 9}, Counter({one: 4}), [], 6) == {one: 2}
    assert not waiting_groups({one: 9}, Counter({one: 4}), [wide], 4)


def test_tpu_hosts_of_different_slices_are_never_started_as_one():
    request, nodes = ResourceRequest(4, 4, 1, "tpu"), [*tpu_slice("a"), *tpu_slice("b")]
    assert (request.can_span(nodes[:4]), request.can_span(nodes[2:6])) == (True, False)


@pytest.mark.parametrize(
    ("size", "node", "device", "devices", "cause"),
    [
        (1e4, Node("a", "a", 8, 16 * GB), "gpu", None, "no GPU"),
        (1e4, gpus("a"), "tpu", None, "no TPU"),
        (1e9, Node("a", "a", 8, 16 * GB), "cpu", None, "no machine has over 16 GB"),
        (1e10, gpus("a", 2), "gpu", None, "there are 2 with 160 GB"),
        (1e6, gpus("a", 2), "gpu", 4, "4 GPUs"),
    ],
)
def test_what_nothing_satisfies_is_named(requirements, size, node, device, devices, cause):
    with pytest.raises(InputError, match=cause):
        place(requirements(size), [node], device, devices)


@given(
    st.lists(st.tuples(st.integers(1, 16), st.integers(0, 8), st.integers(1, 64)), min_size=1, max_size=6),
    st.dictionaries(
        st.tuples(st.sampled_from([1, 2]), st.sampled_from([1, 2, 4]), st.integers(1, 8)),
        st.integers(1, 40),
    ),
)
def test_crews_never_exceed_the_wishes_or_the_nodes(machines, wanted):
    nodes = [Node(str(n), "", cpus, memory, "gpu", count) for n, (cpus, count, memory) in enumerate(machines)]
    demand = Counter({ResourceRequest(*sizes, "gpu"): count for sizes, count in wanted.items()})
    worker_groups = bin_pack(demand, nodes)
    assert worker_groups <= demand
    for place_, resource in enumerate(["CPU", "GPU", "memory"]):
        used = sum(request.hosts * request.resources()[resource] for request in worker_groups.elements())
        assert used <= sum(machine[place_] for machine in machines)
    for request in demand:
        holders = sum(count >= request.each and memory >= request.memory for _, count, memory in machines)
        assert bool(bin_pack({request: 1}, nodes)) == (holders >= request.hosts)


def test_the_longest_go_first_counting_what_waits_on_them_and_short_ones_keep_to_their_group():
    sizes = [
        ("short", "a", 1),
        ("shorter", "a", 0.5),
        ("other", "b", 5),
        ("long", "c", 100),
        ("parent", "d", 2),
    ]
    tasks = [ClusterTask(key, key, kind, None, seconds) for key, kind, seconds in sizes]
    queue, order = Queue([*tasks, ClusterTask("child", "child", "d", None, 200, after="parent")]), []
    while queue.pending:
        [task] = queue.take(queue.choose(queue.pending, ("a", None), []), 1)
        order.append(task.key)
        queue.put(queue.after(task))
    assert order == ["parent", "child", "long", "short", "shorter", "other"]
