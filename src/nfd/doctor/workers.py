"""Checks that each Node is described, by one worker that runs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from nfd.api.names import CONTROL_PLANE_LABELS
from nfd.api.node import Node
from nfd.api.workloads import Workload
from nfd.discovery.sources.hardware import neighbors
from nfd.doctor.facts import Facts
from nfd.doctor.finding import Finding, NotApplicable, in_kubectl
from nfd.engine.store.objects import CachedNodeFeature
from nfd.reader.master_inputs import ClusterMaster
from nfd.reader.reader import Unavailable
from nfd.reader.worker_placement import obstacles

STORAGE_LIMIT = 2 * 2**30 // 4
"""A quarter of etcd's default quota. Until a compaction, etcd also keeps each object's earlier versions."""

_WITHOUT_A_HOST = {"eks.amazonaws.com/compute-type": "fargate", "type": "virtual-kubelet"}
_MAX_NAMES_IN_A_COMMAND = 5


def check_workers(facts: Facts) -> Iterator[Finding]:
    installation = facts.installation
    try:
        daemon_sets = facts.own_daemon_sets
        pods = facts.worker_pods
    except Unavailable:
        names = (node.metadata.name for node in facts.nodes if _needs_a_worker(node))
        if undescribed := [name for name in names if not _workers_objects(installation, name)]:
            remedy = f'run "nfd explain {undescribed[0]}"'
            yield Finding("workers", "error", "there is no NodeFeature from a worker", remedy, undescribed)
        raise
    nodes_by_problem = defaultdict(list)
    for node in filter(_needs_a_worker, facts.nodes):
        name = node.metadata.name
        is_described = bool(_workers_objects(installation, name))
        if not (is_described and pods.get(name)):
            effect = "the features are no longer updated" if is_described else "there is no NodeFeature"
            cause, remedy = _why_not_working(node, daemon_sets, pods, installation)
            nodes_by_problem[f"{effect}, because {cause}", remedy].append(name)
    for (message, remedy), nodes in nodes_by_problem.items():
        yield Finding("workers", "error", message, remedy, nodes)


def _needs_a_worker(node: Node) -> bool:
    labels = node.metadata.labels
    if labels.get("kubernetes.io/os", "linux") != "linux" or any(label in labels for label in CONTROL_PLANE_LABELS):
        return False
    return all(labels.get(key) != value for key, value in _WITHOUT_A_HOST.items())


def _workers_objects(installation: ClusterMaster, node: str) -> list[CachedNodeFeature]:
    """Returns the objects in effect that describe the whole machine, in merge order. A vendor's only adds to it."""
    return [
        cached
        for cached in installation.features.merged(node).objects
        if cached.is_from_worker(installation.settings.namespace)
        or cached.worker_settings is not None
        or {"system.name", "kernel.version"} <= cached.features.keys()
    ]


def _why_not_working(
    node: Node, daemon_sets: Sequence[Workload], pods: Mapping[str, bool], installation: ClusterMaster
) -> tuple[str, str]:
    """Returns the cause and the remedy."""
    name = node.metadata.name
    if not daemon_sets:
        return "no DaemonSet runs nfd-worker", "install the chart with worker.enable=true"
    daemon_set = min(daemon_sets, key=lambda candidate: len(list(obstacles(candidate.placement, node))))
    ready = node.status.condition("Ready")
    if ready and ready.status != "True":
        return "the Node is not ready", 'see "kubectl describe node NODE"'
    if name not in pods:
        if found := list(obstacles(daemon_set.placement, node)):
            causes = "; ".join(obstacle.cause for obstacle in found)
            values = " and ".join(dict.fromkeys(obstacle.chart_value for obstacle in found))
            return f"the {daemon_set} is kept off: {causes}", f"change {values}"
        remedy = f'see the Events in "kubectl describe {in_kubectl(str(daemon_set))}"'
        return f"the {daemon_set} has no pod there", remedy
    find_pod = f"kubectl get pods -n {daemon_set.namespace} --field-selector spec.nodeName=NODE"
    if not pods[name]:
        return "the worker's pod is not ready", f'read the log of the pod that "{find_pod}" shows'
    if installation.features.objects_of(name) and not installation.inputs.is_selected(daemon_set.namespace):
        remedy = f"let master.config.restrictions.nodeFeatureNamespaceSelector select {daemon_set.namespace}"
        return "the master does not serve the worker's namespace", remedy
    remedy = f'read the log of the pod that "{find_pod}" shows; worker.config.core.noPublish must be off'
    return "the worker has not published", remedy


