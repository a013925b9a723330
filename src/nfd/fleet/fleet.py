"""Reads a fleet's machines, with their features merged as the master merges them, their zones and their history."""

import sys
from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple

from nfd.api.files import Warn
from nfd.api.meta import ObjectMeta
from nfd.api.names import HISTORY_ANNOTATION, NODE_NAME_LABEL
from nfd.api.topology import NodeResourceTopology, Zone
from nfd.engine.ownership import owned_keys
from nfd.fleet.machine import Machine
from nfd.formats.errors import FormatError, InputError, UserError, quote
from nfd.formats.quantity import parse_quantity
from nfd.hardware import history
from nfd.reader.master_inputs import ClusterMaster
from nfd.reader.reader import NODE_FEATURES, NODES, TOPOLOGIES, ClusterReader, KindMissing

ZoneUsage = dict[str, tuple[float, float]]
"""The available and the allocatable amount of each resource of a NUMA zone."""


def read_machines(cluster: ClusterReader, master: ClusterMaster, selector: str) -> list[Machine]:
    """Returns a machine for each Node, by name. In a dump without Nodes, the NodeFeatures name the machines."""
    try:
        machines = _machines(cluster.metadata(NODES, selector), master)
    except KindMissing:
        if selector:
            raise
        names = {metadata.labels.get(NODE_NAME_LABEL, "") for metadata in cluster.metadata(NODE_FEATURES)}
        machines = _machines(map(ObjectMeta, sorted(names - {""})), master)
    if selector and not machines:
        raise UserError(f"no Node matches {quote(selector)} in {cluster.name}")
    return machines


def _machines(nodes: Iterable[ObjectMeta], master: ClusterMaster) -> list[Machine]:
    return [
        Machine(
            node.name,
            {sys.intern(key): sys.intern(value) for key, value in node.labels.items()},  # Most are on every node.
            master.features.merged(node.name),
            owned_keys(node.annotations, master.settings.instance)["label"],
        )
        for node in nodes
    ]


def read_zones(cluster: ClusterReader) -> dict[str, dict[str, ZoneUsage]]:
    """Returns the usage of NUMA zones, by node and zone. Raises Unavailable."""
    zones = {}
    for topology in cluster.objects(TOPOLOGIES, NodeResourceTopology):
        try:
            zones[topology.metadata.name] = {zone.name: _usage(zone) for zone in topology.zones if zone.type == "Node"}
        except FormatError as error:
            raise InputError(cluster.name, f"the NodeResourceTopology {topology.metadata.name}: {error}") from None
    return zones


def _usage(zone: Zone) -> ZoneUsage:
    def number(quantity: str | int) -> float:
        return float(min(parse_quantity(str(quantity)), Fraction(2**63)))

    return {resource.name: (number(resource.available), number(resource.allocatable)) for resource in zone.resources}


class FleetHistory(NamedTuple):
    changes: list[tuple[str, history.Entry]]
    """Each change with its node."""
    unknown: set[str]
    """The nodes whose history is damaged."""


def read_history(cluster: ClusterReader, selector: str, warn: Warn) -> FleetHistory:
    """Returns the changes that the selected NodeFeatures record."""
    found = FleetHistory([], set())
    for metadata in cluster.metadata(NODE_FEATURES, selector):
        node = metadata.labels.get(NODE_NAME_LABEL, metadata.name)
        try:
            entries = history.decode(metadata.annotations.get(HISTORY_ANNOTATION))
            found.changes.extend((node, entry) for entry in entries)
        except FormatError as error:
            found.unknown.add(node)
            warn(f"the NodeFeature {metadata.namespace}/{metadata.name}: {error}")
    return found
