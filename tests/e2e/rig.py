"""Objects and expectations that the tests of the master and nfd-gc share."""

import time

from lab.cluster import NAMESPACE, grant
from nfd.api import names
from nfd.api.names import FEATURE_PREFIX as F

FEATURES = names.in_namespace(names.NODE_FEATURES, NAMESPACE)
GROUPS = names.in_namespace(names.NODE_FEATURE_GROUPS, NAMESPACE)
LEASE = f"/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases/{names.LEASE_NAME}"

PRUNE_ROLE = [grant("", "nodes nodes/status", "get list patch update")]
NFD_MASTER_ROLE = [
    *PRUNE_ROLE,
    grant("", "namespaces", "list watch"),
    grant(names.GROUP, "nodefeatures nodefeaturerules nodefeaturegroups", "get list watch"),
    grant(names.GROUP, "nodefeaturegroups/status", "patch update"),
    grant("coordination.k8s.io", "leases", "create"),
    grant("coordination.k8s.io", "leases", "get update", resourceNames=[names.LEASE_NAME]),
]
"""What NFD v0.19.0 grants: no watch on Nodes, and no Events."""

HAS_GPU = {"matchFeatures": [{"feature": "acme.gpu", "matchExpressions": {"count": {"op": "Exists"}}}]}
EVERY_KIND = {
    "labels": {"gpu": "true"},
    "annotations": {"note": "hi"},
    "extendedResources": {"gpus": "@acme.gpu.count"},
    "taints": [{"key": F + "gpu", "effect": "NoSchedule"}],
    **HAS_GPU,
}
ALL_MARKS = {"label gpu": "true", "annotation note": "hi", "resource gpus": "2", "taint gpu": "NoSchedule"}


def eventually(get, expected, seconds=60):
    deadline = time.monotonic() + seconds
    while get() != expected and time.monotonic() < deadline:
        time.sleep(0.05)
    assert get() == expected


class Rig:
    def __init__(self, cluster):
        self.cluster = cluster

    def master(self, *arguments, kubeconfig=None, **env):
        arguments = ("-config=", "-enable-taints", "-feature-gates=NodeFeatureGroupAPI=true", *arguments)
        return self.cluster.start("nfd-master", *arguments, kubeconfig=kubeconfig, env=env).wait_until_healthy()

    def node(self, *named):
        for name in named:
            self.cluster.put(names.NODES, {"metadata": {"name": name}})

    def feature(self, node, labels=None, *, gpu=None, namespace=NAMESPACE, **metadata):
        metadata = {"name": node, "labels": {names.NODE_NAME_LABEL: node}, **metadata}
        features = {"attributes": {"acme.gpu": {"elements": gpu}}} if gpu else {}
        spec = {"labels": labels or {}, "features": features}
        self._put(names.in_namespace(names.NODE_FEATURES, namespace), "NodeFeature", metadata, spec)

    def rules(self, *listed):
        spec = {"rules": [{"name": f"rule-{index}", **each} for index, each in enumerate(listed)]}
        self._put(names.NODE_FEATURE_RULES, "NodeFeatureRule", {"name": "r"}, spec)

    def group(self, rule):
        self._put(GROUPS, "NodeFeatureGroup", {"name": "g"}, {"featureGroupRules": [{"name": "rule", **rule}]})

    def gpu_node(self):
        """n1, and a rule that gives it ALL_MARKS."""
        self.node("n1")
        self.feature("n1", gpu={"count": "2"})
        self.rules(EVERY_KIND)

    def marks(self, name):
        """Those in the default namespace, with short keys."""
        node = self.cluster.get(f"{names.NODES}/{name}")
        kinds = {
            "label": node["metadata"].get("labels", {}),
            "annotation": node["metadata"].get("annotations", {}),
            "resource": node["status"].get("capacity", {}),
            "taint": {each["key"]: each["effect"] for each in node["spec"].get("taints", [])},
        }
        marks = ((kind, key, value) for kind, each in kinds.items() for key, value in each.items())
        return {f"{kind} {key.removeprefix(F)}": value for kind, key, value in marks if key.startswith(F)}

    def expect(self, name, marks):
        eventually(lambda: self.marks(name), marks)

    def expect_members(self, *nodes):
        def members():
            return tuple(each["name"] for each in self.cluster.get(f"{GROUPS}/g").get("status", {}).get("nodes", []))

        eventually(members, nodes)

    def settle(self):
        """Sends a label through the master, so that it has seen what came before."""
        stamp = str(time.monotonic_ns())
        if not self.cluster.get(f"{names.NODES}/probe"):
            self.node("probe")
        self.feature("probe", {"stamp": stamp})
        eventually(lambda: self.marks("probe").get("label stamp"), stamp)

    def _put(self, collection, kind, metadata, spec):
        self.cluster.put(
            collection, {"apiVersion": names.API_VERSION, "kind": kind, "metadata": metadata, "spec": spec}
        )
