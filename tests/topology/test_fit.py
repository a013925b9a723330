import json
from fractions import Fraction

import pytest

from nfd.api.topology import Attribute, NodeResourceTopology, Resource, Zone
from nfd.formats.quantity import parse_quantity
from nfd.topology.fit import check_fit
from nfd.topology.parsed import format_amount, parse_topology
from tests.topology.workloads import read_workload

ZONES = {
    "node-0": {"cpu": "4", "memory": "8Gi", "x.io/vf": "2"},
    "node-1": {"cpu": "6", "memory": "4Gi", "x.io/gpu": "1"},
}
NODE = {"cpu": "16", "memory": "16Gi", "x.io/vf": "2", "x.io/gpu": "1", "x.io/tun": "9", "hugepages-2Mi": "1Gi"}


def container(qos, text):
    """From "init cpu=2 gpu=1". A Guaranteed one asks for 1Gi unless it says otherwise."""
    pairs = dict(word.split("=") for word in text.split() if "=" in word)
    amounts = {f"x.io/{name}" if name in ("vf", "gpu", "tun", "none") else name: each for name, each in pairs.items()}
    resources = {"limits": {"memory": "1Gi"} | amounts} if qos == "Guaranteed" else {"requests": amounts}
    return {"name": "c", "resources": resources, **({"restartPolicy": "Always"} if "sidecar" in text else {})}


def fit_result(pod, scope="container", policy="single-numa-node", zones=ZONES, node=NODE, **spec):
    qos, _, containers = pod.partition(": ")
    for text in containers.split(" + "):
        key = "initContainers" if text.startswith(("init", "sidecar")) else "containers"
        spec.setdefault(key, []).append(container(qos, text))
    workload = read_workload(json.dumps({"kind": "Pod", "spec": spec}), "pod.json")
    assert workload.qos == qos
    topology = NodeResourceTopology(
        attributes=[Attribute("topologyManagerPolicy", policy), Attribute("topologyManagerScope", scope)],
        zones=[
            Zone(name, "Node", resources=[Resource(key, available=left) for key, left in resources.items()])
            for name, resources in zones.items()
        ],
    )
    return check_fit(workload, parse_topology(topology), node and {key: parse_quantity(v) for key, v in node.items()})


@pytest.mark.parametrize(
    ("pod", "by_container", "by_pod"),
    [
        ("Guaranteed: cpu=4", True, True),
        ("Guaranteed: cpu=7", False, False),
        ("Guaranteed: cpu=4100m memory=6Gi", False, False),
        ("Guaranteed: cpu=4 + cpu=4", True, False),
        ("Guaranteed: cpu=3 + cpu=4 + cpu=3", False, False),
        ("Guaranteed: cpu=2 gpu=1", True, True),
        ("Guaranteed: cpu=2 gpu=1 memory=6Gi", False, False),
        ("Guaranteed: init cpu=6 + cpu=6", True, True),
        ("Guaranteed: init cpu=7 + cpu=1", False, False),
        ("Guaranteed: sidecar cpu=6 + cpu=6", True, True),
        ("Guaranteed: cpu=1 tun=5 ephemeral-storage=1Gi", True, True),
        ("Guaranteed: cpu=1 none=1", False, False),
        ("Burstable: cpu=20 memory=64Gi", True, True),
        ("Burstable: cpu=1 gpu=2", False, False),
        ("Burstable: cpu=1 gpu=1 vf=1", False, False),
        ("Burstable: cpu=1 hugepages-2Mi=2Mi", False, False),
        ("BestEffort: gpu=1 + gpu=1", False, False),
    ],
)
def test_results_equal_those_of_the_plugin(pod, by_container, by_pod):
    assert (fit_result(pod, "container").fits, fit_result(pod, "pod").fits) == (by_container, by_pod)


@pytest.mark.parametrize(
    ("pod", "reason"),
    [
        ("Guaranteed: cpu=4 + cpu=4", 'container "c" in node-0, container "c" in node-1'),
        ("Burstable: cpu=1 none=0", "nothing that it asks for is pinned"),
        ("BestEffort: hugepages-2Mi=2Mi", "not checked: a BestEffort pod without devices"),
        ("Guaranteed: cpu=1 none=1", 'cannot align container "c": the Node has no x.io/none'),
        ("Guaranteed: init cpu=7 + cpu=1", 'cannot align init container "c": it needs 7 cpu in one zone; node-0 has 4'),
        ("Guaranteed: sidecar cpu=7 + cpu=1", 'cannot align sidecar container "c"'),
        ("Guaranteed: cpu=5 memory=6Gi", "6Gi memory in one zone; of the zones with enough cpu, node-1 has 4Gi"),
    ],
)
def test_reasons(pod, reason):
    assert reason in fit_result(pod).reason