def check_second_workers(facts: Facts) -> Iterator[Finding]:
    installation = facts.installation
    own_namespace = installation.settings.namespace
    extra_by_namespace = defaultdict(list)
    for node in facts.nodes.metadata():
        objects = _workers_objects(installation, node.name)
        own = [cached for cached in objects if cached.is_from_worker(own_namespace)]
        for cached in objects:
            if cached not in own:
                extra_by_namespace[cached.namespace, len(objects) > 1].append(cached)
    for (namespace, is_second), extra in sorted(extra_by_namespace.items()):
        try:
            running = [found for found in facts.worker_daemon_sets if found.namespace == namespace]
        except Unavailable:
            if is_second:
                yield _second_object(namespace, extra, "a second NodeFeature")
            raise
        if not running or namespace == own_namespace:
            yield _second_object(namespace, extra, "a stale NodeFeature")
        elif is_second:
            message = f"the {running[0]} of a second installation also describes Nodes, and its labels are added"
            remedy = (
                "set worker.enable=false in one of them, or keep them apart with "
                "master.config.restrictions.nodeFeatureNamespaceSelector"
            )
            yield Finding("second-worker", "warning", message, remedy, _nodes_of(extra))


def _second_object(namespace: str, objects: Sequence[CachedNodeFeature], what: str) -> Finding:
    names = [cached.name for cached in objects]
    listed = " ".join(names) if len(names) <= _MAX_NAMES_IN_A_COMMAND else f"{names[0]} ..."
    message = f"{what} in the namespace {namespace} describes the whole machine, and still gives labels"
    remedy = f'if no worker keeps it up to date, run "kubectl delete nodefeatures -n {namespace} {listed}"'
    return Finding("second-worker", "warning", message, remedy, _nodes_of(objects))


def _nodes_of(objects: Sequence[CachedNodeFeature]) -> list[str]:
    return sorted({cached.node for cached in objects})


def check_storage(facts: Facts) -> Iterator[Finding]:
    objects = facts.installation.objects
    if sum(map(_size, objects)) <= STORAGE_LIMIT:
        return
    unshared = sum(_size(cached) for cached in objects if cached.key not in facts.sharing_objects)
    if unshared > STORAGE_LIMIT:
        message = f"NodeFeatures that share nothing take {unshared >> 20:,} MiB of etcd, whose default quota is 2 GiB"
        remedy = "set worker.shareFeatures=true, once the master and nfd-gc are pynfd's"
        yield Finding("storage", "warning", message, remedy)


def _size(cached: CachedNodeFeature) -> int:
    return cached.labels.size + sum(interned.size for sets in cached.features.values() for interned in sets)


def check_lldp(facts: Facts) -> Iterator[Finding]:
    features = facts.installation.features
    hears: dict[str, bool] = {}
    for node in facts.nodes.metadata():
        if (feature := features.merged(node.name).lookup(neighbors.FEATURE.name)) is not None:
            hears[node.name] = bool(feature.instances)
    if not hears:
        raise NotApplicable("no worker listens to LLDP")
    if silent := [name for name, is_heard in hears.items() if not is_heard]:
        message = "the worker hears no switch: LLDP is off there, or the adapter's firmware consumes it, as Intel's may"
        remedy = (
            'switch LLDP on at the switch, and run "ethtool --set-priv-flags INTERFACE fw-lldp-agent off" '
            'for the driver ice, or with "disable-fw-lldp on" for i40e'
        )
        yield Finding("lldp", "warning", message, remedy, silent)
