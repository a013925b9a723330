"""The command `nfd baseline`."""

from collections.abc import Sequence

import click
import msgspec

from nfd.api.baseline import NodeBaseline
from nfd.api.files import read_objects
from nfd.api.names import BASELINE_API_VERSION
from nfd.cli.options import (
    NotJudged,
    allow_unknown_option,
    cluster_options,
    files_option,
    machine_options,
    no_cluster,
    open_cluster,
    with_cluster,
    with_master,
)
from nfd.cli.output import console, output_option, print_json, text, warn
from nfd.engine.baselines import ActiveBaseline
from nfd.formats import yaml
from nfd.formats.errors import InputError, UserError, quote
from nfd.formats.names import is_dns_subdomain
from nfd.formats.selector import parse_selector
from nfd.formats.words import abridged, count
from nfd.hardware.capture import capture as capture_expectations
from nfd.hardware.capture import doubts
from nfd.preview.machines import is_snapshot, master_of_machines
from nfd.preview.verdicts import BaselineJudge, NodeVerdict
from nfd.reader.master_inputs import MasterOptions, read_master
from nfd.reader.reader import BASELINES, NODE_FEATURES, ClusterReader

_MAX_NAMES = 8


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
@click.option("-l", "--selector", default="", metavar="SELECTOR", help="Only these Nodes, or the labels of --node.")
@machine_options("Check this snapshot or NodeFeature of a machine that has not joined, and not the fleet. Repeatable.")
@allow_unknown_option("a baseline selects no Node, or one that cannot be judged")
@output_option("json")
@cluster_options
@with_master
def check(
    master_options: MasterOptions,
    files: Sequence[str],
    selector: str,
    machines: Sequence[str],
    worker_config: str | None,
    allow_unknown: bool,
    output: str,
    kubeconfig: str | None,
    context: str | None,
    dumps: Sequence[str],
) -> int:
    """Find the Nodes that do not meet their baselines, as the master judges them.

    The exit status is 0 if there is no deviation, 1 if there is one, and 2 on an error, an invalid baseline, one
    that selects no Node, or a selected Node that cannot be judged.
    """
    parse_selector(selector)  # A typo in it is reported before the long read.
    machines = [*machines, *filter(is_snapshot, dumps)]
    dumps = [path for path in dumps if path not in machines]
    needs_cluster = not (files and machines) or bool(kubeconfig or context or dumps)
    with open_cluster(kubeconfig, context, dumps) if needs_cluster else no_cluster() as cluster:
        baselines = _read_baselines(cluster, files)
        if machines:
            master = master_of_machines(cluster, master_options, machines, worker_config, warn)
            judge = BaselineJudge(cluster, master, baselines)
            verdicts = judge.of_new_machines(master.from_files, selector)
        else:
            judge = BaselineJudge(cluster, read_master(cluster, master_options), baselines)
            verdicts = judge.of_fleet(selector)
    unused = sorted({baseline.metadata.name for baseline in baselines} - {found.baseline for found in verdicts})
    if selector and verdicts:  # The baselines of other pools are then expected to select nothing.
        unused = []
    for note in judge.notes:
        warn(note)
    for name in unused:
        warn(f"the baseline {quote(name)} selects no Node" + (selector and f" that matches {quote(selector)}"))
    if output == "json":
        print_json(_as_json(verdicts))
    else:
        _show(verdicts)
    if any(found.verdict.status == "False" for found in verdicts):
        return 1
    unknown = {found.node for found in verdicts if found.verdict.status == "Unknown"}
    if unknown and not allow_unknown:
        raise NotJudged(f"{count(len(unknown), 'node')} could not be judged")
    if unused and not allow_unknown:
        raise NotJudged(f"nothing was checked against {abridged(unused, _MAX_NAMES)}")
    return 0


def _read_baselines(cluster: ClusterReader, files: Sequence[str]) -> list[NodeBaseline]:
    source = ", ".join(files) or cluster.name
    baselines = read_objects(files, NodeBaseline, warn) if files else list(cluster.objects(BASELINES, NodeBaseline))
    if not baselines:
        raise UserError(f'there is no NodeBaseline in {source}; "nfd baseline capture" makes one')
    names = set()
    for baseline in baselines:
        name = baseline.metadata.name
        if problem := ActiveBaseline(baseline).problem:
            raise InputError(source, f"the baseline {quote(name)} is invalid: {problem}")
        if name in names:
            warn(f"there are two baselines {quote(name)}, and the later replaces the earlier")
        names.add(name)
    return baselines


def _as_json(verdicts: Sequence[NodeVerdict]) -> dict[str, object]:
    deviations = []
    unknown = []
    for found in verdicts:
        subject = {"node": found.node, "baseline": found.baseline}
        if found.verdict.status == "Unknown":
            unknown.append(subject | {"reason": found.verdict.reason, "message": found.why_unknown})
            continue
        for deviation in found.verdict.result.deviations:
            deviations.append(subject | {"expectation": deviation.expectation, "message": deviation.message})
    return {"deviations": deviations, "unknown": unknown}


def _show(verdicts: Sequence[NodeVerdict]) -> None:
    out = console()
    unknown: dict[str, list[str]] = {}
    for found in verdicts:
        if found.verdict.status == "Unknown":
            unknown.setdefault(f"{found.baseline}, because {found.why_unknown}", []).append(found.node)
        elif found.verdict.status == "False":
            out.print(text(found.node, "bold") + text(f"  {found.baseline}", "cyan"))
            for deviation in found.verdict.result.deviations:
                out.print(text(f"  {deviation.expectation}: ", "red") + text(deviation.message), soft_wrap=True)
    for cause, nodes in unknown.items():
        out.print(text(f"Not checked against {cause}: {abridged(nodes, _MAX_NAMES)}", "dim"), soft_wrap=True)
    checked = count(len({found.node for found in verdicts if found.verdict.status != "Unknown"}), "node")
    deviating = len({found.node for found in verdicts if found.verdict.status == "False"})
    summary = f"Deviations on {deviating:,} of {checked}." if deviating else f"No deviations on {checked}."
    out.print(text(summary, "bold"))
