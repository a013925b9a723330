"""One control plane for the whole run. Each test finds it empty, and its daemons are stopped afterwards."""

import pytest

from lab.cluster import Cluster
from nfd.api import names
from nfd.cli.main import NFD
from tests.e2e.proxy import Proxy
from tests.e2e.rig import Rig

_NAMESPACED = [names.NODE_FEATURES, names.NODE_FEATURE_GROUPS, "/api/v1/pods", "/api/v1/events"]
_NAMESPACED += ["/apis/apps/v1/daemonsets", "/apis/coordination.k8s.io/v1/leases"]


@pytest.fixture(scope="session")
def _control_plane(tmp_path_factory):
    admission = ["--enable-admission-plugins=OwnerReferencesPermissionEnforcement"]
    with Cluster(tmp_path_factory.mktemp("plane"), audit=True, apiserver_args=admission) as cluster:
        yield cluster


@pytest.fixture
def cluster(_control_plane):
    yield _control_plane
    for daemon in _control_plane.daemons:
        print(daemon.log)
    _control_plane.stop_daemons()
    for collection in (names.NODE_FEATURE_RULES, names.NODE_BASELINES, names.TOPOLOGIES, names.NODES):
        _control_plane.request("DELETE", collection)
    for collection in _NAMESPACED:
        used = {item["metadata"]["namespace"] for item in _control_plane.request("GET", collection)["items"]}
        for namespace in used - {"kube-system"}:
            _control_plane.request("DELETE", names.in_namespace(collection, namespace), {"gracePeriodSeconds": 0})


@pytest.fixture
def nfd(cluster, capsys):
    def run(*arguments, status=0):
        assert NFD.run([*arguments, "--kubeconfig", str(cluster.kubeconfig())]) == status
        return capsys.readouterr()

    return run


@pytest.fixture
def rig(cluster):
    return Rig(cluster)


@pytest.fixture
def proxy(cluster):
    with Proxy(cluster) as made:
        yield made
