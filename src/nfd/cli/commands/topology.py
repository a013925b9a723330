"""The command `nfd topology`."""

from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction

import click
from rich.text import Text

from nfd.api.node import Node
from nfd.api.topology import NodeResourceTopology
from nfd.cli import output as terminal
from nfd.cli.options import FILE, with_cluster
from nfd.cli.output import text
from nfd.cluster.reader import NODES, TOPOLOGIES, ClusterReader, Unavailable
from nfd.formats import yaml
from nfd.formats.errors import FormatError, InputError, quote
from nfd.formats.quantity import parse_quantity
from nfd.formats.words import abridged, count
from nfd.topology.fit import Allocatable, FitResult, check_fit, without_topology
from nfd.topology.parsed import NumaZone, ParsedTopology, ResourceInfo, format_amount, parse_topology
from nfd.topology.workload import Workload, read_workload

_BAR_WIDTH = 20
_MAX_NAMES = 5


@click.group("topology", epilog="Example: nfd topology fit -f pod.yaml")
def command() -> None:
    """Show NUMA zones, and where a pod would fit."""


@command.command(epilog="Example: nfd topology show worker-3")
@click.argument("node", required=False)
@terminal.output_option("json")
@with_cluster
def show(cluster: ClusterReader, node: str | None, output: str) -> None:
    """Show what each NUMA zone has free, on NODE or on every node."""
    topologies = (
        _read_all(cluster)
        if node is None
        else [parse_topology(cluster.require(TOPOLOGIES, node, NodeResourceTopology))]
    )
    if output == "json":
        terminal.print_json({"nodes": list(map(_as_json, topologies))})
        return
    console = terminal.console()
    if not topologies:
        console.print(text(f"There is no NodeResourceTopology in {cluster.name}: does nfd-topology-updater run?"))
    for index, topology in enumerate(topologies):
        if index:
            console.print()
        console.print(*_render_zones(topology, console.options.ascii_only), sep="\n", soft_wrap=True)


@command.command(epilog="Example: nfd topology fit -f examples/pinned-pod.yaml")
@click.option("-f", "--filename", required=True, type=FILE, metavar="FILE", help='A Pod or a workload; "-" is stdin.')
@terminal.output_option("json")
@with_cluster
def fit(cluster: ClusterReader, filename: str, output: str) -> int:
    """Say on which nodes the scheduler plugin would place a pod, and why not on the others.

    Only NUMA alignment is checked: not selectors, taints, or what a node has left as a whole.
    Exit status: 0 if the pod fits on a node that has a NodeResourceTopology, 1 if on none, 2 for an error.
    """
    workload = read_workload(yaml.read_file(filename), filename)
    topologies = {each.node: each for each in _read_all(cluster)}
    nodes = _nodes(cluster, topologies)
    checked = [check_fit(workload, topologies[name], nodes[name]) for name in nodes if name in topologies]
    unchecked = [without_topology(name) for name in nodes if name not in topologies]
    if output == "json":
        results = sorted(checked + unchecked, key=lambda each: each.node)
        terminal.print_json({"kind": workload.kind, "name": workload.name, "qosClass": workload.qos, "nodes": results})
    else:
        terminal.console().print(*_render_fit(workload, checked, unchecked), sep="\n", soft_wrap=True)
    return 0 if any(each.fits for each in checked) else 1


def _read_all(cluster: ClusterReader) -> list[ParsedTopology]:
    return list(map(parse_topology, cluster.objects(TOPOLOGIES, NodeResourceTopology)))


def _nodes(cluster: ClusterReader, with_topology: Iterable[str]) -> dict[str, Allocatable | None]:
    try:
        return {node.metadata.name: _allocatable(node, cluster) for node in cluster.objects(NODES, Node)}
    except Unavailable as error:
        terminal.warn(f"every node is taken to offer the devices that its zones do not list, because {error}")
        return dict.fromkeys(with_topology)


def _allocatable(node: Node, cluster: ClusterReader) -> Allocatable:
    try:
        return {name: parse_quantity(amount) for name, amount in node.status.allocatable.items()}
    except FormatError as error:
        raise InputError(cluster.name, f"in the Node {quote(node.metadata.name)}: {error}") from None


def _as_json(topology: ParsedTopology) -> dict[str, object]:
    def numbers(info: ResourceInfo) -> dict[str, float]:
        return {key: float(value) if value % 1 else int(value) for key, value in vars(info).items()}

    zones = [
        {"name": zone.name, "resources": {name: numbers(info) for name, info in zone.resources.items()}}
        for zone in topology.zones
    ]
    return {"node": topology.node, "policy": topology.policy, "scope": topology.scope, "zones": zones}


def _render_zones(topology: ParsedTopology, ascii_only: bool) -> list[Text]:
    """Returns plain lines, because a table for each of thousands of nodes would take rich a minute."""
    rows = [(zone, name, info) for zone in topology.zones for name, info in zone.resources.items()]
    name_width = max((len(name) for _, name, _ in rows), default=0)
    free_width = max((len(format_amount(name, info.available)) for _, name, info in rows), default=0)
    lines = [text(topology.node, "bold") + text(f"  policy {topology.policy}, scope {topology.scope}", "dim")]
    for zone in topology.zones:
        lines.append(text(f"  {_title(zone)}" + ("" if zone.resources else ": no resources")))
        for name, info in zone.resources.items():
            amounts = (
                f"{format_amount(name, info.available):>{free_width}} free of {format_amount(name, info.allocatable)}"
            )
            lines.append(text(f"    {name:<{name_width}}  ") + _bar(info, ascii_only) + text(f"  {amounts}"))
    return lines


def _title(zone: NumaZone) -> str:
    return zone.name + ("" if zone.kernel_id == str(zone.number) else f" (NUMA node {zone.kernel_id})")


def _bar(info: ResourceInfo, ascii_only: bool) -> Text:
    """Returns a bar of the free share. It is full only if all is free, and empty only if nothing is."""
    share = info.available / info.allocatable if info.allocatable > 0 else Fraction()
    cells = 0 if share <= 0 else _BAR_WIDTH if share >= 1 else min(max(round(share * _BAR_WIDTH), 1), _BAR_WIDTH - 1)
    free, taken = ("#", ".") if ascii_only else ("█", "░")
    return text(free * cells, "green" if share > 0.25 else "yellow") + text(taken * (_BAR_WIDTH - cells), "dim")


def _render_fit(workload: Workload, checked: list[FitResult], unchecked: list[FitResult]) -> list[Text]:
    subject = f"{workload.kind} {quote(workload.name)} ({workload.qos})"
    share = f"{sum(each.fits for each in checked):,} of {count(len(checked), 'node')}"
    lines = [text(f"{subject} fits on {share} with a NodeResourceTopology.", "bold"), text("")]
    results = sorted(checked, key=lambda each: not each.fits) + unchecked
    width = max((len(each.node) for each in results), default=0)
    nodes_by_caveat = defaultdict(list)
    for each in results:
        word = text("fits", "green") if each.fits else text("no  ", "red")
        lines.append(text(f"{each.node:<{width}}  ") + word + text(f"  {each.reason}"))
        for caveat in each.caveats:
            nodes_by_caveat[caveat].append(each.node)
    if nodes_by_caveat:
        lines.append(text(""))
    for caveat, nodes in nodes_by_caveat.items():
        lines.append(text(f"On {abridged(nodes, _MAX_NAMES)}, {caveat}.", "yellow"))
    return lines
