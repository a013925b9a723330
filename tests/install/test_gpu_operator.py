"""The commands of docs/guides/gpu-operator.md, as a shell runs them, while a driver depends on the GPU's label."""

import os
import re

import pytest
import yaml

from lab.cluster import BIN
from lab.programs import program
from nfd.api import names
from tests.install import gpu_operator
from tests.install.admin import ROOT, eventually
from tests.install.gpu_operator import DRIVER_LABEL, GPU_LABEL, NAMESPACE, NFD_IMAGE
from tests.manifests import attempt

pytestmark = pytest.mark.install

PAGE = (ROOT / "docs/guides/gpu-operator.md").read_text()
SWAP, COMPLETE, OWN_RELEASE, BACK_INSIDE, RESTORE = re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)
IMAGE = "registry.example.com/pynfd"
PRODUCT_LABEL = "nvidia.com/gpu.product"
GPU_FEATURE_DISCOVERY = {
    "apiVersion": names.API_VERSION,
    "kind": "NodeFeature",
    "metadata": {"name": "nvidia-features", "namespace": NAMESPACE, "labels": {names.NODE_NAME_LABEL: "gpu-1"}},
    "spec": {"labels": {PRODUCT_LABEL: "H100"}},
}


@pytest.fixture
def shell(admin, tmp_path):
    """Returns a function that runs a script. Helm finds nvidia/gpu-operator as a directory, and asks no repository."""
    gpu_operator.write_chart(tmp_path / "nvidia/gpu-operator")
    for name in ("deployment", "examples"):
        (tmp_path / name).symlink_to(ROOT / name)
    programs = tmp_path / "bin"
    programs.mkdir()
    (programs / "helm").symlink_to(admin.cluster.programs / "helm" if admin.helm_version == 3 else program("helm"))
    (programs / "kubectl").symlink_to(admin.cluster.programs / "kubectl")
    environment = {
        "KUBECONFIG": str(admin.cluster.kubeconfig()),
        "HOME": str(tmp_path),
        "PATH": f"{programs}:{BIN}:{os.defpath}",
        "IMAGE": IMAGE,
        "VERSION": "1.0.0",
    }

    def shell(script):
        done = attempt("bash", "-exc", f"cd\n{script}", env=environment)
        assert done.returncode == 0, done.stdout + done.stderr

    return shell


def drivers(admin):
    pods = admin.pods(NAMESPACE, "app=driver")
    return [pod["metadata"]["uid"] for pod in pods if "deletionTimestamp" not in pod["metadata"]]


def until_all_run(admin, image):
    """Waits until the daemons are ready with that image, and the GPU node's new worker has published."""

    def have_rolled():
        pods = admin.pods(NAMESPACE, "role")
        containers = [container for pod in pods for container in pod["status"].get("containerStatuses", [])]
        ready = [container["image"].partition(":")[0] for container in containers if container["ready"]]
        feature = admin.cluster.get(f"{names.in_namespace(names.NODE_FEATURES, NAMESPACE)}/gpu-1") or {"metadata": {}}
        publisher = feature["metadata"].get("annotations", {}).get(names.WORKER_POD_UID_ANNOTATION)
        return ready == [image] * len(pods) and publisher in [pod["metadata"]["uid"] for pod in pods]

    eventually(f"the pods of {image}", have_rolled)


@pytest.mark.parametrize(("helm_version", "gets_own_release"), [(3, True), (4, False)])
def test_there_and_back_without_losing_a_label_or_a_driver(admin, shell, gets_own_release):
    with gpu_operator.operating(admin.cluster, "gpu-1") as history:
        shell(f"helm install gpu-operator nvidia/gpu-operator -n {NAMESPACE} --create-namespace --wait")
        admin.apply(GPU_FEATURE_DISCOVERY)
        eventually("the labels", lambda: {DRIVER_LABEL, PRODUCT_LABEL} <= history[-1].keys())
        first_drivers = eventually("the driver", lambda: drivers(admin))
        until_all_run(admin, NFD_IMAGE)
        start = len(history) - 1

        gpu_operator.run_upgrade_hook(admin)
        shell(SWAP)
        until_all_run(admin, IMAGE)
        shell(COMPLETE)
        assert admin.rules_have_a_status()
        if gets_own_release:
            shell(OWN_RELEASE)
            until_all_run(admin, IMAGE)
            gpu_operator.run_upgrade_hook(admin)
            shell(BACK_INSIDE)
        eventually("the holds to end", lambda: "Nothing is held" in admin.attempt("nfd holds").stdout)
        gpu_operator.run_upgrade_hook(admin)
        shell(RESTORE)
        until_all_run(admin, NFD_IMAGE)
        assert not admin.rules_have_a_status()

        assert history[start][GPU_LABEL] == "true"
        changed = {key for labels in history[start:] for key, _ in labels.items() ^ history[start].items()}
        assert changed == set()
        assert drivers(admin) == first_drivers

        # The stand-ins would have noticed: under NFD's image, the driver goes with the NodeFeature's label.
        shell(f"kubectl delete daemonset -n {NAMESPACE} gpu-operator-node-feature-discovery-worker")
        eventually("the driver to go", lambda: not drivers(admin))
        assert GPU_LABEL not in history[-1]


def test_the_page_and_the_example_have_the_operators_pci_settings():
    [shown] = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)
    values = yaml.safe_load((ROOT / "examples/gpu-operator-values.yaml").read_text())
    assert yaml.safe_load(shown) == values["worker"]["config"]["sources"]["pci"] == gpu_operator.PCI_SETTINGS
