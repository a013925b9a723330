"""Builds the desired NodeResourceTopology from one scan, and merges it into the stored object."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import msgspec

from nfd.api.meta import ObjectMeta
from nfd.api.topology import Attribute, NodeResourceTopology
from nfd.topology.accounting import build_zones
from nfd.topology.attributes import FINGERPRINT, FINGERPRINT_METHOD, deprecated_policy, is_owned, manager_attributes
from nfd.topology.fingerprint import ALL_PODS, fingerprint
from nfd.topology.kubelet import Pod, Resources, TopologyManager
from nfd.topology.sysfs import Machine

ALL_NAMESPACES = "*"

Json = dict[str, Any]


class PodPattern(msgspec.Struct, rename="camel"):
    """Selects the pods whose namespace and name both match a shell pattern."""

    namespace_pattern: str = ""
    name_pattern: str = ""

    def matches(self, pod: Pod) -> bool:
        pairs = (pod.namespace, self.namespace_pattern), (pod.name, self.name_pattern)
        # Go negates a character class with ^, and Python with !.
        return all(fnmatchcase(text, pattern.replace("[^", "[!")) for text, pattern in pairs)


@dataclass(frozen=True)
class TopologySettings:
    node_name: str
    excluded: Set[str] = frozenset()
    namespace: str = ALL_NAMESPACES  # Limits the accounting, but not the fingerprint.
    with_fingerprint: bool = True
    fingerprint_method: str = ALL_PODS
    excluded_pods: Sequence[PodPattern] = ()  # These are in neither the accounting nor the fingerprint.


def desired_topology(
    settings: TopologySettings, machine: Machine, manager: TopologyManager, allocatable: Resources, pods: Sequence[Pod]
) -> NodeResourceTopology:
    pods = [pod for pod in pods if not any(pattern.matches(pod) for pattern in settings.excluded_pods)]
    counted = [pod for pod in pods if settings.namespace in (ALL_NAMESPACES, pod.namespace)]
    containers = [container for pod in counted for container in pod.containers]
    attributes = {**manager_attributes(manager), **machine.core_types}
    if settings.with_fingerprint:
        attributes[FINGERPRINT] = fingerprint(pods, settings.fingerprint_method)
        attributes[FINGERPRINT_METHOD] = settings.fingerprint_method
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
