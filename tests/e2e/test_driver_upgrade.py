"""A rolling driver upgrade under a captured baseline, with the real DaemonSet controller and scheduler.

The test plays the kubelets: a node's driver is loaded only once the driver's pod has been scheduled there.
"""

import time

import pytest
import yaml

from lab.cluster import NAMESPACE, Cluster
from lab.control_plane import wait_for
from nfd.api.names import BASELINE_CONDITION, NODE_BASELINES, NODES
from nfd.cli.main import NFD
from tests.e2e.rig import Rig, eventually
from tests.hardware.samples import GPUS, TAINT
from tests.hosts import SERVER, Link, function, write_tree

POOL = ["gpu-1", "gpu-2", "gpu-3"]
PODS = f"/api/v1/namespaces/{NAMESPACE}/pods"
LONG_AGO = "2020-01-01T00:00:00Z"
MET = ("True", "BaselineMet", None)


class Machine:
    def __init__(self, cluster, name, root):
        self.cluster = cluster
        self.name = name
        self.root = write_tree(root, SERVER)
        for address in GPUS:
            write_tree(root, function(address, "0302", "10de", "2330"))
        status = {"allocatable": {"cpu": "8", "pods": "110"}, "capacity": {"cpu": "8", "pods": "110"}}
        cluster.put(NODES, {"metadata": {"name": name, "labels": {"pool": "a", "driver": "wanted"}}, "status": status})

    def patch(self, body, subresource=""):
        self.cluster.patch(f"{NODES}/{self.name}{subresource}", body)

    def set_ready(self, status, since):
        self.patch(
            {"status": {"conditions": [{"type": "Ready", "status": status, "lastTransitionTime": since}]}}, "/status"
        )

    def publish(self):
        arguments = "-config=", "-oneshot", f"-host-root={self.root}"
        assert self.cluster.start("nfd-worker", *arguments, env={"NODE_NAME": self.name}).process.wait(60) == 0

    def driver_pods(self):
        pods = self.cluster.get(f"{PODS}?fieldSelector=spec.nodeName={self.name}")["items"]
        return [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]

    def load_driver(self, version):
        wait_for(self.driver_pods, 60, f"the driver's pod on {self.name}")
        write_tree(self.root, {"sys/module/nvidia/version": version})
        for address in GPUS:
            write_tree(self.root, {f"sys/bus/pci/devices/{address}/driver": Link("../../../../bus/pci/drivers/nvidia")})
        self.publish()

    def unload_driver(self):
        self.patch({"metadata": {"labels": {"driver": None}}})
        eventually(self.driver_pods, [])
        self.cluster.request("DELETE", f"{PODS}?fieldSelector=spec.nodeName={self.name}", {"gracePeriodSeconds": 0})
        for address in GPUS:
            (self.root / f"sys/bus/pci/devices/{address}/driver").unlink()
        self.publish()

    def state(self):
        """Returns the status and the reason of the baseline's condition, and the effect of its taint."""
        node = self.cluster.get(f"{NODES}/{self.name}")
        conditions = {condition["type"]: condition for condition in node["status"].get("conditions", [])}
        condition = conditions.get(BASELINE_CONDITION, {})
        effects = {taint["key"]: taint["effect"] for taint in node["spec"].get("taints", [])}
        return condition.get("status"), condition.get("reason"), effects.get(TAINT["key"])


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("plane")) as cluster:
        cluster.start_scheduler()
        cluster.start_controllers("--controllers=daemonset")
        labels = {"app": "driver"}
        pod = {"nodeSelector": {"driver": "wanted"}, "containers": [{"name": "driver", "image": "driver"}]}
        spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
        cluster.put(f"/apis/apps/v1/namespaces/{NAMESPACE}/daemonsets", {"metadata": {"name": "driver"}, "spec": spec})
        yield cluster


def test_no_node_is_stuck_and_nobody_is_warned(cluster, tmp_path, capsys):
    machines = [Machine(cluster, name, tmp_path / name) for name in POOL]
    for machine in machines:
        machine.set_ready("True", LONG_AGO)
        machine.load_driver("570.86.15")
    assert NFD.run(["baseline", "capture", POOL[0], "-l", "pool=a", "--kubeconfig", str(cluster.kubeconfig())]) == 0
    captured = yaml.safe_load(capsys.readouterr().out)
    captured["spec"]["taint"] = TAINT
    cluster.put(NODE_BASELINES, captured)
    rig = Rig(cluster)
    rig.master()
    for machine in machines:
        eventually(machine.state, MET)

    for machine in machines:
        machine.patch({"spec": {"unschedulable": True}})
        machine.unload_driver()
        eventually(machine.state, ("Unknown", "Cordoned", None))
        now = time.strftime("%FT%TZ", time.gmtime())
        machine.set_ready("False", now)
        machine.set_ready("True", now)
        machine.patch({"metadata": {"labels": {"driver": "wanted"}}})
        machine.load_driver("570.124.06")
        eventually(machine.state, MET)
        machine.patch({"spec": {"unschedulable": None}})

    rig.settle()
    assert [machine.state() for machine in machines] == [MET] * len(POOL)

    def events():
        found = cluster.get("/api/v1/events?fieldSelector=involvedObject.kind=Node")["items"]
        return [(event["type"], event["message"]) for event in found]

    wait_for(lambda: any(POOL[-1] in message and "570.124.06" in message for _, message in events()), 60, "the Events")
    assert [message for kind, message in events() if kind == "Warning"] == []

    # The same loss on a node in service is a fault, so the baseline did require the driver.
    machines[0].set_ready("True", LONG_AGO)
    machines[0].unload_driver()
    eventually(machines[0].state, ("False", "BaselineNotMet", "NoSchedule"))
