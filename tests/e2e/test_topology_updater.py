import itertools
import json
import subprocess

import pytest

from lab.cluster import BIN, NAMESPACE, grant
from lab.control_plane import wait_for
from lab.kubelet import KUBELET_CONFIG, Machine, device, pod, write
from nfd.api import names
from nfd.api.crds import all_crds
from tests.cli.test_topology import POD

PATH = f"{names.TOPOLOGIES}/worker-0"
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
FAST = "-sleep-interval=100ms"
ERRORS = "nfd_topology_updater_scan_errors_total"
PINNED = pod("unknown-to-the-api-server", cpu_ids=[4, 5])


def on_topologies(verbs):
    return grant(names.TOPOLOGY_GROUP, "noderesourcetopologies", verbs)


ROLES = {
    "updating": [on_topologies("create get update"), grant("", "namespaces", "get")],
    "deployer": [on_topologies("create get update"), grant("", "nodes", "get list"), grant("", "pods", "get")],
    "deleting": [on_topologies("create get update delete"), grant("", "namespaces", "get")],
}


class Updater(Machine):
    def __init__(self, cluster, root):
        super().__init__(root)
        self.cluster = cluster

    def start(self, *flags, role="updating"):
        account = self.cluster.account(f"topology-{role}", ROLES[role])
        user = f"--as=system:serviceaccount:{NAMESPACE}:topology-{role}"
        wait_for(lambda: "noderesourcetopologies" in self.cluster.kubectl("auth", "can-i", "--list", user), 60, "RBAC")
        env = {"NODE_NAME": "worker-0"}
        return self.cluster.start("nfd-topology-updater", *self.flags, *flags, kubeconfig=account, env=env)

    def shows(self, *free, resource="cpu"):
        """The object, once its zones have that much free."""

        def check():
            found = self.cluster.get(PATH) or {"zones": []}
            left = [r["available"] for zone in found["zones"] for r in zone["resources"] if r["name"] == resource]
            return left == list(map(str, free)) and found

        return wait_for(check, 60, f"{free} free of {resource}")

    def scans(self, count):
        goal = self.lists + count
        wait_for(lambda: self.lists >= goal, 60, "more scans")


@pytest.fixture
def updater(cluster, tmp_path_factory):
    with Updater(cluster, tmp_path_factory.mktemp("m")) as updater:
        yield updater


def owners(found):
    return [(each["kind"], each["name"]) for each in found["metadata"].get("ownerReferences", [])]


def test_it_publishes_at_start_and_on_each_checkpoint_without_asking_for_pods(updater):
    daemon = updater.start("-sleep-interval=1h")
    updater.shows(3, 4)
    for cpu, name in enumerate(
        ["cpu_manager_state", "memory_manager_state", "device-plugins/kubelet_internal_checkpoint"]
    ):
        updater.pods = [*updater.pods, pod(f"static-{cpu}", cpu_ids=[4 + cpu])]
        write(updater.state / name, "{}")
        updater.shows(3, 3 - cpu)
    assert not [call for call in updater.cluster.calls_of_account("topology-updating") if "pods" in call["requestURI"]]
    daemon.process.terminate()
    assert daemon.process.wait(30) == 0
    updater.shows(3, 1)


@pytest.mark.parametrize("role", ["updating", "deployer"])
def test_under_each_role_it_creates_updates_and_corrects_drift(updater, role):
    daemon = updater.start(FAST, role=role)
    assert owners(updater.shows(3, 4)) == ([] if role == "deployer" else [("Namespace", NAMESPACE)])
    hint = {"name": "vendorHint", "value": "kept"}
    stale = {"name": "topologyManagerOptionGone", "value": "true"}
    updater.cluster.patch(PATH, {"metadata": {"labels": {"rack": "7"}}, "attributes": [hint, stale], "zones": []})
    updater.pods = [PINNED]
    found = updater.shows(3, 2)
    assert (found["metadata"]["labels"], found["attributes"][4:]) == ({"rack": "7"}, [hint])
    updater.scans(4)
    assert updater.cluster.get(PATH) == found
    updater.cluster.request("DELETE", PATH)
    updater.shows(3, 2)
    assert daemon.metric(ERRORS) == 0


def test_an_idle_node_sends_no_write_however_the_kubelet_orders_its_lists(updater):
    updater.pods = [PINNED, pod("other", cpu_ids=[1])]
    updater.start(FAST)
    updater.shows(2, 2)
    updater.scans(2)
    before = len(updater.cluster.calls_of_account("topology-updating"))
    updater.pods = updater.pods[::-1]
    updater.allocatable = {name: items[::-1] for name, items in updater.allocatable.items()}
    updater.scans(5)
    calls = updater.cluster.calls_of_account("topology-updating")[before:]
    assert {(call["verb"], call["requestURI"]) for call in calls} == {("get", f"{PATH}?resourceVersion=0")}


def test_every_write_rests_on_a_current_read(updater):
    before = len(updater.cluster.calls_of_account("topology-updating"))
    updater.start(FAST)
    updater.shows(3, 4)
    updater.pods = [PINNED]
    updater.shows(3, 2)
    updater.cluster.patch(PATH, {"zones": []})
    updater.shows(3, 2)
    updater.scans(2)
    calls = updater.cluster.calls_of_account("topology-updating")[before:]
    before_updates = [read["requestURI"] for read, call in itertools.pairwise(calls) if call["verb"] == "update"]
    assert before_updates == [PATH, PATH]


