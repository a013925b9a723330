"""The command `nfd topology`."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction

import click
from rich.text import Text

from nfd.api.files import Manifest, expand
from nfd.api.node import Node
from nfd.api.topology import NodeResourceTopology
from nfd.api.workloads import RuntimeClass
from nfd.cli import output as terminal
from nfd.cli.options import FILE, NotJudged, allow_unknown_option, with_cluster
from nfd.cli.output import text
from nfd.formats.errors import FormatError, InputError, quote
from nfd.formats.quantity import parse_quantity
from nfd.formats.words import abridged, count
from nfd.reader.reader import NODES, RUNTIME_CLASSES, TOPOLOGIES, ClusterReader, Unavailable
from nfd.reader.scheduling import Scheduling, read_scheduling
from nfd.topology.check import TopologyFinding, check_node
from nfd.topology.fit import Allocatable, FitResult, check_fit, without_topology
from nfd.topology.parsed import NumaZone, ParsedTopology, ResourceInfo, format_amount, parse_topology
from nfd.topology.workload import Workload, only_workload

_BAR_WIDTH = 20
_MAX_NAMES = 5
_MAX_EMPTY_ZONES = 2


@click.group("topology", epilog="Example: nfd topology fit -f pod.yaml")
def command() -> None:
    """Show NUMA zones, where a pod would fit, and what stalls the scheduler."""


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

    Only NUMA alignment is checked: not selectors, taints, or what a node has left as a whole. Requests get the API
    server's defaults, but not those of a LimitRange. A BestEffort pod without devices always fits. With the kubelet's
    scope "pod", one zone must have the sum of the app containers, or the largest init container if that is more, plus
    the RuntimeClass's overhead, for which a dump needs runtimeclasses. With the scope "container", each init container
    must fit some zone.

    Exit status: 0 if the pod fits on a node that has a NodeResourceTopology, 1 if on none, 2 for an error.
    """
    trees = [tree for file in expand([filename], terminal.warn) for tree in Manifest.read(file).trees]
    workload = _with_overhead(only_workload(trees, filename), cluster)
    topologies = {each.node: each for each in _read_all(cluster)}
    nodes = _nodes(cluster, topologies)
    checked = [check_fit(workload, topologies[name], nodes[name]) for name in nodes if name in topologies]
    unchecked = [without_topology(workload, name, nodes[name]) for name in nodes if name not in topologies]
    if output == "json":
        results = sorted(checked + unchecked, key=lambda each: each.node)
        terminal.print_json({"kind": workload.kind, "name": workload.name, "qosClass": workload.qos, "nodes": results})
    else:
        terminal.console().print(*_render_fit(workload, checked, unchecked), sep="\n", soft_wrap=True)
    return 0 if any(result.would_run for result in checked) else 1


@command.command(epilog="Example: nfd topology check")
@allow_unknown_option("a check is skipped for want of a right")
@terminal.output_option("json")
@with_cluster
def check(cluster: ClusterReader, allow_unknown: bool, output: str) -> int:
    """Find the nodes on which the scheduler plugin is stalled or checks nothing, and say what to do.

    Exit status: 0 if there is no finding, 1 if there is one, 2 for an error or a check that you may not make.
    """
    state = read_scheduling(cluster)
    findings = [finding for node in state.nodes for finding in check_node(node, state.schedulers)]
    for note in state.notes:
        terminal.warn(note)
    if output == "json":
        schedulers = [f"{each.namespace}/{each.name}" for each in state.schedulers]
        terminal.print_json({"schedulers": schedulers, "findings": findings, "notes": state.notes})
    else:
        terminal.console().print(*_render_findings(state, findings), sep="\n", soft_wrap=True)
    if cluster.refusals and not findings and not allow_unknown:
        raise NotJudged(f"some checks were skipped, since {cluster.refusals[0]}")
    return 1 if findings else 0


def _with_overhead(workload: Workload, cluster: ClusterReader) -> Workload:
    """Returns the workload with the overhead of its RuntimeClass, which the API server adds to a new pod."""
    if workload.overhead or not workload.runtime_class:
        return workload
    name = f"the RuntimeClass {quote(workload.runtime_class)}"
    try:
        found = cluster.get(RUNTIME_CLASSES, workload.runtime_class)
    except Unavailable as error:
        terminal.warn(f"the overhead of {name} is left out, because {error}")
        return workload
    if found is None:
        terminal.warn(f"{name} is not in {cluster.name}; the API server refuses the pod without it")
        return workload
    try:
        amounts = cluster.decode(found, RuntimeClass).overhead.pod_fixed
        return dataclasses.replace(workload, overhead={key: parse_quantity(str(each)) for key, each in amounts.items()})
    except FormatError as error:
        raise cluster.malformed(found, error) from None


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
    empty = [zone.name for zone in topology.zones if not any(info.capacity for info in zone.resources.values())]
    folded = empty if len(empty) > _MAX_EMPTY_ZONES else []
    for zone in topology.zones:
        if zone.name in folded:
            continue
        lines.append(text(f"  {_title(zone)}" + ("" if zone.resources else ": no resources")))
        for name, info in zone.resources.items():
            amounts = (
                f"{format_amount(name, info.available):>{free_width}} free of {format_amount(name, info.allocatable)}"
            )
            lines.append(text(f"    {name:<{name_width}}  ") + _bar(info, ascii_only) + text(f"  {amounts}"))
    if folded:
        lines.append(text(f"  {len(folded)} zones have no resources: {abridged(folded, _MAX_EMPTY_ZONES)}", "dim"))
    if not topology.zones:
        lines.append(text("  The object lists no NUMA zone.", "yellow"))
    elif not any(name == "cpu" and info.allocatable for _, name, info in rows):
        cause = "the kubelet's cpuManagerPolicy is not static, or the updater's excludeList names cpu"
        lines.append(text(f"  No zone has CPUs to allocate: {cause}.", "yellow"))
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
    share = f"{sum(result.would_run for result in checked):,} of {count(len(checked), 'node')}"
    lines = [text(f"{subject} fits on {share} with a NodeResourceTopology.", "bold"), text("")]
    results = sorted(checked, key=lambda each: not each.would_run) + unchecked
    width = max((len(each.node) for each in results), default=0)
    nodes_by_caveat = defaultdict(list)
    for each in results:
        reason = each.reason if each.would_run or not each.fits else "the kubelet will reject it"
        word = text("fits", "green") if each.would_run else text("no  ", "red")
        lines.append(text(f"{each.node:<{width}}  ") + word + text(f"  {reason}"))
        for caveat in each.caveats:
            nodes_by_caveat[caveat].append(each.node)
    if nodes_by_caveat:
        lines.append(text(""))
    for caveat, nodes in nodes_by_caveat.items():
        lines.append(text(f"On {abridged(nodes, _MAX_NAMES)}, {caveat}.", "yellow"))
    return lines


def _render_findings(state: Scheduling, findings: list[TopologyFinding]) -> list[Text]:
    nodes_by_problem = defaultdict(list)
    for each in findings:
        nodes_by_problem[each.message, each.remedy].append(each.node)
    lines = []
    for (message, remedy), nodes in nodes_by_problem.items():
        lines += [
            text(abridged(nodes, _MAX_NAMES), "bold") + text(f": {message}."),
            text(f"  Remedy: {remedy}.", "green"),
        ]
    affected = len({each.node for each in findings})
    summary = f"Checked {count(len(state.nodes), 'node')}: " + (
        f"findings on {affected:,}." if findings else "no findings."
    )
    return [*lines, text(summary, "bold")]
