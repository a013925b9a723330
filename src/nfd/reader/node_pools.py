"""Reads the node templates that autoscalers keep in the cluster: Karpenter's NodePools, and Cluster API's pools."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import msgspec

from nfd.api.meta import ObjectMeta, PartialObjectMetadata
from nfd.formats.selector import Requirement
from nfd.reader.reader import ClusterReader, KindMissing, ResourceType

NODE_POOL_LABEL = "karpenter.sh/nodepool"
CAPACITY_PREFIX = "capacity.cluster-autoscaler.kubernetes.io/"
_CLUSTER_API = "cluster.x-k8s.io"


class _Requirements(msgspec.Struct):
    requirements: list[Requirement] = []


class _NodeClaimTemplate(PartialObjectMetadata):
    spec: _Requirements = msgspec.field(default_factory=_Requirements)


class _Spec(msgspec.Struct, rename="camel"):
    template: _NodeClaimTemplate = msgspec.field(default_factory=_NodeClaimTemplate)
    cluster_name: str = ""


class _PoolObject(PartialObjectMetadata):
    spec: _Spec = msgspec.field(default_factory=_Spec)


@dataclass(frozen=True, eq=False)
class Pool:
    kind: Literal["NodePool", "MachineDeployment"]
    namespace: str
    name: str
    labels: Mapping[str, Sequence[str]]
    """The values that the template promises for each label. A NodePool's requirement may allow several."""
    cluster_name: str = ""

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"


def read_pools(cluster: ClusterReader) -> list[Pool]:
    """Returns the pools of both autoscalers. Raises Forbidden."""
    return [*_node_pools(cluster), *_machine_deployments(cluster)]


def _node_pools(cluster: ClusterReader) -> Iterator[Pool]:
    for found in _objects(cluster, "NodePool", "karpenter.sh", ("v1", "v1beta1")):
        template = found.spec.template
        labels = {needed.key: needed.values for needed in template.spec.requirements if needed.operator == "In"}
        labels |= {key: [value] for key, value in template.metadata.labels.items()}
        yield Pool("NodePool", "", found.metadata.name, labels)


def _machine_deployments(cluster: ClusterReader) -> Iterator[Pool]:
    for found in _objects(cluster, "MachineDeployment", _CLUSTER_API, ("v1beta2", "v1beta1")):
        metadata = found.metadata
        entries = (
            entry.partition("=") for entry in metadata.annotations.get(f"{CAPACITY_PREFIX}labels", "").split(",")
        )
        labels = {key.strip(): [value.strip()] for key, equals, value in entries if equals}
        yield Pool("MachineDeployment", metadata.namespace, metadata.name, labels, found.spec.cluster_name)


def _objects(cluster: ClusterReader, kind: str, group: str, versions: Sequence[str]) -> list[_PoolObject]:
    for version in versions:
        with contextlib.suppress(KindMissing):
            return list(cluster.objects(ResourceType(kind, f"/apis/{group}/{version}/{kind.lower()}s"), _PoolObject))
    return []


def cluster_name_of(node: ObjectMeta) -> str:
    """Returns the name that Cluster API has for the Node's cluster, if it made the Node."""
    return node.annotations.get(f"{_CLUSTER_API}/cluster-name", "")


def pool_of(node: ObjectMeta, pools: Sequence[Pool]) -> Pool | None:
    # A Node names only its MachineSet, whose name is the MachineDeployment's with a suffix.
    return max((pool for pool in pools if _may_own(pool, node)), key=lambda pool: len(pool.name), default=None)


def _may_own(pool: Pool, node: ObjectMeta) -> bool:
    if pool.kind == "NodePool":
        return node.labels.get(NODE_POOL_LABEL) == pool.name
    if node.annotations.get(f"{_CLUSTER_API}/cluster-namespace", pool.namespace) != pool.namespace:
        return False
    if name := node.labels.get(f"{_CLUSTER_API}/deployment-name"):
        return name == pool.name
    is_of_machine_set = node.annotations.get(f"{_CLUSTER_API}/owner-kind", "MachineSet") == "MachineSet"
    return is_of_machine_set and node.annotations.get(f"{_CLUSTER_API}/owner-name", "").startswith(f"{pool.name}-")
