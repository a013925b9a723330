import msgspec
import pytest

from nfd.api.topology import Attribute, NodeResourceTopology
from nfd.topology.attributes import parse_manager
from nfd.topology.desired import PodPattern, TopologySettings, desired_topology, merge_into
from nfd.topology.fingerprint import EXCLUSIVE_PODS, fingerprint
from nfd.topology.kubelet import Devices, MemoryBlock, Pod, Resources, TopologyManager
from nfd.topology.sysfs import Machine, NumaNode

LONG = "kube-system/a-pod-name-that-is-longer-than-thirty-two-bytes-x7k2p"
NO_PODS = "pfp0v001ef46db3751d8e999"
MACHINE = Machine([NumaNode(0, frozenset(range(4)), (10,), {})], {"cpu_atom": "2-3"})


def built(manager=None, pods=(), **settings):
    return desired_topology(
        TopologySettings("n", **settings), MACHINE, manager or TopologyManager(), Resources(range(4)), pods
    )


def attributes(topology):
    return {each.name: each.value for each in topology.attributes}


@pytest.mark.parametrize(
    ("pods", "digest"),
    [
        ([], "ef46db3751d8e999"),
        (["default/a"], "73ac1f6debaedf3d"),
        (["a/default"], "388bf8a4b9bf0a18"),
        (["default/a", "default/b"], "dced628646ab6893"),
        (["default/b", "default/a"], "dced628646ab6893"),
        (["default/a", "default/a"], "654dcd2705309f5b"),
        ([LONG], "e9d27ddc1013e390"),
        (["default/a", "default/b", "telco/dpdk-0", LONG], "aacc4068ce50dcc7"),
        ([f"ns-{i % 7}/pod-{i}" for i in range(100)], "bb825bbdf2e078bf"),
    ],
)
def test_fingerprints_equal_those_of_the_schedulers_library(pods, digest):
    assert fingerprint(Pod(*name.split("/")) for name in pods) == f"pfp0v001{digest}"


def test_policy_options_are_published_and_attributes_keep_one_order():
    options = {"prefer-closest-numa-nodes": "T", "max-allowable-numa-nodes": "16", "some-future-count": "1"}
    assert list(attributes(built(TopologyManager("restricted", "pod", options))).items()) == [
        ("topologyManagerPolicy", "restricted"),
        ("topologyManagerScope", "pod"),
        ("topologyManagerOptionMaxAllowableNumaNodes", "16"),
        ("topologyManagerOptionPreferClosestNumaNodes", "true"),
        ("topologyManagerOptionSomeFutureCount", "1"),
        ("topologyManagerMaxNUMANodes", "16"),
        ("cpu_atom", "2-3"),
        ("nodeTopologyPodsFingerprint", NO_PODS),
        ("nodeTopologyPodsFingerprintMethod", "all"),
    ]


@pytest.mark.parametrize(
    ("policy", "scope", "level"),
    [
        ("single-numa-node", "container", "SingleNUMANodeContainerLevel"),
        ("single-numa-node", "pod", "SingleNUMANodePodLevel"),
        ("restricted", "container", "RestrictedContainerLevel"),
        ("best-effort", "pod", "BestEffortPodLevel"),
        ("none", "pod", "None"),
        ("restricted", "galaxy", "None"),
    ],
)
def test_the_deprecated_policy(policy, scope, level):
    assert built(TopologyManager(policy, scope)).topology_policies == [level]


@pytest.mark.parametrize(("namespace", "available"), [("*", "1"), ("default", "3"), ("", "4")])
def test_the_namespace_limits_the_accounting_but_not_the_fingerprint(namespace, available):
    pods = [Pod("default", "a", [Resources([0])]), Pod("telco", "b", [Resources([1]), Resources([2])])]
    topology = built(pods=pods, namespace=namespace)
    assert topology.zones[0].resources[0].available == available
    assert attributes(topology)["nodeTopologyPodsFingerprint"] == fingerprint(pods)


@pytest.mark.parametrize(
    ("container", "is_counted"),
    [
        (Resources(), False),
        (Resources([0]), True),
        (Resources(memory=[MemoryBlock("memory", 1, [0])]), True),
        (Resources(memory=[MemoryBlock("memory", 1, [])]), False),
        (Resources(devices=[Devices("x.io/a", ["1"], [-1, 0])]), True),
        (Resources(devices=[Devices("x.io/a", ["1"], [-1])]), False),
        (Resources(devices=[Devices("x.io/a", ["1"], [])]), False),
        (Resources(devices=[Devices("x.io/a", [], [0])]), False),
    ],
)
def test_the_exclusive_method_counts_pods_that_hold_something_in_a_zone(container, is_counted):
    found = attributes(built(pods=[Pod("default", "a", [Resources(), container])], fingerprint_method=EXCLUSIVE_PODS))
    assert found["nodeTopologyPodsFingerprint"] == ("pfp0v00173ac1f6debaedf3d" if is_counted else NO_PODS)
    assert found["nodeTopologyPodsFingerprintMethod"] == "with-exclusive-resources"


@pytest.mark.parametrize(
    ("namespace", "name", "is_excluded"),
    [
        ("*", "dpdk-?", True),
        ("tel*", "[^x]pdk-[0-3]", True),
        ("tel", "*", False),
        ("*", "[^d]*", False),
        ("", "*", False),
        ("*", "[", False),
    ],
)
def test_an_excluded_pod_is_in_neither_the_accounting_nor_the_fingerprint(namespace, name, is_excluded):
    pods = [Pod("telco", "dpdk-0", [Resources([1])])]
    assert built(pods=pods, excluded_pods=[PodPattern(namespace, name)]) == built(pods=[] if is_excluded else pods)


def test_stale_owned_attributes_are_removed_and_unmanaged_ones_stay():
    stale = ["topologyManagerOptionGone", "topologyManagerMaxNUMANodes", "nodeTopologyPodsFingerprint", "cpu_core"]
    unmanaged = [{"name": "cpu_vendor", "value": "acme"}, {"name": "rack", "value": "7"}]
    metadata = {"name": "n", "finalizers": ["x.io/keep"], "labels": {"a": "b"}}
    stored = {"metadata": metadata, "attributes": [{"name": name, "value": "1"} for name in stale] + unmanaged}
    topology = built(with_fingerprint=False)
    desired = merge_into(stored, topology)
    assert desired["attributes"] == msgspec.to_builtins(topology.attributes) + unmanaged
    assert desired["metadata"] == metadata
    assert merge_into(desired, topology) == desired


@pytest.mark.parametrize(
    ("policies", "policy_attribute", "read"),
    [
        ([], "", ("none", "container")),
        (["RestrictedPodLevel"], "nonsense", ("restricted", "pod")),
        (["RestrictedPodLevel"], "none", ("none", "pod")),
        (["None", "RestrictedPodLevel"], "single-numa-node", ("single-numa-node", "container")),
    ],
)
def test_valid_attributes_win_over_the_deprecated_policy(policies, policy_attribute, read):
    attribute = Attribute("topologyManagerPolicy", policy_attribute)
    assert parse_manager(NodeResourceTopology(topology_policies=policies, attributes=[attribute])) == TopologyManager(
        *read
    )
