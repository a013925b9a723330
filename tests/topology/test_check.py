from datetime import UTC, datetime, timedelta
from fractions import Fraction

import pytest

from nfd.formats.errors import InputError
from nfd.topology.check import NodeState, check_node
from nfd.topology.fingerprint import ALL_PODS, EXCLUSIVE_PODS, fingerprint
from nfd.topology.kubelet import Pod
from nfd.topology.parsed import NumaZone, ParsedTopology, ResourceInfo
from nfd.topology.scheduler import BoundPod, Scheduler, exclusive_resources, read_plugin_args

START = datetime(2026, 1, 1, tzinfo=UTC)
SHARED = "cache: {informerMode: Shared}"
PODS = {
    "web": BoundPod("a", "web", "Running"),
    "pinned": BoundPod("a", "pinned", "Running", frozenset({"cpu"})),
    "done": BoundPod("a", "done", "Succeeded"),
    "pulling": BoundPod("a", "pulling", "Pending"),
    "starting": BoundPod("a", "starting", "Pending", frozenset({"cpu"})),
    "licensed": BoundPod("a", "licensed", "Running", frozenset({"x.io/licence"})),
    "agent": BoundPod("b", "agent", "Running"),
    "logs": BoundPod("b", "logs", "Running"),
}


def config(args):
    plugin = "name: NodeResourceTopologyMatch"
    enabled = f"plugins: {{multiPoint: {{enabled: [{plugin}]}}}}"
    return f"profiles: [{{}}, {{{enabled}, pluginConfig: [{{{plugin}, args: {{{args}}}}}]}}]"


def findings(
    pods="", listed="", method=ALL_PODS, args="", period=5, age=0, policy="single-numa-node", offered="cpu memory"
):
    """`pods` names the Node's pods, and `listed` those in the fingerprint."""
    digest = (
        ""
        if listed is None
        else fingerprint(Pod(PODS.get(name, PODS["web"]).namespace, name) for name in listed.split())
    )
    zone = NumaZone(0, "0", dict.fromkeys(offered.split(), ResourceInfo(*[Fraction(4)] * 3)))
    topology = ParsedTopology("n", policy, "container", [zone], digest, method)
    node = NodeState("n", topology, START + timedelta(seconds=age), [PODS[name] for name in pods.split()])
    plugin_args = read_plugin_args(config(f"cacheResyncPeriodSeconds: {period}, {args}"), "config")
    return list(check_node(node, [Scheduler("ns", "s", plugin_args, START)]))


@pytest.mark.parametrize(
    "state",
    [
        {"pods": "web pinned done", "listed": "web pinned", "args": SHARED},
        {"pods": "web done", "listed": "web done"},
        {"pods": "web pinned done pulling", "listed": "pinned", "method": EXCLUSIVE_PODS, "args": SHARED},
        {"pods": "web done", "listed": None, "period": 0, "age": 60},
        {"policy": "best-effort", "args": "scoringStrategy: {type: LeastNUMANodes}"},
    ],
)
def test_a_working_node_has_no_finding(state):
    assert findings(**state) == []


@pytest.mark.parametrize(
    ("pods", "listed", "method", "args", "expected"),
    [
        ("web done", "web", ALL_PODS, "", {"a/done": "informerMode: Shared"}),
        ("web done", "web done", ALL_PODS, SHARED, {"a/done": "informerMode: Dedicated"}),
        ("web pulling", "web pulling", ALL_PODS, SHARED, {"a/pulling": "method=with-exclusive-resources"}),
        ("web done pulling", "web pulling", ALL_PODS, "", {"a/done": "Shared", "a/pulling": "method=with"}),
        ("web starting", "starting", EXCLUSIVE_PODS, SHARED, {"a/starting": "get the pod to run"}),
        ("pinned licensed", "pinned", EXCLUSIVE_PODS, SHARED, {"a/licensed": "method=all"}),
        ("web pinned", "web", ALL_PODS, SHARED, {"a/pinned": "outlasts a scan"}),
        ("web agent logs", "web", ALL_PODS, SHARED, {"b/agent": "podExclude", "b/logs": "podExclude"}),
        (
            "web pinned",
            "web pinned",
            ALL_PODS,
            "cache: {resyncMethod: OnlyExclusiveResources}",
            {"a/web": "Autodetect"},
        ),
        ("web pinned", "pinned", EXCLUSIVE_PODS, "cache: {resyncMethod: All}", {"a/web": "Autodetect"}),
        ("web", "web deleted", ALL_PODS, SHARED, {"": "outlasts a scan"}),
        ("web done", "web deleted", ALL_PODS, "", {"": "outlasts a scan", "a/done": "Shared"}),
        ("web", None, ALL_PODS, SHARED, {"": "-pods-fingerprint,"}),
    ],
)
def test_a_mismatch_names_the_pod_and_the_remedy(pods, listed, method, args, expected):
    found = findings(pods, listed, method, args)
    assert [(each.check, " ".join(each.pods)) for each in found] == [("fingerprint", name) for name in expected]
    for finding, (name, remedy) in zip(found, expected.items(), strict=True):
        assert name in finding.message
        assert remedy in finding.remedy


@pytest.mark.parametrize(
    ("state", "check", "remedy"),
    [
        ({"age": 1}, "newer-than-scheduler", "kubectl rollout restart -n ns deployment/s"),
        ({"policy": "none"}, "kubelet-policy", "topologyManagerPolicy: single-numa-node"),
        ({"policy": "restricted"}, "kubelet-policy", "topologyManagerPolicy: single-numa-node"),
        ({"offered": "memory"}, "kubelet-policy", "cpuManagerPolicy: static"),
        ({"offered": "cpu"}, "kubelet-policy", "memoryManagerPolicy: Static"),
    ],
)
def test_other_findings(state, check, remedy):
    [found] = findings(**state)
    assert (found.check, remedy in found.remedy) == (check, True)


@pytest.mark.parametrize(
    ("requests", "is_guaranteed", "exclusive"),
    [
        ({"cpu": 2, "memory": 1, "hugepages-2Mi": 1}, True, {"cpu", "memory", "hugepages-2Mi"}),
        ({"cpu": Fraction(1, 2), "memory": 1, "ephemeral-storage": 1}, True, {"memory"}),
        ({"cpu": 2, "memory": 1, "x.io/a": 1, "x.kubernetes.io/b": 1}, False, {"x.io/a"}),
    ],
)
def test_what_the_plugin_takes_to_be_exclusive(requests, is_guaranteed, exclusive):
    assert exclusive_resources(requests, is_guaranteed) == exclusive


def test_other_schedulers_are_ignored_and_a_bad_config_is_named():
    assert read_plugin_args("not: [yaml", "f") is None
    assert read_plugin_args(config("").replace("enabled", "disabled"), "f") is None
    with pytest.raises(InputError, match=r"f:1:.*cacheResyncPeriodSeconds: expected a whole number"):
        read_plugin_args(config("cacheResyncPeriodSeconds: soon"), "f")
