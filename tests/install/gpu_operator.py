"""A stand-in for NVIDIA's gpu-operator: its chart with NFD inside, its CRD hook, and its labelling of GPU nodes."""

import contextlib
import json
import shutil
import subprocess
import threading

import yaml

from lab.control_plane import MERGE_PATCH
from nfd.api import names
from nfd.deployer.objects import workload_spec
from tests.install.admin import CONTROL_PLANE, crds_like_nfds
from tests.manifests import CHART

NAMESPACE = "gpu-operator"
NFD_IMAGE = "example.com/nfd"
GPU_LABEL = f"{names.FEATURE_PREFIX}pci-10de.present"
DRIVER_LABEL = "nvidia.com/gpu.deploy.driver"
PCI_SETTINGS = {"deviceClassWhitelist": ["02", "0200", "0207", "0300", "0302"], "deviceLabelFields": ["vendor"]}

_ACCOUNT = {"name": "node-feature-discovery", "create": False}
_NFD_VALUES = {
    "image": {"repository": NFD_IMAGE},
    "priorityClassName": "system-node-critical",
    "master": {"serviceAccount": _ACCOUNT | {"create": True}, "config": {"extraLabelNs": ["nvidia.com"]}},
    "gc": {"serviceAccount": _ACCOUNT},
    "worker": {
        "serviceAccount": _ACCOUNT,
        "ownerRefs": ["pod", "ds"],
        "tolerations": [
            {"key": CONTROL_PLANE, "operator": "Equal", "value": "", "effect": "NoSchedule"},
            {"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"},
        ],
        "config": {"sources": {"pci": PCI_SETTINGS}},
    },
}
# Every image runs this checkout's programs. Under NFD's, the master holds nothing back, like NFD's own.
_WITHOUT_SAFETY = """{{- if eq .Values.image.repository "IMAGE" }}
{{- $_ := set .Values.master.config "safety" (dict "gracePeriod" "0s" "holdBrokenRules" false "holdInUse" false) }}
{{- end }}
""".replace("IMAGE", NFD_IMAGE)


def write_chart(folder):
    """Writes a chart with a driver's DaemonSet. Its subchart is ours, with only NFD's rights and CRDs."""
    subchart = folder / "charts/node-feature-discovery"
    shutil.copytree(CHART, subchart, ignore=shutil.ignore_patterns("*-crd.yaml", "*-crds.yaml"))
    (subchart / "crds/nfd.yaml").write_text(yaml.safe_dump_all(crds_like_nfds()))
    roles = subchart / "files/roles.yaml"
    roles.write_text(yaml.safe_dump(yaml.safe_load(roles.read_text()) | {"master-additions": []}))
    master = subchart / "templates/master.yaml"
    master.write_text(_WITHOUT_SAFETY + master.read_text())

    pod = {"nodeSelector": {DRIVER_LABEL: "true"}, "containers": [{"name": "driver", "image": "driver"}]}
    driver = {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "driver"}}
    dependency = {"name": "node-feature-discovery", "version": "*", "condition": "nfd.enabled"}
    (folder / "templates").mkdir()
    for path, content in {
        "Chart.yaml": {"apiVersion": "v2", "name": "gpu-operator", "version": "1.0.0", "dependencies": [dependency]},
        "values.yaml": {"nfd": {"enabled": True}, "node-feature-discovery": _NFD_VALUES},
        "templates/driver.yaml": driver | {"spec": workload_spec({"app": "driver"}, pod)},
    }.items():
        (folder / path).write_text(json.dumps(content))


def run_upgrade_hook(admin):
    """Applies NFD's CRDs, as the operator does before each upgrade while it has NFD enabled."""
    admin.apply(*crds_like_nfds())


@contextlib.contextmanager
def operating(cluster, node):
    """Derives the operator's labels from the GPU label. Yields a list of the labels of each version of the Node."""
    history = []
    command = [cluster.programs / "kubectl", f"--kubeconfig={cluster.kubeconfig()}", "get", "node", node, "--watch"]
    command.append(r'--output=jsonpath={.metadata.labels}{"\n"}')

    def reconcile(watch):
        for line in watch.stdout:
            labels = json.loads(line)
            history.append(labels)
            if labels.get(DRIVER_LABEL) != labels.get(GPU_LABEL):
                derived = dict.fromkeys(("nvidia.com/gpu.present", DRIVER_LABEL), labels.get(GPU_LABEL))
                cluster.request("PATCH", f"{names.NODES}/{node}", {"metadata": {"labels": derived}}, MERGE_PATCH)

    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watch:
        operator = threading.Thread(target=reconcile, args=[watch])
        operator.start()
        try:
            yield history
        finally:
            watch.terminate()
            operator.join()
