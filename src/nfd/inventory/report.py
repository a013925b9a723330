"""Everything that the fleet's page shows, node by node, so that a search can narrow all of it."""

from collections.abc import Sequence
from fractions import Fraction

import msgspec

from nfd.api.topology import NodeResourceTopology, Zone
from nfd.cluster.reader import TOPOLOGIES, Source, Unavailable
from nfd.engine.config import MasterSettings
from nfd.engine.desired import requested_labels
from nfd.formats.errors import FormatError, InputError
from nfd.formats.quantity import parse_quantity
from nfd.inventory.machine import Machine
from nfd.inventory.outliers import Outlier, find_outliers, grouped
from nfd.inventory.summary import Build, Summary, build_of, summarise


class ZoneUse(msgspec.Struct):
    name: str
    resources: dict[str, tuple[float, float]]
    """Available and allocatable."""


class NodeEntry(msgspec.Struct):
    name: str
    kernel: str
    os: str
    build: Build
    labels: list[int]
    """Places in the atlas's list."""
    zones: list[ZoneUse]


class Atlas(msgspec.Struct):
    summary: Summary
    outliers: list[list[Outlier]]
    nodes: list[NodeEntry]
    labels: list[tuple[str, str]]
    notes: dict[str, str]
    """By section: why it shows less than it might."""


def read_atlas(source: Source, machines: Sequence[Machine], settings: MasterSettings) -> Atlas:
    notes = {}
    try:
        topologies = source.objects(TOPOLOGIES, NodeResourceTopology)
        zones = {each.metadata.name: _zones(each, source.name) for each in topologies}
    except Unavailable as error:
        zones, notes["zones"] = {}, f"How full the zones are is not known: {error}."

    labels = [{key: value for key, value in each.labels.items() if key in each.tracked} for each in machines]
    if not any(labels):
        labels = [_requested(each, settings) for each in machines]
        notes["labels"] = "No Node was found to carry NFD's labels. These are the ones that NodeFeatures ask for."

    places: dict[tuple[str, str], int] = {}
    nodes = []
    for machine, own in zip(machines, labels, strict=True):
        numbers = [places.setdefault(pair, len(places)) for pair in own.items()]
        build, own_zones = build_of(machine), zones.get(machine.name, [])
        nodes.append(NodeEntry(machine.name, machine.kernel, machine.os, build, numbers, own_zones))
    return Atlas(summarise(machines), grouped(find_outliers(machines)), nodes, list(places), notes)


def _requested(machine: Machine, settings: MasterSettings) -> dict[str, str]:
    return {key: value for each in machine.features.objects for key, value in requested_labels(each, settings).items()}


def _zones(topology: NodeResourceTopology, source: str) -> list[ZoneUse]:
    try:
        return [_use(zone) for zone in topology.zones if zone.type == "Node"]
    except FormatError as error:
        raise InputError(source, f"the NodeResourceTopology {topology.metadata.name}: {error}") from None


def _use(zone: Zone) -> ZoneUse:
    def number(quantity: str | int) -> float:
        return float(min(parse_quantity(str(quantity)), Fraction(2**63)))

    return ZoneUse(
        zone.name, {each.name: (number(each.available), number(each.allocatable)) for each in zone.resources}
    )
