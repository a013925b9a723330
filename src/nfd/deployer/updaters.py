"""Renders the topology updater: pynfd's own, or RTE, the resource-topology-exporter."""

from nfd.api import names
from nfd.deployer import objects, openshift
from nfd.deployer.objects import Json, Volumes, bound_role, downward_env, grant, make
from nfd.deployer.platforms import KUBERNETES
from nfd.deployer.settings import DeployerSettings
from nfd.formats.duration import format_duration
from nfd.topology.fingerprint import ALL_PODS, EXCLUSIVE_PODS

_NFD_NAMESPACE, _NFD = "node-feature-discovery", "nfd-topology-updater"
_GC = "nfd-topology-gc"  # An installation of NFD in the same Namespace has an nfd-gc of its own.
_RTE_NAMESPACE, _RTE = "tas-topology-updater", "resource-topology-exporter"
_RTE_METRICS_PORT = 2112


def updater_objects(settings: DeployerSettings) -> list[Json]:
    return _rte_objects(settings) if settings.updater_type == "RTE" else _nfd_objects(settings)


def _common_arguments(settings: DeployerSettings) -> list[str]:
    return [
        f"--sleep-interval={format_duration(settings.updater_sync_period)}",
        f"-v={settings.updater_verbose}",
        f"--pods-fingerprint={str(settings.updater_pfp_enable).lower()}",
    ]


def _method_arguments(settings: DeployerSettings, updater_default: str) -> list[str]:
    is_needed = settings.updater_pfp_enable and settings.fingerprint_method != updater_default
    return [f"--pods-fingerprint-method={settings.fingerprint_method}"] if is_needed else []


def _nfd_objects(settings: DeployerSettings) -> list[Json]:
    account = make("ServiceAccount", _NFD, _NFD_NAMESPACE)
    rules = [
        grant("", "namespaces nodes/configz", "get"),
        grant(names.TOPOLOGY_GROUP, "noderesourcetopologies", "create get update"),
    ]
    spec = objects.workload_spec({"app": _NFD}, _nfd_pod(settings))
    return [
        make("Namespace", _NFD_NAMESPACE),
        account,
        *bound_role(_NFD, account, rules),
        make("ConfigMap", f"{_NFD}-conf", _NFD_NAMESPACE),  # Empty, so that a later deploy keeps what a user puts in.
        make("DaemonSet", _NFD, _NFD_NAMESPACE, labels={"app": "nfd"}, spec=spec),
        *_gc_objects(settings),
    ]


def _gc_objects(settings: DeployerSettings) -> list[Json]:
    """Returns an nfd-gc for the objects of deleted Nodes. RTE needs none, because a Node owns its object."""
    account = make("ServiceAccount", _GC, _NFD_NAMESPACE)
    rules = [grant("", "nodes", "list watch"), grant(names.TOPOLOGY_GROUP, "noderesourcetopologies", "list delete")]
    container = _daemon_container(settings, "nfd-gc", runAsNonRoot=True) | {
        "args": ["--kinds=NodeResourceTopology"],
        "resources": {"requests": {"cpu": "10m", "memory": "128Mi"}, "limits": {"memory": "1Gi"}},
    }
    spec = objects.workload_spec({"app": _GC}, objects.single_container_pod(_GC, container)) | {"replicas": 1}
    deployment = make("Deployment", _GC, _NFD_NAMESPACE, labels={"app": "nfd"}, spec=spec)
    return [account, *bound_role(_GC, account, rules), deployment]


def _nfd_pod(settings: DeployerSettings) -> Json:
    volumes = Volumes()
    volumes.add("host-sys", "/host-sys", hostPath={"path": "/sys"})
    volumes.add("kubelet-state-files", "/host-var/lib/kubelet", hostPath={"path": "/var/lib/kubelet"})
    # Optional, because `remove` deletes the ConfigMap but leaves a DaemonSet that was there before `deploy`.
    volumes.add(f"{_NFD}-conf", names.CONFIG_DIRECTORY, configMap={"name": f"{_NFD}-conf", "optional": True})
    container = _daemon_container(settings, _NFD, runAsUser=0) | {
        "args": [
            "--podresources-socket=/host-var/lib/kubelet/pod-resources/kubelet.sock",
            *_common_arguments(settings),
            *_method_arguments(settings, ALL_PODS),
        ],
        "env": downward_env(
            NODE_NAME="spec.nodeName", POD_NAME="metadata.name", POD_UID="metadata.uid", NODE_ADDRESS="status.hostIP"
        ),
        "resources": {"requests": {"cpu": "50m", "memory": "64Mi"}, "limits": {"memory": "256Mi"}},
        "volumeMounts": volumes.mounts,
    }
    pod = objects.single_container_pod(_NFD, container)
    return pod | {"priorityClassName": "system-node-critical", "volumes": volumes.sources}


