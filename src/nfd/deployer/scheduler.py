"""Renders the secondary scheduler, which runs the NodeResourceTopologyMatch plugin."""

from collections.abc import Iterator

import msgspec

from nfd.api import names
from nfd.deployer import objects
from nfd.deployer.images import VARIABLES
from nfd.deployer.objects import Json, Volumes, bound_role, grant, make, without_empty
from nfd.deployer.platforms import CONTROL_PLANE_LABEL, KUBERNETES, OLD_CONTROL_PLANE_LABEL
from nfd.deployer.settings import DeployerSettings, Lease
from nfd.formats import yaml
from nfd.formats.errors import UserError
from nfd.topology.scheduler import PLUGIN

POD_GROUP_CRD = "podgroups.scheduling.sigs.k8s.io"

_NAME = "topology-aware-scheduler"
_RESTARTER = "scheduler-restarter"
_CONFIG = "scheduler-config"
_CONFIG_FILE = "scheduler-config.yaml"
_LABELS = {"component": "scheduler"}
_OMITS_ENDED_PODS = (1, 34)  # From this release, the kubelet lists only the pods that have not terminated.

_READ = "get list watch"
_RULES = [
    grant("", "nodes namespaces services replicationcontrollers", _READ),
    grant("apps", "replicasets statefulsets", _READ),
    grant("extensions", "replicasets", _READ),
    grant("policy", "poddisruptionbudgets", _READ),
    grant("storage.k8s.io", "csinodes csidrivers csistoragecapacities storageclasses volumeattachments", _READ),
    grant("resource.k8s.io", "deviceclasses resourceclaims resourceslices", _READ),
    grant(names.TOPOLOGY_GROUP, "noderesourcetopologies", _READ),
    grant("", "pods", f"{_READ} update delete"),
    grant("", "persistentvolumes persistentvolumeclaims", f"{_READ} patch update"),
    grant("", "pods/status", "patch update"),
    grant("", "pods/finalizers", "update"),
    grant("resource.k8s.io", "resourceclaims resourceclaims/status", "patch update"),
    grant("", "bindings pods/binding", "create"),
    grant("authentication.k8s.io", "tokenreviews", "create"),
    grant("authorization.k8s.io", "subjectaccessreviews", "create"),
    grant("", "events", "create patch update"),
    grant("events.k8s.io", "events", "create patch update"),
]


def scheduler_objects(settings: DeployerSettings) -> list[Json]:
    if settings.replicas < 1:
        raise UserError(f"non-positive replicas: {settings.replicas}")
    namespace = _namespace(settings)
    account = make("ServiceAccount", _NAME, namespace)
    lease = Lease(settings.sched_lease.namespace or namespace, settings.sched_lease.name or "nrtmatch-scheduler")
    lease_rules = []
    for group, resource in (("coordination.k8s.io", "leases"), ("", "endpoints")):
        lease_rules.append(grant(group, resource, "create"))  # RBAC cannot limit `create` by name.
        lease_rules.append(grant(group, resource, "get update", resourceNames=[lease.name]))
    authentication_reader = make("Role", "extension-apiserver-authentication-reader", "kube-system")
    config = yaml.dump(_configuration(settings, lease), sort_keys=True)
    spec = objects.workload_spec(_LABELS, _pod(settings), objects.restart_on_change(config))
    return [
        make("Namespace", namespace),
        account,
        *bound_role(_NAME, account, _RULES),
        *objects.api_server_only_policies(_NAME, namespace, _LABELS),
        *bound_role(f"{_NAME}-leader-elect", account, lease_rules, lease.namespace),
        objects.binding(f"{_NAME}-as-kube-scheduler", authentication_reader, account),
        make("ConfigMap", _CONFIG, namespace, data={_CONFIG_FILE: config}),
        make("Deployment", _NAME, namespace, labels=_LABELS, spec=spec | {"replicas": settings.replicas}),
        *(_restarter_objects(settings) if settings.has_restarter else []),
    ]


def scheduler_deployment(settings: DeployerSettings) -> Json:
    """Returns a stub that names the scheduler's Deployment."""
    return make("Deployment", _NAME, _namespace(settings))


def _restarter_objects(settings: DeployerSettings) -> list[Json]:
    namespace = _namespace(settings)
    name = f"{_NAME}-restarter"
    account = make("ServiceAccount", name, namespace)
    labels = {"component": _RESTARTER}
    platform = f"{settings.platform.kind}:{settings.platform.version}"
    container = {
        "name": _RESTARTER,
        **settings.image_fields(settings.images.nfd),
        "command": ["nfd"],
        "args": ["deployer", "restart-for-new-nodes", f"--platform={platform}", "--wait-interval=5s"],
        "resources": {"requests": {"cpu": "5m", "memory": "64Mi"}, "limits": {"memory": "256Mi"}},
        "securityContext": objects.locked_down(runAsNonRoot=True),
    }
    pod = objects.single_container_pod(name, container) | _placement(settings)
    return [
        account,
        *bound_role(name, account, [grant(names.TOPOLOGY_GROUP, "noderesourcetopologies", "list")]),
        *bound_role(name, account, [grant("apps", "deployments", "get patch", resourceNames=[_NAME])], namespace),
        *objects.api_server_only_policies(name, namespace, labels),
        make("Deployment", name, namespace, labels=labels, spec=objects.workload_spec(labels, pod) | {"replicas": 1}),
    ]


