"""`nfd topology show` and `nfd topology fit`."""

import sys
from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction
from typing import TYPE_CHECKING

import click

from nfd.api.node import Node
from nfd.api.topology import NodeResourceTopology
from nfd.cli import output as terminal
from nfd.cli.options import with_source
from nfd.cli.output import text
from nfd.cluster.reader import NODES, TOPOLOGIES, Source, Unavailable
from nfd.formats import yaml
from nfd.formats.errors import FormatError, InputError, quote
from nfd.formats.quantity import parse_quantity
from nfd.topology.fit import Allocatable, FitResult, check_fit, without_topology
from nfd.topology.parsed import NumaZone, ParsedTopology, ResourceInfo, format_amount, parse_topology
from nfd.topology.workload import Workload, read_workload

if TYPE_CHECKING:
    from rich.text import Text

_BAR_WIDTH = 20
_NAMES_IN_A_CAVEAT = 5


@click.group("topology", epilog="Example: nfd topology fit -f pod.yaml")
def command() -> None:
    """Show NUMA zones, and where a pod would fit."""


@command.command(epilog="Example: nfd topology show worker-3")
@click.argument("node", required=False)
@terminal.output_option("json")
@with_source
def show(source: Source, node: str | None, output: str) -> None:
    """Show what each NUMA zone has free, on NODE or on every node."""
    topologies = _all(source) if node is None else [_one(source, node)]
    if output == "json":
        terminal.print_json({"nodes": list(map(_as_json, topologies))})
        return
    console = terminal.console()
    if not topologies:
        console.print(text(f"There is no NodeResourceTopology in {source.name}: does nfd-topology-updater run?"))
    for index, topology in enumerate(topologies):
        lines = [text("")] * (index > 0) + _drawn(topology, ascii_only=console.options.ascii_only)
        console.print(*lines, sep="\n", soft_wrap=True)


@command.command(epilog="Example: nfd topology fit -f examples/pinned-pod.yaml")
@click.option(
    "-f",
    "--filename",
    required=True,
    type=click.Path(readable=False, allow_dash=True),
    metavar="FILE",
    help='A Pod, or a workload with a pod template; "-" is stdin.',
)
@terminal.output_option("json")
@with_source
def fit(source: Source, filename: str, output: str) -> int:
    """Say on which nodes the scheduler plugin would place a pod, and why not on the others.

    Only NUMA alignment is judged: not selectors, taints, or what a node has left as a whole.
    Exit status: 0 if the pod fits on a node that has a NodeResourceTopology, 1 if on none, 2 for an error.
    """
    if filename == "-":
        workload = read_workload(sys.stdin.buffer.read(), "standard input")
    else:
        workload = read_workload(yaml.read_file(filename), filename)
    topologies = {each.node: each for each in _all(source)}
    nodes = _nodes(source, topologies)
    judged = [check_fit(workload, topologies[name], nodes[name]) for name in nodes if name in topologies]
    unjudged = [without_topology(name) for name in nodes if name not in topologies]
    if output == "json":
        verdicts = sorted(judged + unjudged, key=lambda each: each.node)
        terminal.print_json({"kind": workload.kind, "name": workload.name, "qosClass": workload.qos, "nodes": verdicts})
    else:
        terminal.console().print(*_told(workload, judged, unjudged), sep="\n", soft_wrap=True)
    return 0 if any(each.fits for each in judged) else 1


def _all(source: Source) -> list[ParsedTopology]:
    return list(map(parse_topology, source.objects(TOPOLOGIES, NodeResourceTopology)))


def _one(source: Source, node: str) -> ParsedTopology:
    if (found := source.get(TOPOLOGIES, node)) is None:
        raise source.no_such(TOPOLOGIES, node)
    return parse_topology(source.decode(found, NodeResourceTopology))


def _nodes(source: Source, with_topology: Iterable[str]) -> dict[str, Allocatable | None]:
    try:
        return {node.metadata.name: _allocatable(node, source) for node in source.objects(NODES, Node)}
    except Unavailable as error:
        warning = f"Warning: every node is taken to offer the devices that its zones do not list, because {error}"
        terminal.console(stderr=True).print(text(warning, "yellow"), soft_wrap=True)
        return dict.fromkeys(with_topology)


