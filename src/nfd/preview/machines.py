"""Machines that have no Node yet, as a snapshot or the output of `nfd discover` describes them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from nfd.api.features import NodeFeature, NodeFeatureSpec
from nfd.api.files import Warn
from nfd.api.meta import ObjectMeta
from nfd.api.names import NODE_NAME_LABEL
from nfd.api.node import Node
from nfd.discovery.discoverer import discover
from nfd.discovery.worker_config import drop_unpublished
from nfd.engine.store.objects import CachedNodeFeature
from nfd.engine.store.shared import cache_all
from nfd.formats.errors import InputError, UserError, quote
from nfd.formats.selector import parse_selector
from nfd.host.snapshot import read_snapshot
from nfd.preview.evaluate import read_features
from nfd.reader.configs import daemon_from_file
from nfd.reader.daemons import WORKER, Daemon, find_workers
from nfd.reader.master_inputs import ClusterMaster, MasterOptions, find_master, workers_namespace
from nfd.reader.reader import ClusterReader

_GZIP = b"\x1f\x8b"


def is_snapshot(path: str) -> bool:
    if not Path(path).is_file():  # The start of a pipe could not be read again.
        return False
    try:
        with Path(path).open("rb") as file:
            return file.read(len(_GZIP)) == _GZIP
    except OSError as error:
        raise InputError(path, str(error.strerror)) from None


def read_machine(path: str, worker: Daemon, warn: Warn) -> list[NodeFeature]:
    """Returns the NodeFeatures in a file, or what that worker would publish about the machine in a snapshot."""
    if not (path.endswith((".gz", ".tgz")) or is_snapshot(path)):
        return read_features([path], warn)
    host = read_snapshot(path)
    config = worker.worker_config()
    found = discover(host, config.discovery)
    name = host.node_name or "node"
    spec = NodeFeatureSpec(drop_unpublished(found.features, config.core.no_publish_features), found.labels)
    return [NodeFeature(metadata=ObjectMeta(name, labels={NODE_NAME_LABEL: name}), spec=spec)]


def master_of_machines(
    cluster: ClusterReader, options: MasterOptions, paths: Sequence[str], worker_config: str | None, warn: Warn
) -> ClusterMaster:
    """Returns the cluster's master as if the machines in those files were all that it had."""
    master = find_master(cluster, options)
    worker = daemon_from_file(worker_config, WORKER) if worker_config else Daemon()
    if not worker_config and any(map(is_snapshot, paths)):
        worker = _only_worker(cluster, master.settings.namespace, warn)
    objects: list[CachedNodeFeature] = []
    for path in paths:
        taken = {cached.node for cached in objects}
        found = cache_all(read_machine(path, worker, warn))
        namespace = workers_namespace(found)
        for cached in found:
            node = cached.node or cached.name or path
            is_workers = cached.namespace == namespace and cached.name in ("", node)
            if node in taken:
                node = f"{node} ({path})"
            if is_workers:
                objects.append(replace(cached, node=node, name=node, namespace=master.settings.namespace))
            else:
                objects.append(replace(cached, node=node))
    return replace(master, objects=objects, from_files=frozenset(cached.node for cached in objects))


def _only_worker(cluster: ClusterReader, namespace: str, warn: Warn) -> Daemon:
    workers = find_workers(cluster, namespace)
    if len(workers) > 1:
        raise UserError(f"the workers have {len(workers)} different configs; name the machine's with --worker-config")
    if workers and workers[0].error:
        warn(f"defaults replace the config of {workers[0].workload}, because {workers[0].error}; see --worker-config")
    return workers[0] if workers else Daemon()


def new_node(name: str, selector: str) -> Node:
    """Returns the Node with which a machine would join the pool that the selector describes."""
    labels = {}
    for requirement in parse_selector(selector).requirements():
        if requirement.operator == "In" and len(requirement.values) == 1:
            labels[requirement.key] = requirement.values[0]
        elif requirement.operator in ("In", "Exists"):
            raise UserError(
                f"-l gives a machine without a Node its labels, so {quote(requirement.key)} needs one value"
            )
    return Node(metadata=ObjectMeta(name, labels=labels))
