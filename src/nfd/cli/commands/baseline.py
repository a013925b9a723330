"""The command `nfd baseline`."""

from collections.abc import Sequence

import click
import msgspec

from nfd.api.baseline import NodeBaseline
from nfd.api.files import read_objects
from nfd.api.names import BASELINE_API_VERSION
from nfd.cli.options import NotJudged, allow_unknown_option, files_option, with_cluster, with_master
from nfd.cli.output import console, output_option, print_json, text, warn
from nfd.engine.baseline_check import baseline_problem
from nfd.engine.baselines import check_node
from nfd.fleet.fleet import read_machines
from nfd.formats import yaml
from nfd.formats.errors import InputError, UserError, quote
from nfd.formats.names import is_dns_subdomain
from nfd.formats.selector import parse_selector
from nfd.formats.words import abridged, count
from nfd.hardware.baseline import BaselineResult, CompiledBaseline
from nfd.hardware.capture import capture as capture_expectations
from nfd.hardware.capture import doubts
from nfd.reader.master_inputs import MasterOptions, read_master
from nfd.reader.reader import BASELINES, NODE_FEATURES, ClusterReader

_MAX_NAMES = 8

_Results = list[tuple[str, str, BaselineResult]]
"""The result for each node and each baseline that selects it."""


@click.group("baseline", epilog="Example: nfd baseline capture gpu-01 -l pool=h100 > h100.yaml")
def command() -> None:
    """Write down what a pool's hardware must be, and check the fleet against that."""


@command.command(epilog="Example: nfd baseline capture gpu-01 -l pool=h100 > h100.yaml")
@click.argument("node")
@click.option("-l", "--selector", default="", metavar="SELECTOR", help="The Nodes that it applies to. Default: all.")
@click.option("--name", metavar="NAME", help="The baseline's name.  [default: like-NODE]")
@click.option("--firmware", is_flag=True, help="Also expect the versions of the BIOS and of the devices' firmware.")
@with_cluster
@with_master
def capture(
    cluster: ClusterReader, master_options: MasterOptions, node: str, selector: str, name: str | None, firmware: bool
) -> None:
    """Print a NodeBaseline that this node meets: its processor, accelerators, fast links, disks, memory and more."""
    node_selector, name = _as_written(selector), name or f"like-{node}"
    if not is_dns_subdomain(name):
        raise UserError(f'{quote(name)} cannot name a baseline; use lower-case letters, digits, "-" and "."')
    features = read_master(cluster, master_options, node).features.merged(node)
    if not features.objects:
        raise cluster.not_found(NODE_FEATURES, node)
    if not (expectations := capture_expectations(features.lookup, firmware=firmware)):
        raise UserError(f"the worker of {quote(node)} publishes no hardware.* features from which to make a baseline")
    spec: dict[str, object] = {"nodeSelector": node_selector} if node_selector else {}
    spec["expect"] = msgspec.to_builtins(expectations)
    baseline = {"apiVersion": BASELINE_API_VERSION, "kind": "NodeBaseline", "metadata": {"name": name}, "spec": spec}
    click.echo(yaml.dump(baseline, inline=True), nl=False)
    for doubt in doubts(features.lookup):
        warn(f"{quote(node)} {doubt}")
    if not node_selector:
        warn("the baseline applies to every Node; -l narrows it")


def _as_written(selector: str) -> dict[str, object]:
    """Returns the selector as a person would write it in YAML."""
    labels: dict[str, str] = {}
    expressions = []
    for each in parse_selector(selector).requirements():
        if each.operator == "In" and len(each.values) == 1 and each.key not in labels:
            labels[each.key] = each.values[0]
        else:
            expressions.append({key: value for key, value in msgspec.to_builtins(each).items() if value})
    return {key: value for key, value in (("matchLabels", labels), ("matchExpressions", expressions)) if value}


@command.command(epilog="Example: nfd baseline check -f h100.yaml")
@files_option("Check against the baselines in this file, not those of the cluster. Repeatable.")
@allow_unknown_option("a baseline selects no Node, or one that cannot be judged")
@output_option("json")
@with_cluster
@with_master
def check(
    cluster: ClusterReader, master_options: MasterOptions, files: Sequence[str], allow_unknown: bool, output: str
) -> int:
    """Find the Nodes that do not meet their baselines.

    The exit status is 0 if there is no deviation, 1 if there is one, and 2 on an error, an invalid baseline, one
    that selects no Node, or a selected Node that cannot be judged.
    """
    baselines = _read_baselines(cluster, files)
    master = read_master(cluster, master_options)
    machines = read_machines(cluster, master, "")
    results: _Results = [
        (machine.name, each.name, check_node(each, machine.features_with_labels, master.settings.namespace))
        for machine in machines
        for each in baselines
        if each.selects(machine.labels)
    ]
    unused = sorted({baseline.name for baseline in baselines} - {name for _, name, _ in results})
    for name in unused:
        warn(f"the baseline {quote(name)} selects no Node")
    if output == "json":
        print_json(_as_json(results))
    else:
        _show(results)
    if any(result.deviations for *_, result in results):
        return 1
    unknown = {node for node, _, result in results if result.unknown}
    if unknown and not allow_unknown:
        raise NotJudged(f"{count(len(unknown), 'node')} could not be judged")
    if unused and not allow_unknown:
        raise NotJudged(f"nothing was checked against {abridged(unused, _MAX_NAMES)}")
    return 0


def _read_baselines(cluster: ClusterReader, files: Sequence[str]) -> list[CompiledBaseline]:
    found = [(", ".join(files), each) for each in read_objects(files, NodeBaseline, warn)]
    if not files:
        found = [(cluster.name, each) for each in cluster.objects(BASELINES, NodeBaseline)]
    if not found:
        raise UserError(
            f'there is no NodeBaseline in {", ".join(files) or cluster.name}; "nfd baseline capture" makes one'
        )
    for source, baseline in found:
        if problem := baseline_problem(baseline.spec):
            raise InputError(source, f"the baseline {quote(baseline.metadata.name)} is invalid: {problem}")
    return [CompiledBaseline(baseline) for _, baseline in found]


def _as_json(results: _Results) -> dict[str, object]:
    return {
        "deviations": [
            {"node": node, "baseline": name, "expectation": each.expectation, "message": each.message}
            for node, name, result in results
            for each in result.deviations
        ],
        "unknown": [
            {"node": node, "baseline": name, "message": result.unknown}
            for node, name, result in results
            if result.unknown
        ],
    }


def _show(results: _Results) -> None:
    out = console()
    unknown: dict[str, list[str]] = {}
    for node, name, result in results:
        if result.unknown:
            unknown.setdefault(f"{name}, because {result.unknown}", []).append(node)
        elif result.deviations:
            out.print(text(node, "bold") + text(f"  {name}", "cyan"))
            for each in result.deviations:
                out.print(text(f"  {each.expectation}: ", "red") + text(each.message), soft_wrap=True)
    for cause, nodes in unknown.items():
        out.print(text(f"Not checked against {cause}: {abridged(nodes, _MAX_NAMES)}", "dim"), soft_wrap=True)
    checked = count(len({node for node, _, result in results if not result.unknown}), "node")
    deviating = len({node for node, _, result in results if result.deviations})
    out.print(
        text(f"Deviations on {deviating:,} of {checked}." if deviating else f"No deviations on {checked}.", "bold")
    )
