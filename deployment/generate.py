"""Writes the files of this folder that are made from others: `python -m deployment.generate`.

Neither Helm nor kustomize reads outside its own folder, so each needs a copy of the CRDs and of the alert rules.
"""

from pathlib import Path

from nfd.api import crds
from nfd.formats import yaml

FOLDER = Path(__file__).parent
CHART = FOLDER / "helm/node-feature-discovery"
HEADER = "# Written by `python -m deployment.generate`. Do not edit.\n"


def generated_files() -> dict[Path, str]:
    alerts = {
        "apiVersion": "monitoring.coreos.com/v1",
        "kind": "PrometheusRule",
        "metadata": {"name": "nfd-alerts", "labels": {"app": "nfd"}},
        "spec": yaml.plain(yaml.parse((CHART / "files/alerts.yaml").read_bytes(), "alerts.yaml")[0]),
    }
    objects = {
        CHART / "crds/nfd-api-crds.yaml": crds.nfd_crds(),
        CHART / "crds/baseline-crd.yaml": [crds.baseline_crd()],
        CHART / "files/topology-crd.yaml": [crds.topology_crd()],
        FOLDER / "base/nfd-crds/nfd-api-crds.yaml": crds.nfd_crds(),
        FOLDER / "base/nfd-crds/baseline-crd.yaml": [crds.baseline_crd()],
        FOLDER / "base/topology-crd/topology-crd.yaml": [crds.topology_crd()],
        FOLDER / "overlays/prometheus-alerts/alerts.yaml": [alerts],
    }
    return {path: HEADER + yaml.dump_documents(each) for path, each in objects.items()}


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.write_text(text)
