"""Builds the desired NodeResourceTopology from one scan, and merges it into the stored object."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from typing import Any

import msgspec

from nfd.api.meta import ObjectMeta
from nfd.api.topology import Attribute, NodeResourceTopology
from nfd.topology.accounting import build_zones
from nfd.topology.attributes import FINGERPRINT, deprecated_policy, fingerprint, is_owned, manager_attributes
from nfd.topology.kubelet import Pod, Resources, TopologyManager
from nfd.topology.sysfs import Machine

ALL_NAMESPACES = "*"

Json = dict[str, Any]


@dataclass(frozen=True)
class TopologySettings:
    node_name: str
    excluded: Set[str] = frozenset()
    namespace: str = ALL_NAMESPACES  # Limits the accounting, but not the fingerprint.
    with_fingerprint: bool = True


def desired_topology(
    settings: TopologySettings, machine: Machine, manager: TopologyManager, allocatable: Resources, pods: Sequence[Pod]
) -> NodeResourceTopology:
    counted = [pod for pod in pods if settings.namespace in (ALL_NAMESPACES, pod.namespace)]
    containers = [container for pod in counted for container in pod.containers]
    attributes = {**manager_attributes(manager), **machine.core_types}
    if settings.with_fingerprint:
        attributes[FINGERPRINT] = fingerprint(pods)
    return NodeResourceTopology(
        metadata=ObjectMeta(settings.node_name),
        topology_policies=[deprecated_policy(manager)],
        attributes=[Attribute(name, value) for name, value in attributes.items()],
        zones=build_zones(machine.nodes, allocatable, containers, settings.excluded),
    )


def merge_into(stored: Json, topology: NodeResourceTopology) -> Json:
    """Returns the stored object with the owned fields replaced. Its metadata and unmanaged attributes stay."""
    names = {each.name for each in topology.attributes}
    found = msgspec.convert(stored.get("attributes", []), list[Attribute])
    unmanaged = [each for each in found if each.name not in names and not is_owned(each)]
    owned: Json = msgspec.to_builtins(msgspec.structs.replace(topology, attributes=topology.attributes + unmanaged))
    return stored | owned | {"metadata": stored.get("metadata", owned["metadata"])}
