"""Stand-ins for the CRDs of Karpenter and Cluster API. They accept any content, and no controller acts on it."""

from lab.cluster import Cluster
from lab.control_plane import wait_for

_KINDS = [
    ("karpenter.sh", "v1", "NodePool", "Cluster"),
    ("cluster.x-k8s.io", "v1beta1", "MachineDeployment", "Namespaced"),
]


def add_autoscaler_crds(cluster: Cluster) -> None:
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    paths = []
    for group, version, kind, scope in _KINDS:
        plural = f"{kind.lower()}s"
        versions = [{"name": version, "served": True, "storage": True, "schema": schema}]
        spec = {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": versions}
        crd = {"metadata": {"name": f"{plural}.{group}"}, "spec": spec}
        cluster.request("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd)
        paths.append(f"/apis/{group}/{version}/{plural}")
    wait_for(lambda: all(map(cluster.get, paths)), 60, "the autoscalers' CRDs")