def test_overhead_counts_in_pod_scope_alone():
    assert fit_result("Guaranteed: cpu=6", "container", overhead={"cpu": "250m"}).fits
    assert fit_result("Guaranteed: cpu=6", "pod", overhead={"cpu": "250m"}).reason.startswith(
        "cannot align pod: it needs 6.25"
    )


def test_the_lowest_zone_is_taken_and_zones_that_the_plugin_skips_do_not_count():
    roomy = {"cpu": "8", "memory": "8Gi"}
    assert fit_result("Guaranteed: cpu=1", zones={"node-10": roomy, "node-2": roomy}).reason.endswith("node-2")
    assert not fit_result("Guaranteed: cpu=8", zones=ZONES | {"node-65": roomy, "socket-0": roomy}).fits


def test_without_the_node_a_device_that_no_zone_lists_is_taken_to_exist():
    assert fit_result("Guaranteed: cpu=1 none=1", node=None).fits


@pytest.mark.parametrize(
    ("pod", "settings", "fits", "caveat"),
    [
        ("Guaranteed: sidecar cpu=6 + cpu=6", {}, True, "sidecars keep their resources"),
        ("Guaranteed: sidecar cpu=4 + cpu=4", {"scope": "pod"}, True, "sidecars keep their resources"),
        ("Guaranteed: sidecar cpu=5 + init cpu=6 + cpu=1", {}, True, "sidecars keep their resources"),
        ("Burstable: memory=1Mi", {"zones": {"node-0": {"cpu": "4"}}}, False, "memory manager is off"),
        ("Burstable: cpu=1", {"zones": {"node-0": {"memory": "4"}}}, False, "CPU manager is off"),
        ("Guaranteed: cpu=4100m memory=6Gi", {}, False, "fractional CPUs"),
        ("Burstable: cpu=20", {}, True, "it needs 20 cpu, the Node has 16"),
        ("Burstable: cpu=1 none=1", {"policy": "best-effort"}, True, "it needs 1 x.io/none, the Node has 0"),
        ("Burstable: cpu=1", {"resources": {"requests": {"cpu": 24}}}, True, "it needs 24 cpu, the Node has 16"),
        ("Guaranteed: cpu=7", {"policy": "restricted"}, True, "the kubelet rejects a pod that it cannot align"),
    ],
)
def test_disagreements_with_the_kubelet_are_pointed_out(pod, settings, fits, caveat):
    found = fit_result(pod, **settings)
    assert found.fits == fits
    assert [caveat in each for each in found.caveats] == [True]


@pytest.mark.parametrize(
    "pod",
    [
        "Guaranteed: cpu=7",
        "Guaranteed: sidecar cpu=4 + cpu=6",
        "Guaranteed: init cpu=6 + sidecar cpu=5 + cpu=1",
        "Guaranteed: cpu=500m memory=9Gi",
        "Burstable: cpu=1 hugepages-1Gi=1Gi",
    ],
)
def test_no_caveat_where_they_agree(pod):
    assert fit_result(pod).caveats == []


@pytest.mark.parametrize("policy", ["none", "best-effort", "restricted"])
def test_other_policies_pass(policy):
    assert fit_result("Guaranteed: cpu=7", policy=policy).fits


@pytest.mark.parametrize(
    ("resource", "amount", "shown"),
    [
        ("memory", 2**32 - 1, "3.99Gi"),
        ("memory", 0, "0"),
        ("hugepages-2Mi", 100 * 2**20, "100Mi"),
        ("cpu", Fraction(41, 10), "4.1"),
        ("x.io/vf", 2048, "2048"),
        ("x.io/vf", -1, "-1"),
    ],
)
def test_amounts_are_readable_and_never_rounded_up(resource, amount, shown):
    assert format_amount(resource, Fraction(amount)) == shown
