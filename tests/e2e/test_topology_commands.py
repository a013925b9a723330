"""`nfd topology check` and `fit` agree with what a real API server stores."""

import json

import pytest

from lab.cluster import NAMESPACE
from lab.kubelet import Machine, pod
from nfd.api import names
from nfd.cli.main import NFD
from nfd.deployer.install import SCHEDULER, render
from nfd.deployer.objects import path_of
from nfd.deployer.platforms import parse_platform
from nfd.deployer.settings import Cache, DeployerSettings
from tests.manifests import of_kind
from tests.topology.workloads import read_workload

PODS = names.in_namespace("/api/v1/pods", NAMESPACE)
WHOLE = {"cpu": "2", "memory": "2Gi"}
HALF = {"cpu": "1", "memory": "1Gi"}


def add_pod(cluster, name, status, limits=None, node="n1", labels=None):
    spec = {"nodeName": node, "containers": [{"name": "c", "image": "c", "resources": {"limits": limits or {}}}]}
    cluster.request("POST", PODS, {"metadata": {"name": name, "labels": labels or {}}, "spec": spec})
    cluster.patch(f"{PODS}/{name}/status", {"status": status})


@pytest.fixture
def deploy_scheduler(cluster):
    """The result stores the deployer's ConfigMap and Deployment, in the tests' namespace."""
    paths = set()

    def deploy(**settings):
        objects = render(DeployerSettings(parse_platform("kubernetes:v1.34"), **settings), [SCHEDULER])
        for item in of_kind(objects, "ConfigMap", "Deployment"):
            item["metadata"]["namespace"] = NAMESPACE
            cluster.put(path_of(item).rpartition("/")[0], item)
            paths.add(path_of(item))

    yield deploy
    for path in paths:
        cluster.request("DELETE", path)


def test_check_follows_a_cluster_until_it_works(cluster, rig, deploy_scheduler, tmp_path_factory, capsys):
    def findings():
        status = NFD.run(["topology", "check", "-o", "json", "--kubeconfig", str(cluster.kubeconfig())])
        found = json.loads(capsys.readouterr().out)["findings"]
        assert status == int(bool(found))
        return [(each["node"], each["check"], *each["pods"]) for each in found]

    def publish(method):
        flags = [*machine.flags, "-oneshot", f"-pods-fingerprint-method={method}"]
        assert cluster.start("nfd-topology-updater", *flags, env={"NODE_NAME": "n1"}).process.wait(60) == 0

    def started(year):
        state = {"running": {"startedAt": f"{year}-01-01T00:00:00Z"}}
        return {"phase": "Running", "containerStatuses": [{"name": "c", "state": state}]}

    rig.node("n1", "n2")
    deploy_scheduler(sched_cache=Cache(informer_mode="Dedicated"))
    add_pod(cluster, "scheduler", started(2001), node="control", labels={"component": "scheduler"})
    add_pod(cluster, "pinned", {"phase": "Running"}, WHOLE)
    add_pod(cluster, "done", {"phase": "Succeeded"}, WHOLE)
    add_pod(cluster, "pulling", {"phase": "Pending"})
    add_pod(cluster, "web", {"phase": "Running"})
    with Machine(tmp_path_factory.mktemp("m")) as machine:
        machine.pods = [pod("pinned", NAMESPACE, cpu_ids=[1, 2]), pod("pulling", NAMESPACE), pod("web", NAMESPACE)]
        publish("all")
        done, pulling = (("n1", "fingerprint", f"{NAMESPACE}/{name}") for name in ("done", "pulling"))
        assert findings() == [("n1", "newer-than-scheduler"), done, pulling, ("n2", "no-object")]
        cluster.request("DELETE", f"{names.NODES}/n2")
        cluster.patch(f"{PODS}/scheduler/status", {"status": started(2999)})
        deploy_scheduler(sched_resync_period=5)
        assert findings() == [pulling]
        publish("with-exclusive-resources")
        assert findings() == []
    add_pod(cluster, "licensed", {"phase": "Running"}, {"example.com/licence": "1"})
    assert findings() == [("n1", "fingerprint", f"{NAMESPACE}/licensed")]


@pytest.mark.parametrize(
    ("pod_level", "inits", "apps"),
    [
        ({"limits": WHOLE}, [], [{}]),
        ({"limits": WHOLE}, [], [HALF]),
        ({"limits": WHOLE}, [], [HALF, HALF]),
        ({"limits": WHOLE}, [], [{"cpu": "0"}]),
        ({"limits": WHOLE, "requests": {"cpu": "2"}}, [], [{"cpu": "1"}]),
        ({"limits": WHOLE, "requests": {"cpu": "2"}}, [], [HALF]),
        ({"limits": WHOLE}, [("init", WHOLE)], [HALF]),
        ({"limits": WHOLE}, [("init", HALF)], [HALF]),
        ({"limits": WHOLE}, [("sidecar", HALF)], [HALF]),
        ({"limits": WHOLE}, [("sidecar", HALF), ("init", HALF)], [{}]),
        ({"limits": WHOLE}, [("init", HALF), ("sidecar", HALF)], [{}]),
        ({"limits": {"cpu": "2"}}, [], [WHOLE]),
        ({"requests": WHOLE}, [], [WHOLE]),
    ],
)
def test_the_qos_class_of_a_pod_with_its_own_resources_is_the_api_servers(_control_plane, pod_level, inits, apps):
    def container(name, limits, kind=""):
        policy = {"restartPolicy": "Always"} if kind == "sidecar" else {}
        return {"name": name, "image": "c", "resources": {"limits": limits}, **policy}

    spec = {
        "resources": pod_level,
        "initContainers": [container(f"i{index}", limits, kind) for index, (kind, limits) in enumerate(inits)],
        "containers": [container(f"c{index}", limits) for index, limits in enumerate(apps)],
    }
    manifest = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": spec}
    stored = _control_plane.request("POST", f"{PODS}?dryRun=All", manifest)
    assert read_workload(json.dumps(manifest), "pod").qos == stored["status"]["qosClass"]
