"""Writes the files of this folder that are made from others: `python -m deployment.generate`.

Neither Helm nor kustomize reads outside its own folder, so each needs a copy of the CRDs and of the chart's `files`.
"""

from pathlib import Path
from typing import Any

from nfd.api import crds
from nfd.formats import yaml

FOLDER = Path(__file__).parent
CHART = FOLDER / "helm/node-feature-discovery"
HEADER = "# Written by `python -m deployment.generate`. Do not edit.\n"

Json = dict[str, Any]


def generated_files() -> dict[Path, str]:
    roles = _chart_file("roles.yaml")
    configs = ["nfd-master-conf", "nfd-worker-conf", "nfd-topology-updater-conf"]
    own_configs = {"apiGroups": [""], "resources": ["configmaps"], "resourceNames": configs, "verbs": ["get"]}
    alerts = _object("monitoring.coreos.com/v1", "PrometheusRule", "nfd-alerts", spec=_chart_file("alerts.yaml"))
    alerts["metadata"]["labels"] = {"app": "nfd"}
    placement = {"template": {"spec": _chart_file("worker-placement.yaml")}}
    objects = {
        CHART / "crds/nfd-api-crds.yaml": crds.nfd_crds(),
        CHART / "crds/baseline-crd.yaml": [crds.baseline_crd()],
        CHART / "files/topology-crd.yaml": [crds.topology_crd()],
        FOLDER / "base/nfd-crds/nfd-api-crds.yaml": crds.nfd_crds(),
        FOLDER / "base/nfd-crds/baseline-crd.yaml": [crds.baseline_crd()],
        FOLDER / "base/topology-crd/topology-crd.yaml": [crds.topology_crd()],
        FOLDER / "base/reader/role.yaml": [_cluster_role("nfd-reader", [*roles["reader"], own_configs])],
        FOLDER / "base/worker/policy.yaml": _worker_policy(),
        FOLDER / "components/taints/worker.yaml": [_object("apps/v1", "DaemonSet", "nfd-worker", spec=placement)],
        FOLDER / "overlays/nfd-chart/role.yaml": [_cluster_role("pynfd-additions", roles["master-additions"])],
        FOLDER / "overlays/prometheus-alerts/alerts.yaml": [alerts],
    }
    return {path: HEADER + yaml.dump_documents(documents) for path, documents in objects.items()}


def _chart_file(name: str) -> Any:
    return yaml.plain(yaml.parse((CHART / "files" / name).read_bytes(), name)[0])


def _object(api_version: str, kind: str, name: str, **fields: Any) -> Json:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def _cluster_role(name: str, rules: list[Json]) -> Json:
    return _object("rbac.authorization.k8s.io/v1", "ClusterRole", name, rules=rules)


def _worker_policy() -> list[Json]:
    name = "nfd-worker-own-node"
    version = "admissionregistration.k8s.io/v1"
    # kustomize cannot change a namespace within an expression, and a worker may write only in its own.
    is_worker = 'request.userInfo.username == "system:serviceaccount:" + request.namespace + ":nfd-worker"'
    policy = {"matchConditions": [{"name": "is-worker", "expression": is_worker}], **_chart_file("worker-policy.yaml")}
    binding = {"policyName": name, "validationActions": ["Deny"]}
    return [
        _object(version, "ValidatingAdmissionPolicy", name, spec=policy),
        _object(version, "ValidatingAdmissionPolicyBinding", name, spec=binding),
    ]


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.write_text(text)
