"""Reads the state of topology-aware scheduling: the schedulers, and each Node's NodeResourceTopology and pods."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

import msgspec

from nfd.api.names import CONTROL_PLANE_LABELS
from nfd.api.pod import Container, Pod
from nfd.api.topology import NodeResourceTopology
from nfd.formats.errors import FormatError
from nfd.formats.quantity import parse_quantity
from nfd.formats.selector import Selector
from nfd.reader.containers import command_line, config_file, config_maps_of
from nfd.reader.reader import DEPLOYMENTS, NODES, PODS, TOPOLOGIES, ClusterReader, KindMissing, Unavailable
from nfd.topology.check import NodeState
from nfd.topology.parsed import ParsedTopology, parse_topology
from nfd.topology.scheduler import PLUGIN, BoundPod, Scheduler, exclusive_resources, read_plugin_args
from nfd.topology.workload import GUARANTEED

_Time = Annotated[datetime, msgspec.Meta(tz=True)] | None


@dataclass(frozen=True)
class Scheduling:
    nodes: list[NodeState]
    schedulers: list[Scheduler]
    notes: list[str]
    """What could not be read, and so is not checked."""


class _Metadata(msgspec.Struct, rename="camel"):
    name: str = ""
    namespace: str = ""
    labels: dict[str, str] = {}
    creation_timestamp: _Time = None


class _Object(msgspec.Struct):
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)


class _Resources(msgspec.Struct):
    requests: dict[str, str | float] = {}


class _Container(msgspec.Struct, rename="camel"):
    restart_policy: str = ""
    resources: _Resources = msgspec.field(default_factory=_Resources)


class _Spec(msgspec.Struct, rename="camel"):
    """Holds the fields of a Pod's spec, or the `selector` of a Deployment's."""

    node_name: str = ""
    containers: list[_Container] = []
    init_containers: list[_Container] = []
    selector: Selector = msgspec.field(default_factory=Selector)


class _Running(msgspec.Struct, rename="camel"):
    started_at: _Time = None


class _ContainerState(msgspec.Struct):
    running: _Running | None = None


class _ContainerStatus(msgspec.Struct):
    state: _ContainerState = msgspec.field(default_factory=_ContainerState)


class _Status(msgspec.Struct, rename="camel"):
    phase: str = "Pending"
    qos_class: str = ""
    start_time: _Time = None
    container_statuses: list[_ContainerStatus] = []


class _Workload(_Object):
    spec: _Spec = msgspec.field(default_factory=_Spec)
    status: _Status = msgspec.field(default_factory=_Status)


def read_scheduling(cluster: ClusterReader) -> Scheduling:
    """Returns the state of all Nodes, except those of the control plane that have no NodeResourceTopology."""
    nodes = {each.name: not each.labels.keys().isdisjoint(CONTROL_PLANE_LABELS) for each in cluster.metadata(NODES)}
    topologies = {topology.node: (topology, created) for topology, created in _topologies(cluster)}
    notes: list[str] = []
    try:
        schedulers = list(_schedulers(cluster, notes))
        pods = _pods_by_node(cluster) if any(each.args.has_cache for each in schedulers) else {}
        if not schedulers:
            notes.append(f"no Deployment runs a scheduler with {PLUGIN}, so fingerprints and ages are not checked")
    except Unavailable as error:
        schedulers, pods = [], {}
        notes.append(f"fingerprints and ages are not checked, because {error}")
    states = []
    for name, is_control_plane in nodes.items():
        topology, created = topologies.get(name, (None, None))
        if topology or not is_control_plane:
            states.append(NodeState(name, topology, created, pods.get(name, ())))
    return Scheduling(states, schedulers, notes)


def _topologies(cluster: ClusterReader) -> Iterator[tuple[ParsedTopology, datetime | None]]:
    try:
        for item in cluster.items(TOPOLOGIES):
            created = cluster.decode(item, _Object).metadata.creation_timestamp
            yield parse_topology(cluster.decode(item, NodeResourceTopology)), created
    except KindMissing:
        return  # Each Node is then reported as having no object.


def _schedulers(cluster: ClusterReader, notes: list[str]) -> Iterator[Scheduler]:
    for item in cluster.items(DEPLOYMENTS):
        deployment = cluster.decode(item, Pod)
        namespace, name = deployment.metadata.namespace, deployment.metadata.name
        pod = (deployment.spec.template or deployment).spec
        for container in pod.containers:
            if not (path := _config_path(name, container)):
                continue
            config_map, content, error = config_file(path, container, pod, namespace, config_maps_of(cluster))
            if error:
                notes.append(f"the Deployment {namespace}/{name} may be a scheduler, but {error}")
            elif args := read_plugin_args(content, f"ConfigMap {namespace}/{config_map}"):
                started = _started(cluster, namespace, cluster.decode(item, _Workload).spec.selector)
                if args.has_cache and not started:
                    notes.append(f"the scheduler {namespace}/{name} has no running pod, so ages are not checked")
                yield Scheduler(namespace, name, args, started)


def _config_path(deployment: str, container: Container) -> str:
    """Returns the value of --config, if the container looks like a scheduler."""
    words = command_line(container)
    if not any("scheduler" in word for word in (deployment, *words)):
        return ""
    parts = [part for word in words for part in word.split("=", 1)]
    return next((value for flag, value in itertools.pairwise(parts) if flag == "--config"), "")


def _started(cluster: ClusterReader, namespace: str, selector: Selector) -> datetime | None:
    """Returns the start of the oldest running replica. A standby fills its cache at its start too."""
    starts = []
    for pod in cluster.objects(PODS, _Workload, namespace=namespace):
        if pod.status.phase == "Running" and selector.matches(pod.metadata.labels):
            running = [each.state.running.started_at for each in pod.status.container_statuses if each.state.running]
            starts += running or [pod.status.start_time or pod.metadata.creation_timestamp]
    return min(filter(None, starts), default=None)


def _pods_by_node(cluster: ClusterReader) -> dict[str, list[BoundPod]]:
    pods = defaultdict(list)
    for item in cluster.items(PODS):
        pod = cluster.decode(item, _Workload)
        try:
            exclusive = frozenset(_exclusive_resources(pod))
        except FormatError as error:
            raise cluster.malformed(item, error) from None
        pods[pod.spec.node_name].append(
            BoundPod(pod.metadata.namespace, pod.metadata.name, pod.status.phase, exclusive)
        )
    return pods


def _exclusive_resources(pod: _Workload) -> Iterator[str]:
    sidecars = [each for each in pod.spec.init_containers if each.restart_policy == "Always"]
    for container in sidecars + pod.spec.containers:
        requests = {name: parse_quantity(str(amount)) for name, amount in container.resources.requests.items()}
        yield from exclusive_resources(requests, pod.status.qos_class == GUARANTEED)
