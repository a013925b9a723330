"""The commands `nfd history` and `nfd diff`."""

import itertools
import re
import time
from collections.abc import Sequence
from pathlib import Path

import click

from nfd.api.features import NodeFeature, NodeFeatureSpec
from nfd.api.files import read_objects
from nfd.api.names import NODE_NAME_LABEL
from nfd.api.shared import is_shared
from nfd.cli.options import cluster_options, open_cluster, with_cluster
from nfd.cli.output import console, output_option, print_json, text, warn
from nfd.discovery.discoverer import discover
from nfd.discovery.worker_config import PodInterfaces
from nfd.engine.store.objects import CachedNodeFeature, MergedFeatures, in_merge_order, merge
from nfd.engine.store.shared import cache_all
from nfd.fleet.fleet import FleetHistory, read_history
from nfd.formats.duration import parse_duration
from nfd.formats.errors import FormatError, InputError, UserError, quote
from nfd.formats.names import is_dns_subdomain
from nfd.formats.words import abridged, count
from nfd.hardware.changes import Change, compare
from nfd.hardware.names import changed_device, describe_change
from nfd.host.locate import open_host
from nfd.preview.machines import is_snapshot
from nfd.reader.master_inputs import feature_objects, workers_namespace
from nfd.reader.reader import NODE_FEATURES, ClusterReader
from nfd.rules.feature import Feature, Lookup


@click.command("history", epilog="Example: nfd history gpu-03 --since 7d")
@click.argument("node", required=False)
@click.option("--since", metavar="DURATION", help="Only the changes within this time, such as 7d or 1h30m.")
@output_option("json")
@with_cluster
def history(cluster: ClusterReader, node: str | None, since: str | None, output: str) -> None:
    """Show what changed in the hardware, kernel, OS and firmware of a node or of all, the oldest first.

    Each worker keeps its last 50 changes in its NodeFeature.
    """
    start = time.time() - _seconds(since) if since else float("-inf")
    recorded = _read_history(cluster, node)
    found = [(name, entry) for name, entry in recorded.changes if entry.time.timestamp() >= start]
    found.sort(key=lambda pair: (pair[1].time, pair[0]))
    if output == "json":
        print_json({"changes": [{"node": name, "time": each.time} | _as_json(each) for name, each in found]})
        return
    out = console()
    for name, entry in found:
        when = text(f"{entry.time:%Y-%m-%d %H:%M:%S} UTC  ", "dim")
        out.print(when + text(name, "bold") + text(f" {describe_change(entry)}"), soft_wrap=True)
    if recorded.unknown:
        out.print(text(f"The history of {abridged(sorted(recorded.unknown), 5)} is unknown."), soft_wrap=True)
    elif not found:
        out.print(text(f"No changes within {since}." if since else "No changes."))


def _seconds(duration: str) -> float:
    parts = re.fullmatch(r"(?:([0-9]{1,5}(?:\.[0-9]+)?)d)?([^-]*)", duration)
    try:
        if parts:
            return float(parts[1] or 0) * 86400 + parse_duration(parts[2] or "0")
    except FormatError:
        pass
    raise UserError(f"--since: {quote(duration)} is not a duration, such as 7d, 12h or 1h30m")


def _read_history(cluster: ClusterReader, node: str | None) -> FleetHistory:
    selector = _selector_of(node) if node else ""
    if node and not list(cluster.metadata(NODE_FEATURES, selector)):
        raise cluster.not_found(NODE_FEATURES, node)
    return read_history(cluster, selector, warn)


def _selector_of(node: str) -> str:
    if len(node) > 63 or not is_dns_subdomain(node):
        raise UserError(f"{quote(node)} is not the name of a Node")
    return f"{NODE_NAME_LABEL}={node}"


def _as_json(change: Change) -> dict[str, object]:
    return {"feature": change.feature, "id": change.id, "element": change.element, "from": change.old, "to": change.new}


@click.command("diff", epilog="Example: nfd diff gpu-03 gpu-04")
@click.argument("a", metavar="A")
@click.argument("b", metavar="B")
@output_option("json")
@cluster_options
def diff(a: str, b: str, output: str, kubeconfig: str | None, context: str | None, dumps: Sequence[str]) -> int:
    """Show how the features of two machines differ. Each is a Node's name, a snapshot or a NodeFeature file.

    The node's name and pods' network interfaces are not compared. The exit status is 0 if there is no difference, 1
    if there is one, and 2 on an error.
    """
    sides = {name: _read_file(name) for name in (a, b) if _is_file(name)}
    if nodes := {a, b} - sides.keys():
        with open_cluster(kubeconfig, context, dumps) as cluster:
            sides |= {name: _read_node(cluster, name) for name in sorted(nodes)}
    names = {*sides[a].sets, *sides[b].sets} - {"system.name"}
    changes = compare(_without_pods(sides[a]), _without_pods(sides[b]), names)
    if output == "json":
        print_json({"changes": [_as_json(each) for each in changes]})
    else:
        _show_differences(changes, a, b)
    return 1 if changes else 0


def _is_file(argument: str) -> bool:
    """Returns whether the argument names a file. One that could be a Node's name must also exist."""
    looks_like_file = argument.endswith((".yaml", ".yml", ".json", ".gz", ".tgz")) or not is_dns_subdomain(argument)
    return looks_like_file or Path(argument).is_file()


def _read_file(path: str) -> MergedFeatures:
    if Path(path).is_dir() or is_snapshot(path):
        objects = [NodeFeature(spec=NodeFeatureSpec(discover(open_host(path)).features))]
    else:
        objects = read_objects(["/dev/stdin" if path == "-" else path], NodeFeature, warn)
    nodes = {each.metadata.labels.get(NODE_NAME_LABEL, "") for each in objects if not is_shared(each.metadata.labels)}
    if len(nodes) != 1:
        raise InputError(path, f"expected the NodeFeatures of one node, found those of {len(nodes)}")
    return _merged(cache_all(objects))


def _read_node(cluster: ClusterReader, name: str) -> MergedFeatures:
    if not (objects := list(feature_objects(cluster, name))):
        raise cluster.not_found(NODE_FEATURES, name)
    return _merged(objects)


def _merged(objects: Sequence[CachedNodeFeature]) -> MergedFeatures:
    return merge(in_merge_order(objects, workers_namespace(objects)))


def _without_pods(features: MergedFeatures) -> Lookup:
    def lookup(name: str) -> Feature | None:
        feature = features.lookup(name)
        if feature and name == "network.virtual":
            kept = [each for each in feature.instances or () if not PodInterfaces().matches(each.get("name", ""))]
            return feature._replace(instances=kept)
        return feature

    return lookup


def _show_differences(changes: Sequence[Change], a: str, b: str) -> None:
    out = console()
    for feature, group in itertools.groupby(changes, key=lambda each: each.feature):
        out.print(text(feature, "bold cyan"))
        for each in group:
            device = changed_device(each) if each.id or each.device else None
            subject = ": ".join(filter(None, (device, each.element))) or "the feature"
            old, new = ("absent" if value is None else value or '""' for value in (each.old, each.new))
            out.print(text(f"  {subject}: ") + text(old, "red") + text(" → ") + text(new, "green"), soft_wrap=True)
    out.print(text(f"{count(len(changes), 'difference')} from {a} to {b}." if changes else "No differences.", "bold"))