def _daemon_container(settings: DeployerSettings, program: str, **user: object) -> Json:
    """Returns what the containers of pynfd's daemons have in common."""
    return {
        "name": program,
        **settings.image_fields(settings.images.nfd),
        "command": [program],
        "ports": [{"name": "http", "containerPort": 8080}],
        "livenessProbe": {"httpGet": {"path": "/healthz", "port": "http"}, "initialDelaySeconds": 10},
        "readinessProbe": {
            "httpGet": {"path": "/readyz", "port": "http"},
            "initialDelaySeconds": 5,
            "failureThreshold": 10,
        },
        "securityContext": objects.locked_down(**user),
    }


def _rte_objects(settings: DeployerSettings) -> list[Json]:
    account = make("ServiceAccount", "rte", _RTE_NAMESPACE)
    config = make("ConfigMap", "rte-config", _RTE_NAMESPACE, data={"config.yaml": settings.rte_config})
    pod_rules = [grant("", "pods", "get"), grant("", "pods/status", "update")]
    cluster_rules = [
        grant(names.TOPOLOGY_GROUP, "noderesourcetopologies", "create update get list"),
        grant("", "nodes", "watch list"),
    ]
    pod_labels = {"name": "resource-topology"}
    metrics = objects.tcp_ports(_RTE_METRICS_PORT)
    annotations = objects.restart_on_change(settings.rte_config) | openshift.pod_annotations(settings)
    spec = objects.workload_spec(pod_labels, _rte_pod(settings), annotations)
    return [
        make("Namespace", _RTE_NAMESPACE),
        *([config] if settings.rte_config else []),
        *openshift.rte_objects(settings, account),
        *bound_role("rte", account, pod_rules, _RTE_NAMESPACE),
        *bound_role("rte", account, cluster_rules),
        account,
        *objects.api_server_only_policies("rte", _RTE_NAMESPACE, pod_labels),
        objects.network_policy("ingress-to-rte-metrics", _RTE_NAMESPACE, pod_labels, ["Ingress"], ingress=metrics),
        make("DaemonSet", _RTE, _RTE_NAMESPACE, spec=spec),
    ]


def _rte_pod(settings: DeployerSettings) -> Json:
    volumes = Volumes()

    def mount_host_directory(name: str, path: str, *, read_only: bool, kind: str = "Directory") -> None:
        volumes.add(name, f"/{name}", read_only=read_only, hostPath={"path": path, "type": kind})

    interval, verbosity, fingerprint = _common_arguments(settings)
    socket = "unix:///host-podresources/kubelet.sock"
    arguments = [interval, "--sysfs=/host-sys", f"--podresources-socket={socket}", verbosity]
    mount_host_directory("host-sys", "/sys", read_only=True)
    mount_host_directory("host-podresources", "/var/lib/kubelet/pod-resources", read_only=False)
    if settings.rte_config:
        source = {"name": "rte-config", "optional": True}
        volumes.add("rte-config-volume", f"/etc/{_RTE}/", read_only=False, configMap=source)
    if settings.updater_notif_enable:
        mount_host_directory("host-run-rte", "/run/rte", read_only=False, kind="DirectoryOrCreate")
        arguments.append("--notify-file=/host-run-rte/notify")
    arguments += [fingerprint, *_method_arguments(settings, EXCLUSIVE_PODS)]
    if settings.platform.kind == KUBERNETES:
        mount_host_directory("host-var-lib-kubelet", "/var/lib/kubelet", read_only=True)
        arguments.append("--kubelet-config-file=/host-var-lib-kubelet/config.yaml")

    # RTE takes the CPUs of this idle container to be the shared pool.
    reference = {"name": "shared-pool-container", "image": settings.images.pause}
    exporter = {
        "name": _RTE,
        **settings.image_fields(settings.images.rte),
        "command": [f"/bin/{_RTE}"],
        "args": arguments,
        "env": [
            *downward_env(
                NODE_NAME="spec.nodeName", REFERENCE_NAMESPACE="metadata.namespace", REFERENCE_POD_NAME="metadata.name"
            ),
            {"name": "REFERENCE_CONTAINER_NAME", "value": reference["name"]},
            {"name": "METRICS_PORT", "value": str(_RTE_METRICS_PORT)},
        ],
        "ports": [{"name": "metrics-port", "containerPort": _RTE_METRICS_PORT}],
        "volumeMounts": volumes.mounts,
        **openshift.container_fields(settings),
    }
    return {
        "serviceAccountName": "rte",
        "priorityClassName": "system-node-critical",
        "readinessGates": [{"conditionType": "PodresourcesFetched"}, {"conditionType": "NodeTopologyUpdated"}],
        "containers": [exporter, reference],
        "volumes": volumes.sources,
    }
