"""One scan's findings as a NodeResourceTopology, and that laid over the object which is already stored."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from typing import Any

import msgspec

from nfd.api.meta import ObjectMeta
from nfd.api.topology import Attribute, NodeResourceTopology
from nfd.topology.accounting import account
from nfd.topology.attributes import FINGERPRINT, deprecated_policy, is_own, manager_attributes
from nfd.topology.fingerprint import fingerprint
from nfd.topology.kubelet import Pod, Resources, TopologyManager
from nfd.topology.sysfs import Machine

EVERY_NAMESPACE = "*"

Json = dict[str, Any]


@dataclass(frozen=True)
class ReportSettings:
    node_name: str
    excluded: Set[str] = frozenset()
    namespace: str = EVERY_NAMESPACE
    """Whose pods are accounted. The fingerprint always covers all."""
    with_fingerprint: bool = True


def report(
    settings: ReportSettings, machine: Machine, manager: TopologyManager, allocatable: Resources, pods: Sequence[Pod]
) -> NodeResourceTopology:
    counted = [
        each for pod in pods if settings.namespace in (EVERY_NAMESPACE, pod.namespace) for each in pod.containers
    ]
    attributes = {**manager_attributes(manager), **machine.core_types}
    if settings.with_fingerprint:
        attributes[FINGERPRINT] = fingerprint(pods)
    return NodeResourceTopology(
        metadata=ObjectMeta(settings.node_name),
        topology_policies=[deprecated_policy(manager)],
        attributes=[Attribute(name, value) for name, value in attributes.items()],
        zones=account(machine.nodes, allocatable, counted, settings.excluded),
    )


def merge_into(stored: Json, topology: NodeResourceTopology) -> Json:
    """The stored object with our part replaced. Its metadata and others' attributes stay."""
    names = {each.name for each in topology.attributes}
    found = msgspec.convert(stored.get("attributes", []), list[Attribute])
    foreign = [each for each in found if each.name not in names and not is_own(each)]
    ours: Json = msgspec.to_builtins(msgspec.structs.replace(topology, attributes=topology.attributes + foreign))
    return stored | ours | {"metadata": stored.get("metadata", ours["metadata"])}