def test_a_device_plugin_may_register_late_and_the_last_pod_may_leave(updater):
    updater.pods = [PINNED]
    updater.start(FAST)
    updater.shows(3, 2)
    updater.allocatable = updater.allocatable | {"devices": [device("x.io/late", "a", 1)]}
    updater.shows(1, resource="x.io/late")
    updater.pods = []
    assert updater.shows(3, 4)["attributes"][-2]["value"] == "pfp0v001ef46db3751d8e999"


@pytest.mark.parametrize(
    ("role", "owner"), [("deleting", ("Namespace", NAMESPACE)), ("updating", ("Node", "worker-0"))]
)
def test_another_exporters_object_is_taken_over_even_if_its_owner_may_not_change(updater, role, owner):
    reference = {"apiVersion": "v1", "kind": "Node", "name": "worker-0", "uid": "1"}
    head = {"apiVersion": names.TOPOLOGY_API_VERSION, "kind": "NodeResourceTopology"}
    updater.cluster.put(
        names.TOPOLOGIES, head | {"metadata": {"name": "worker-0", "ownerReferences": [reference]}, "zones": []}
    )
    assert updater.start("-oneshot", role=role).process.wait(60) == 0
    assert owners(updater.shows(3, 4)) == [owner]


def test_it_outlives_the_kubelet_and_its_bad_replies_and_leaves_the_object_alone(updater):
    updater.stop_kubelet()
    daemon = updater.start(FAST)
    wait_for(lambda: daemon.metric(ERRORS) > 1, 60, "failed scans")
    assert updater.cluster.get(PATH) is None
    assert daemon.log.count("is the kubelet running") == 1
    updater.start_kubelet()
    before = updater.shows(3, 4)
    updater.list_reply = b"\xff"
    updater.pods = [PINNED]
    updater.scans(3)
    assert updater.cluster.get(PATH) == before
    assert "reply cannot be read" in daemon.log
    updater.list_reply = None
    updater.shows(3, 2)
    assert "Traceback" not in daemon.log


def test_the_last_good_config_of_the_kubelet_stays_active(updater):
    daemon = updater.start(FAST)
    updater.shows(3, 4)
    write(updater.config, "")
    wait_for(lambda: daemon.metric(ERRORS), 60, "the error")
    updater.pods = [PINNED]
    assert updater.shows(3, 2)["topologyPolicies"] == ["SingleNUMANodeContainerLevel"]
    assert daemon.log.count("config.yaml: the file is empty") == 1
    write(updater.config, KUBELET_CONFIG.replace("single-numa-node", "restricted"))
    wait_for(
        lambda: updater.cluster.get(PATH)["topologyPolicies"] == ["RestrictedContainerLevel"], 60, "the new policy"
    )


def test_a_change_during_an_outage_of_the_api_server_arrives_without_a_timer(updater):
    daemon = updater.start("-sleep-interval=0")
    updater.shows(3, 4)
    updater.cluster.kill_apiserver()
    try:
        updater.pods = [PINNED]
        write(updater.state / "cpu_manager_state", "{}")
        wait_for(lambda: daemon.metric(ERRORS), 60, "the error")
    finally:
        updater.cluster.start_apiserver()
    updater.shows(3, 2)


def test_even_oneshot_waits_for_the_crd(updater):
    [crd] = [each for each in all_crds() if each["spec"]["group"] == names.TOPOLOGY_GROUP]
    path = f"{CRDS}/{crd['metadata']['name']}"
    updater.cluster.request("DELETE", path)
    try:
        wait_for(
            lambda: not updater.cluster.get(path) and not updater.cluster.get(names.TOPOLOGIES), 60, "the CRD to go"
        )
        daemon = updater.start("-oneshot")
        wait_for(lambda: "no NodeResourceTopology CRD" in daemon.log, 60, "the error")
        assert daemon.get("/healthz") == ""
    finally:
        updater.cluster.request("POST", CRDS, crd)
    assert daemon.process.wait(60) == 0
    updater.shows(3, 4)


def test_oneshot_fails_when_it_may_not_write(updater):
    account = updater.cluster.account("topology-none", [])
    daemon = updater.cluster.start(
        "nfd-topology-updater", *updater.flags, "-oneshot", kubeconfig=account, env={"NODE_NAME": "a"}
    )
    assert daemon.process.wait(60) == 1
    assert "cannot get resource" in daemon.log


def test_fit_reads_what_the_updater_wrote(updater):
    updater.pods = [pod("a", cpu_ids=[1, 2])]
    updater.cluster.put(names.NODES, {"metadata": {"name": "worker-0"}})
    updater.start("-oneshot")
    updater.shows(1, 4)
    command = [
        BIN / "kubectl-nfd",
        "topology",
        "fit",
        "-f",
        POD,
        "-o",
        "json",
        "--kubeconfig",
        updater.cluster.kubeconfig(),
    ]
    assert json.loads(subprocess.check_output(command))["nodes"] == [
        {"node": "worker-0", "fits": True, "reason": 'container "app" in node-1', "caveats": [], "admitted": True}
    ]