def _allocatable(node: Node, source: Source) -> Allocatable:
    try:
        return {name: parse_quantity(amount) for name, amount in node.status.allocatable.items()}
    except FormatError as error:
        raise InputError(source.name, f"in the Node {quote(node.metadata.name)}: {error}") from None


def _as_json(topology: ParsedTopology) -> dict[str, object]:
    def numbers(stock: ResourceInfo) -> dict[str, float]:
        return {key: float(value) if value % 1 else int(value) for key, value in vars(stock).items()}

    zones = [
        {"name": zone.name, "resources": {name: numbers(stock) for name, stock in zone.resources.items()}}
        for zone in topology.zones
    ]
    return {"node": topology.node, "policy": topology.policy, "scope": topology.scope, "zones": zones}


def _drawn(topology: ParsedTopology, ascii_only: bool) -> list["Text"]:
    """Plain lines: a table for each of thousands of nodes would take rich a minute."""
    rows = [(zone, name, stock) for zone in topology.zones for name, stock in zone.resources.items()]
    name_width = max((len(name) for _, name, _ in rows), default=0)
    free_width = max((len(format_amount(name, stock.available)) for _, name, stock in rows), default=0)
    lines = [text(topology.node, "bold") + text(f"  policy {topology.policy}, scope {topology.scope}", "dim")]
    for zone in topology.zones:
        lines.append(text(f"  {_title(zone)}" + ("" if zone.resources else ": no resources")))
        for name, stock in zone.resources.items():
            amounts = (
                f"{format_amount(name, stock.available):>{free_width}} free of {format_amount(name, stock.allocatable)}"
            )
            lines.append(text(f"    {name:<{name_width}}  ") + _bar(stock, ascii_only) + text(f"  {amounts}"))
    return lines


def _title(zone: NumaZone) -> str:
    return zone.name + ("" if zone.kernel_id == str(zone.number) else f" (NUMA node {zone.kernel_id})")


def _bar(stock: ResourceInfo, ascii_only: bool) -> "Text":
    """Filled for what is free. It is full only if all is, and empty only if nothing is."""
    share = stock.available / stock.allocatable if stock.allocatable > 0 else Fraction()
    cells = 0 if share <= 0 else _BAR_WIDTH if share >= 1 else min(max(round(share * _BAR_WIDTH), 1), _BAR_WIDTH - 1)
    free, taken = ("#", ".") if ascii_only else ("█", "░")
    return text(free * cells, "green" if share > 0.25 else "yellow") + text(taken * (_BAR_WIDTH - cells), "dim")


def _told(workload: Workload, judged: list[FitResult], unjudged: list[FitResult]) -> list["Text"]:
    subject = f"{workload.kind} {quote(workload.name)} ({workload.qos})"
    count = f"{sum(each.fits for each in judged)} of {len(judged)} node{'s' * (len(judged) != 1)}"
    lines = [text(f"{subject} fits on {count} with a NodeResourceTopology.", "bold"), text("")]
    verdicts = sorted(judged, key=lambda each: not each.fits) + unjudged
    width = max((len(each.node) for each in verdicts), default=0)
    nodes_by_caveat = defaultdict(list)
    for each in verdicts:
        word = text("fits", "green") if each.fits else text("no  ", "red")
        lines.append(text(f"{each.node:<{width}}  ") + word + text(f"  {each.reason}"))
        for caveat in each.caveats:
            nodes_by_caveat[caveat].append(each.node)
    lines += [text("")] * bool(nodes_by_caveat)
    for caveat, nodes in nodes_by_caveat.items():
        more = f" and {len(nodes) - _NAMES_IN_A_CAVEAT} more" * (len(nodes) > _NAMES_IN_A_CAVEAT)
        lines.append(text(f"On {', '.join(nodes[:_NAMES_IN_A_CAVEAT])}{more}, {caveat}.", "yellow"))
    return lines
