"""One cluster with pods for the whole run: Kubernetes 1.24, or the release in KUBE_VERSION."""

import os

import pytest

from lab import programs
from lab.fleet import MACHINES
from lab.pods import PodCluster
from tests.install.admin import CONTROL_PLANE, Admin


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    release = programs.of_version(os.environ.get("KUBE_VERSION", "1.24"))
    with PodCluster(tmp_path_factory.mktemp("pods"), release) as cluster:
        yield cluster


@pytest.fixture
def helm_version():
    return 4


@pytest.fixture
def admin(cluster, helm_version):
    """Each test finds new Nodes, and no release or CRD."""
    for name in ("cpu-1", "gpu-1"):
        if not cluster.host(name).exists():
            MACHINES[name].write(cluster.host(name))
        cluster.add_node(name)
    cluster.add_node("control", {CONTROL_PLANE: ""})
    cluster.kubectl("taint", "node", "control", f"{CONTROL_PLANE}:NoSchedule")
    admin = Admin(cluster, helm_version)
    yield admin
    for log in sorted(cluster.folder.glob("pods/*/log")):
        print(f"== {log.parent.name}\n{log.read_text()[-3000:]}")
        log.unlink()
    admin.clear()
