import json

import pytest

from tests.fleet.samples import node
from tests.preview.objects import HAS_GPU, features, master, rule_object, template_of

GPU = "a.io/gpu"
RULE = rule_object({"labels": {GPU: "true"}, **HAS_GPU})


def node_pool(name, labels, requirements=()):
    template = {"metadata": {"labels": labels}, "spec": {"requirements": requirements}}
    head = {"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": name}}
    return head | {"spec": {"template": template}}


def machine_deployment(name, labels, cluster="here"):
    metadata = {
        "name": name,
        "namespace": "c",
        "annotations": {"capacity.cluster-autoscaler.kubernetes.io/labels": labels},
    }
    head = {"apiVersion": "cluster.x-k8s.io/v1beta1", "kind": "MachineDeployment"}
    return head | {"metadata": metadata, "spec": {"clusterName": cluster}}


def member(name, pool, has_gpu):
    """A Node that both autoscalers would count as the pool's."""
    made = node(name, {"karpenter.sh/nodepool": pool, GPU: "true"})
    made["metadata"]["annotations"] = {
        "cluster.x-k8s.io/owner-name": f"{pool}-x7k2p",
        "cluster.x-k8s.io/cluster-name": "here",
    }
    return [made, features(name, {} if has_gpu else {"pci.device": []})]


@pytest.fixture
def findings(run, write):
    def findings(*objects):
        fleet = [*member("good", "gpu", True), *member("bad", "gpu", False), *member("cpu", "gpu-less", False)]
        starting = member("starting", "gpu", True)[0]
        out = run("doctor", "-ojson", "--from", write("dump.yaml", *fleet, starting, RULE, master(), *objects))[1]
        return [
            (found["message"], found["nodes"]) for found in json.loads(out)["findings"] if found["check"] == "template"
        ]

    return findings


@pytest.mark.parametrize(
    "pools",
    [
        [node_pool("gpu", {GPU: "true", "team": "a"})],
        [node_pool("gpu", {}, [{"key": GPU, "operator": "In", "values": ["true"]}])],
        [machine_deployment("gpu", f"team=a,{GPU}=true"), machine_deployment("gpu-less", "")],
    ],
)
def test_a_false_promise_names_the_nodes_that_are_known_to_break_it(findings, pools):
    [(message, nodes)] = findings(*pools)
    assert f"promises {GPU}=true, but the rules give no such label" in message and nodes == ["bad"]


def affinity(*alternatives):
    terms = [{"matchExpressions": [{"key": key, "operator": operator}]} for key, operator in alternatives]
    return {
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}
    }


@pytest.mark.parametrize(
    ("kind", "spec", "promised", "is_reported"),
    [
        ("CronJob", {"nodeSelector": {GPU: "true"}}, {}, True),
        ("CronJob", {"nodeSelector": {GPU: "true"}}, {GPU: "false"}, True),
        ("CronJob", {"nodeSelector": {GPU: "true"}}, {GPU: "true"}, False),
        ("Deployment", {"nodeSelector": {"team": "a"}}, {}, False),
        ("DaemonSet", {"nodeSelector": {GPU: "true"}}, {}, False),
        ("Job", affinity((GPU, "Exists")), {}, True),
        ("Job", affinity((GPU, "DoesNotExist")), {}, False),
        ("Job", affinity((GPU, "Exists"), ("team", "Exists")), {}, False),
    ],
)
def test_a_workload_that_would_wake_no_pool(findings, kind, spec, promised, is_reported):
    found = findings(node_pool("empty", promised), template_of(kind, spec))
    assert [f"{kind} default/w" in message for message, _ in found] == [True] * is_reported


def test_the_pools_of_another_cluster_are_left_out(findings):
    user = template_of("CronJob", {"nodeSelector": {GPU: "true"}})
    assert findings(machine_deployment("gpu", f"{GPU}=false", cluster="there"), user) == []