def cache_warnings(settings: DeployerSettings) -> Iterator[str]:
    """Yields a warning for each setting under which the plugin's cache can miss a node, or stop resyncing one."""
    if not settings.has_cache:
        return
    if not settings.has_restarter:
        yield f"nothing restarts the scheduler for a node that joins later: name pynfd's image in {VARIABLES['nfd']}"
    if not settings.updater_pfp_enable:
        yield "without the updater's fingerprint the scheduler never resyncs a node: pass --sched-resync-period 0"
    if settings.sched_cache.informer_mode == "Dedicated" and settings.platform.kubernetes_release >= _OMITS_ENDED_PODS:
        yield "with informerMode: Dedicated, a Completed pod can stop its node from resyncing: use Shared"


def pod_group_controller(settings: DeployerSettings) -> list[Json]:
    """Returns stubs of the PodGroup controller that the Go deployer installs, so that `remove` can delete it."""
    name, namespace = "topology-aware-controller", _namespace(settings)
    return [
        make("Deployment", name, namespace),
        *objects.api_server_only_policies(name, namespace, {}),
        make("RoleBinding", f"{name}-as-kube-controller", "kube-system"),
        make("ClusterRoleBinding", name),
        make("ClusterRole", name),
        make("ServiceAccount", name, namespace),
        make("CustomResourceDefinition", POD_GROUP_CRD),
    ]


def _namespace(settings: DeployerSettings) -> str:
    return "tas-scheduler" if settings.platform.kind == KUBERNETES else f"openshift-{_NAME}"


def _configuration(settings: DeployerSettings, lease: Lease) -> Json:
    # With any other resyncScope, the plugin spins at a full core once the API server ends its watch.
    cache = {
        "resyncMethod": "Autodetect",
        "foreignPodsDetect": "OnlyExclusiveResources",
        "resyncScope": "OnlyResources",
    }
    if settings.platform.kubernetes_release >= _OMITS_ENDED_PODS:
        cache["informerMode"] = "Shared"
    scoring = msgspec.to_builtins(settings.sched_scoring)
    arguments = without_empty(
        cacheResyncPeriodSeconds=settings.resync_seconds,
        cache=cache | msgspec.to_builtins(settings.sched_cache),
        scoringStrategy={"type": "LeastAllocated"} | scoring if scoring else None,  # The plugin exits without a type.
    )
    profile = {
        "schedulerName": settings.sched_profile_name,
        "plugins": {point: {"enabled": [{"name": PLUGIN}]} for point in ("filter", "reserve", "score")},
        "pluginConfig": [{"name": PLUGIN, "args": arguments}],
    }
    election = {"leaderElect": True, "resourceNamespace": lease.namespace, "resourceName": lease.name}
    return {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "leaderElection": election if settings.replicas > 1 else {"leaderElect": False},
        "profiles": [profile],
    }


def _pod(settings: DeployerSettings) -> Json:
    volumes = Volumes()
    volumes.add(_CONFIG, "/etc/kubernetes", configMap={"name": _CONFIG})
    health = {"httpGet": {"path": "/healthz", "port": 10259, "scheme": "HTTPS"}}
    resources = {"cpu": "200m", "memory": "500Mi"}
    container = {
        "name": _NAME,
        **settings.image_fields(settings.images.scheduler),
        # `command` works whether or not the image has an entry point.
        "command": ["/bin/kube-scheduler"],
        "args": [f"--config=/etc/kubernetes/{_CONFIG_FILE}", f"-v={settings.sched_verbose}"],
        "resources": {"requests": resources, "limits": resources},
        "livenessProbe": health | {"initialDelaySeconds": 15},
        "readinessProbe": health,
        "volumeMounts": volumes.mounts,
    }
    pod = {"serviceAccountName": _NAME, "containers": [container], "volumes": volumes.sources}
    return pod | _placement(settings)


def _placement(settings: DeployerSettings) -> Json:
    if not settings.sched_ctrlplane_affinity:
        return {}
    terms = [{"matchExpressions": [{"key": CONTROL_PLANE_LABEL, "operator": "Exists"}]}]
    return {
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}},
        "tolerations": [{"key": key, "effect": "NoSchedule"} for key in (CONTROL_PLANE_LABEL, OLD_CONTROL_PLANE_LABEL)],
    }
