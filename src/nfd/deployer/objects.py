"""Builds the Kubernetes objects that the components share, as dicts, and gives their API paths."""

import hashlib
from typing import Any

Json = dict[str, Any]

_RBAC = "rbac.authorization.k8s.io"
_GROUPS = {
    "apps": ["DaemonSet", "Deployment"],
    _RBAC: ["Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"],
    "networking.k8s.io": ["NetworkPolicy"],
    "apiextensions.k8s.io": ["CustomResourceDefinition"],
    "security.openshift.io": ["SecurityContextConstraints"],
    "machineconfiguration.openshift.io": ["MachineConfig"],
}
_API_VERSIONS = {kind: f"{group}/v1" for group, kinds in _GROUPS.items() for kind in kinds}
_IRREGULAR_PLURALS = {"NetworkPolicy": "networkpolicies", "SecurityContextConstraints": "securitycontextconstraints"}


def make(kind: str, name: str, namespace: str = "", *, labels: Json | None = None, **fields: Any) -> Json:
    metadata = without_empty(name=name, namespace=namespace, labels=labels)
    return {"apiVersion": _API_VERSIONS.get(kind, "v1"), "kind": kind, "metadata": metadata, **fields}


def without_empty(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value}


def path_of(item: Json) -> str:
    version, kind, metadata = item["apiVersion"], item["kind"], item["metadata"]
    scope = f"/namespaces/{metadata['namespace']}" if "namespace" in metadata else ""
    plural = _IRREGULAR_PLURALS.get(kind, f"{kind.lower()}s")
    return f"/{'api' if version == 'v1' else 'apis'}/{version}{scope}/{plural}/{metadata['name']}"


def title(item: Json) -> str:
    namespace, name = item["metadata"].get("namespace"), item["metadata"]["name"]
    return f"{item['kind']} {namespace}/{name}" if namespace else f"{item['kind']} {name}"


def grant(group: str, resources: str, verbs: str, **more: Any) -> Json:
    return {"apiGroups": [group], "resources": resources.split(), "verbs": verbs.split(), **more}


def bound_role(name: str, account: Json, rules: list[Json], namespace: str = "") -> list[Json]:
    """Returns a Role, or a ClusterRole if there is no namespace, and its binding to the account."""
    role = make("Role" if namespace else "ClusterRole", name, namespace, rules=rules)
    return [role, binding(name, role, account)]


def binding(name: str, role: Json, account: Json) -> Json:
    return make(
        f"{role['kind']}Binding",
        name,
        role["metadata"].get("namespace", ""),
        roleRef={"apiGroup": _RBAC, "kind": role["kind"], "name": role["metadata"]["name"]},
        subjects=[{"kind": "ServiceAccount", **account["metadata"]}],
    )


def network_policy(name: str, namespace: str, pod_labels: Json, directions: list[str], **rules: Any) -> Json:
    spec = {"podSelector": {"matchLabels": pod_labels}, "policyTypes": directions, **rules}
    return make("NetworkPolicy", name, namespace, spec=spec)


def api_server_only_policies(prefix: str, namespace: str, pod_labels: Json) -> list[Json]:
    egress = tcp_ports(6443, 443)  # Managed clusters serve on 443.
    return [
        network_policy(f"{prefix}-default-deny-all", namespace, pod_labels, ["Ingress", "Egress"]),
        network_policy(f"{prefix}-egress-to-api-server", namespace, pod_labels, ["Egress"], egress=egress),
    ]


def tcp_ports(*ports: int) -> list[Json]:
    return [{"ports": [{"protocol": "TCP", "port": port} for port in ports]}]


def workload_spec(pod_labels: Json, pod: Json, annotations: Json | None = None) -> Json:
    template = {"metadata": without_empty(labels=pod_labels, annotations=annotations), "spec": pod}
    return {"selector": {"matchLabels": pod_labels}, "template": template}


def restart_on_change(config: str) -> Json:
    """Returns a pod annotation that changes with the configuration, which the programs read only at start."""
    return {"checksum/config": hashlib.sha256(config.encode()).hexdigest()} if config else {}


def downward_env(**fields: str) -> list[Json]:
    return [{"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}} for name, path in fields.items()]


def locked_down(**user: object) -> Json:
    """Returns the security context of a container of pynfd's."""
    return {
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "readOnlyRootFilesystem": True,
        **user,
    }


def single_container_pod(account: str, container: Json) -> Json:
    return {
        "serviceAccountName": account,
        "dnsPolicy": "ClusterFirstWithHostNet",
        "securityContext": {"seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [container],
    }


class Volumes:
    """Collects a pod's volumes together with their mounts in its main container."""

    def __init__(self) -> None:
        self.sources: list[Json] = []
        self.mounts: list[Json] = []

    def add(self, name: str, mount_path: str, *, read_only: bool = True, **source: Json) -> None:
        self.sources.append({"name": name, **source})
        self.mounts.append(without_empty(name=name, mountPath=mount_path, readOnly=read_only))
