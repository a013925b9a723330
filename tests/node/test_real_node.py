"""The life of an installation on a real two-NUMA node: the image, the chart's roles and limits, a kubelet.

The tests are one story, and each builds on the one before. lab/README.md says what they need.
"""

import contextlib
import json
import shlex
import shutil
import statistics
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
import yaml

from lab import image
from lab.control_plane import wait_for
from lab.node import CABLE_ID, NVME_DEVICE, NVME_ID, ROOT_PORT_ID, Node
from lab.node_cluster import NODE_IP, NODE_NAME, NodeCluster
from lab.node_disk import BUSYBOX_IMAGE
from nfd.api import names
from nfd.worker.device_events import STORM_SECONDS
from tests.lldp import CHASSIS, END, PORT, frame
from tests.manifests import CHART, deployer_on, helm_on

pytestmark = pytest.mark.node

F = names.FEATURE_PREFIX
NAMESPACE = "node-feature-discovery"
NODE = f"{names.NODES}/{NODE_NAME}"
PODS = "/api/v1/namespaces/default/pods"
FEATURES = f"{names.in_namespace(names.NODE_FEATURES, NAMESPACE)}/{NODE_NAME}"
NVME = "0000:41:00.0"
NIC = "0000:81:00.0"
ROOT_PORT = "0000:80:00.0"
CABLED_NIC = "0000:00:10.0"
BASELINE_TAINT = {"key": f"{F}off-baseline", "effect": "PreferNoSchedule"}
RESOURCE = "example.com/numa-zones"
PATIENCE = 600
WORKER_PERIOD = 60
CAP_NET_RAW = 13

# The CPU is emulated. Nothing else differs from the chart's defaults: not the limits, not the roles.
_SLOW = {"timeoutSeconds": 30, "failureThreshold": 20}
_PROBES = {"livenessProbe": _SLOW, "readinessProbe": _SLOW}
VALUES = {
    "postDeleteCleanup": "force",
    "master": _PROBES | {"startupProbe": _SLOW, "enableTaints": True},
    "worker": _PROBES,
    "topologyUpdater": _PROBES | {"enable": True, "createCRDs": True},
    "gc": _PROBES,
}

RULE = {
    "apiVersion": names.API_VERSION,
    "kind": "NodeFeatureRule",
    "metadata": {"name": "numa"},
    "spec": {
        "rules": [
            {
                "name": "two zones",
                "labels": {"two-zones": "true"},
                "annotations": {"zones": "two"},
                "extendedResources": {RESOURCE: "@memory.numa.node_count"},
                "taints": [{"key": f"{F}two-zones", "effect": "PreferNoSchedule"}],
                "matchFeatures": [{"feature": "memory.numa", "matchExpressions": {"is_numa": {"op": "IsTrue"}}}],
            }
        ]
    },
}


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    archive = image.build()
    with NodeCluster(tmp_path_factory.mktemp("node")) as cluster, Node(cluster, [archive]) as node:
        yield node


@pytest.fixture(scope="module")
def cluster(node):
    return node.cluster


@pytest.fixture(scope="module")
def bare_marks(cluster):
    return marks(cluster)


def eventually(what, check):
    return wait_for(check, PATIENCE, what, every=1)


def marks(cluster):
    stored = cluster.get(NODE)
    return {
        "labels": stored["metadata"]["labels"],
        "annotations": stored["metadata"]["annotations"],
        "taints": stored["spec"].get("taints", []),
        "capacity": stored["status"]["capacity"],
        "allocatable": stored["status"]["allocatable"],
    }


def install(cluster, values=VALUES):
    options = ["--install", "--create-namespace", "--wait", f"--timeout={PATIENCE}s"]
    helm_on(cluster, "upgrade", "nfd", CHART, *options, values=values)


def pods_of(cluster, selector=""):
    return cluster.get(f"/api/v1/namespaces/{NAMESPACE}/pods?labelSelector={selector}")["items"]


def run_pod(cluster, name, limits, **spec):
    containers = [{"name": "main", "image": BUSYBOX_IMAGE, "resources": {"limits": limits}}]
    cluster.request("POST", PODS, {"metadata": {"name": name}, "spec": {"containers": containers, **spec}})
    eventually(f"pod {name} to run", lambda: cluster.get(f"{PODS}/{name}")["status"]["phase"] == "Running")


def delete_pod(cluster, name):
    cluster.request("DELETE", f"{PODS}/{name}")
    eventually(f"pod {name} to go", lambda: not cluster.get(f"{PODS}/{name}"))


def free_cpus(cluster):
    zones = (cluster.get(f"{names.TOPOLOGIES}/{NODE_NAME}") or {"zones": []})["zones"]
    return [int(each["available"]) for zone in zones for each in zone["resources"] if each["name"] == "cpu"]


def assert_topology_follows_a_pod(cluster):
    """CPU 0 is reserved, so four exclusive CPUs fit only in the second zone."""
    eventually("an idle topology", lambda: free_cpus(cluster) == [3, 4])
    run_pod(cluster, "pinned", {"cpu": "4", "memory": "128Mi"})
    eventually("the topology to show the pod", lambda: free_cpus(cluster) == [3, 0])
    delete_pod(cluster, "pinned")
    eventually("the topology to forget the pod", lambda: free_cpus(cluster) == [3, 4])


def assert_within_limits(node):
    """Asks the kernel, since a manifest shows only what was asked for."""
    for each in pods_of(node.cluster):
        [status] = each["status"]["containerStatuses"]
        identity = status["containerID"].removeprefix("containerd://")
        report = node.run(
            f"cd $(find /sys/fs/cgroup/kubepods -name {identity}); cat memory.peak memory.max;"
            "grep -w max memory.events; grep -w anon memory.stat; head -1 /proc/$(head -1 cgroup.procs)/mounts"
        )
        peak, limit, limit_hits, anonymous, root = report.splitlines()
        print(
            f"{status['name']}: peak {int(peak) >> 20} MiB of {int(limit) >> 20}, "
            f"{int(anonymous.split()[1]) >> 20} anonymous now, {status['restartCount']} restarts"
        )
        assert limit_hits == "max 0"
        assert status["lastState"].get("terminated", {}).get("reason") != "OOMKilled"
        assert root.startswith("overlay / overlay ro,")


def capabilities_of(node, pod):
    """Returns the effective capabilities of the pod's process, as the kernel has them."""
    [status] = pod["status"]["containerStatuses"]
    identity = status["containerID"].removeprefix("containerd://")
    process = node.run(f"head -1 $(find /sys/fs/cgroup/kubepods -name {identity})/cgroup.procs").strip()
    return int(node.run(f"grep CapEff /proc/{process}/status").split()[1], 16)


def held_marks(node):
    ready = [each for each in pods_of(node.cluster, "role=master") if "podIP" in each["status"]]
    page = "".join(node.run(f"busybox wget -qO- {each['status']['podIP']}:8080/metrics || true") for each in ready)
    return sum(float(line.split()[-1]) for line in page.splitlines() if line.startswith("nfd_master_marks_held{"))


@contextlib.contextmanager
def every_revision_of_the_labels(cluster):
    """The list is complete once the block ends: the watch is read up to a last change that is made then."""
    revisions, complete = [], threading.Event()
    start = cluster.get(names.NODES)["metadata"]["resourceVersion"]

    def watch():
        for event in cluster.watch(f"{names.NODES}?watch=true&resourceVersion={start}"):
            revisions.append(event["object"]["metadata"]["labels"])
            if "end-of-watch" in event["object"]["metadata"]["annotations"]:
                complete.set()
                break

    threading.Thread(target=watch, daemon=True).start()
    yield revisions
    cluster.kubectl("annotate", "node", NODE_NAME, "end-of-watch=now")
    assert complete.wait(PATIENCE)
    cluster.kubectl("annotate", "node", NODE_NAME, "end-of-watch-")


def test_helm_install_labels_the_node_and_publishes_its_topology(node, cluster, bare_marks):
    install(cluster)

    discovered = {
        f"{F}cpu-model.vendor_id": "Intel",
        f"{F}cpu-cpuid.AESNI": "true",
        f"{F}cpu-hardware_multithreading": "true",
        f"{F}kernel-version.full": node.run("uname -r").strip(),
        f"{F}kernel-config.NO_HZ_FULL": "true",
        f"{F}memory-numa": "true",
        f"{F}pci-0300_1234.present": "true",
        f"{F}system-os_release.VERSION_ID": "12",  # The node's: the image is Debian 13.
    }
    eventually("labels", lambda: f"{F}memory-numa" in marks(cluster)["labels"])
    assert discovered.items() <= marks(cluster)["labels"].items()
    assert eventually("the topology", lambda: free_cpus(cluster)) == [3, 4]
    assert cluster.get(f"{names.TOPOLOGIES}/{NODE_NAME}")["topologyPolicies"] == ["SingleNUMANodeContainerLevel"]
    assert [each["status"]["containerStatuses"][0]["restartCount"] for each in pods_of(cluster)] == [0] * 4
    assert_within_limits(node)


def test_the_updater_asks_the_kubelet_only_if_it_knows_its_certificate(node, cluster):
    def scan(*flags):
        """Runs a second updater in the pod, with the pod's token and mounts."""
        [updater] = pods_of(cluster, "role=topology-updater")
        arguments = [*updater["spec"]["containers"][0]["args"], "-oneshot", "-no-publish", "-port=0", *flags]
        command = f"nfd-topology-updater {shlex.join(arguments)} 2>&1 || true"
        return cluster.kubectl("exec", "-n", NAMESPACE, updater["metadata"]["name"], "--", "sh", "-c", command)

    assert "BEGIN CERTIFICATE" in node.run("cat /var/lib/kubelet/pki/kubelet.crt")
    assert "no access" not in cluster.kubectl("logs", "-n", NAMESPACE, "-l", "role=topology-updater", "--tail=-1")
    assert "its certificate is not in the kubelet's state directory" in scan("-kubelet-state-dir=")
    assert "single-numa-node" in scan("-kubelet-state-dir=", "-kubelet-insecure-tls")


def test_a_pod_runs_on_a_discovered_label_and_a_rules_resource(cluster):
    cluster.kubectl("apply", "-f", "-", stdin=json.dumps(RULE))
    eventually("the resource", lambda: marks(cluster)["allocatable"].get(RESOURCE) == "2")

    run_pod(cluster, "choosy", {RESOURCE: "1"}, nodeSelector={f"{F}pci-0300_1234.present": "true"})

    assert cluster.get(f"{PODS}/choosy")["spec"]["nodeName"] == NODE_NAME
    delete_pod(cluster, "choosy")


def nfd(cluster, *arguments):
    command = [Path(sys.executable).with_name("nfd"), *arguments, "--kubeconfig", cluster.kubeconfig()]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode in (0, 1), done.stderr
    return done.stdout


def features_of_the_node(cluster):
    features = cluster.get(FEATURES)["spec"]["features"]
    instances = {
        name: [each["attributes"] for each in found["elements"]] for name, found in features["instances"].items()
    }
    return instances | {name: found["elements"] for name, found in features["attributes"].items()}


def test_the_workers_pod_sees_the_hardware_in_depth(node, cluster):
    features = features_of_the_node(cluster)
    print(json.dumps({name: found for name, found in features.items() if name.startswith("hardware.")}, indent=1))

    devices = {each["address"]: each for each in features["hardware.pci"]}
    assert {"driver": "nvme", "numa_node": "0", "pcie_root": "pci0000:40"}.items() <= devices[NVME].items()
    assert {"driver": "e1000e", "numa_node": "1", "pcie_root": "pci0000:80"}.items() <= devices[NIC].items()
    assert devices[NIC]["interface"] == node.run(f"ls /sys/bus/pci/devices/{NIC}/net").strip()
    assert (devices[NIC]["link_width"], devices[NIC]["link_speed"]) == ("1", "2.5")
    assert [(each["address"], each["model"]) for each in features["hardware.nvme"]] == [(NVME, "QEMU NVMe Ctrl")]
    assert (features["hardware.cpu"]["online"], features["hardware.memory"]["total_gib"]) == ("8", "4")
    assert "Westmere" in features["hardware.cpu"]["name"] and "audit" not in features["hardware.boot"]
    assert "a problem in discovery" not in cluster.kubectl("logs", "-n", NAMESPACE, "-l", "role=worker", "--tail=-1")


def baseline_condition(cluster):
    conditions = {condition["type"]: condition for condition in cluster.get(NODE)["status"]["conditions"]}
    assert conditions["Ready"]["reason"] == "KubeletReady"
    return conditions.get(names.BASELINE_CONDITION, {})


def is_tainted(cluster):
    return BASELINE_TAINT in marks(cluster)["taints"]


def meets_the_baseline(cluster):
    return baseline_condition(cluster).get("status") == "True" and not is_tainted(cluster)


def deviates(cluster):
    return baseline_condition(cluster).get("status") == "False" and is_tainted(cluster)


def hardware_events(cluster):
    events = cluster.get("/api/v1/events?fieldSelector=reason=HardwareChanged")["items"]
    return [f"{event['type']}: {event['message']}" for event in events]


@contextlib.contextmanager
def captured_baseline(cluster):
    baseline = yaml.safe_load(nfd(cluster, "baseline", "capture", NODE_NAME))
    baseline["spec"]["taint"] = BASELINE_TAINT
    cluster.kubectl("apply", "-f", "-", stdin=json.dumps(baseline))
    try:
        eventually("the baseline to be met", lambda: meets_the_baseline(cluster))
        yield baseline["metadata"]["name"]
    finally:
        cluster.kubectl("delete", "nodebaselines", "--all")
    eventually("its condition and taint to go", lambda: not baseline_condition(cluster) and not is_tainted(cluster))


def test_an_unbound_device_reaches_the_history_and_a_baseline(node, cluster):
    with captured_baseline(cluster) as name:
        cluster.kubectl("patch", "nodebaseline", name, "--type=merge", '--patch={"spec": {"settleTime": "0s"}}')

        node.run(f"echo {NVME} >/sys/bus/pci/drivers/nvme/unbind")
        eventually("the deviation", lambda: deviates(cluster))
        events = eventually("the Event", lambda: hardware_events(cluster))
        message = baseline_condition(cluster)["message"]
        print(nfd(cluster, "history"), message, *events, sep="\n")
        changes = json.loads(nfd(cluster, "history", NODE_NAME, "-o", "json"))["changes"]
        assert (NVME, "driver", "nvme", "none") in [
            (change["id"], change["element"], change["from"], change["to"]) for change in changes
        ]
        # The name comes from the image's pci.ids.
        assert f"QEMU NVM Express Controller at {NVME}" in message

        node.run(f"echo {NVME} >/sys/bus/pci/drivers/nvme/bind")
        eventually("the recovery", lambda: meets_the_baseline(cluster))


def seconds_from_unplugging_to_the_taint(node):
    """Counts from the kernel's first event, which a PCIe slot sends five seconds after its button is pressed."""
    listening = node.share / "listening"
    heard = node.share / "heard"
    shutil.copy(Path(__file__).with_name("note_event.py"), node.share)
    node.run(f"rm -f /share/listening /share/heard; python3 /share/note_event.py {NVME} /share >/dev/null 2>&1 &")
    eventually("the listener", listening.exists)
    time.sleep(STORM_SECONDS)  # The worker rests for that long after the events of the last plugging.

    assert node.monitor(f"device_del {NVME_ID}") == ""
    wait_for(lambda: is_tainted(node.cluster), PATIENCE, "the taint", every=0.02)
    return time.time() - heard.stat().st_mtime


def test_an_unplugged_device_is_seen_long_before_the_next_timed_pass(node, cluster):
    [worker] = pods_of(cluster, "role=worker")
    assert not worker["spec"].get("hostNetwork")
    assert capabilities_of(node, worker) == 0

    delays = []
    with captured_baseline(cluster):
        for _ in range(5):
            delays.append(seconds_from_unplugging_to_the_taint(node))
            eventually("an empty slot", lambda: f'id "{NVME_ID}"' not in node.monitor("info pci"))
            assert node.monitor(f"device_add {NVME_DEVICE}") == ""
            eventually("the recovery", lambda: meets_the_baseline(cluster))

    print(f"from the kernel's event to the taint: median {statistics.median(delays):.2f} s of {delays}")
    assert max(delays) < WORKER_PERIOD / 4
    loss = f"Warning: {NODE_NAME} lost the Red Hat QEMU NVM Express Controller at {NVME}"
    assert any(event.startswith(loss) for event in hardware_events(cluster))
    assert "efault" not in nfd(cluster, "history")


def faults_of_the_node(cluster):
    faults = features_of_the_node(cluster)["hardware.fault"]
    return {(fault["kind"], fault["address"]): fault["severity"] for fault in faults}


def set_cable(node, is_plugged):
    """Returns once the guest's driver has noticed."""
    assert node.monitor(f"set_link {CABLE_ID} {'on' if is_plugged else 'off'}") == ""
    carrier = f"cat /sys/bus/pci/devices/{CABLED_NIC}/net/*/carrier"
    eventually("the carrier to follow", lambda: int(node.run(carrier)) == is_plugged)


def inject_pcie_error(node, name):
    """QEMU delivers only uncorrected errors, and its e1000e reports none, so they arise at the port above that."""
    assert node.monitor(f"pcie_aer_inject_error {ROOT_PORT_ID} {name}").startswith("OK")


def test_a_flapping_link_and_pcie_errors_are_faults(node, cluster):
    flapping = "link_flapping", CABLED_NIC
    errors = "pcie_errors", ROOT_PORT
    node.run(f"busybox ip link set $(ls /sys/bus/pci/devices/{CABLED_NIC}/net) up")
    set_cable(node, is_plugged=True)
    assert faults_of_the_node(cluster) == {}

    with captured_baseline(cluster):
        for _ in range(3):
            set_cable(node, is_plugged=False)
            set_cable(node, is_plugged=True)
        inject_pcie_error(node, "POISON_TLP")
        eventually("the warnings", lambda: faults_of_the_node(cluster) == {flapping: "warning", errors: "warning"})
        eventually("the Event", lambda: any("link_flapping" in event for event in hardware_events(cluster)))
        assert meets_the_baseline(cluster)

        inject_pcie_error(node, "MALF_TLP")
        eventually("the deviation", lambda: deviates(cluster))
        print(baseline_condition(cluster)["message"])
        assert faults_of_the_node(cluster) == {flapping: "warning", errors: "fatal"}
        assert "no fatal fault" in baseline_condition(cluster)["message"]


def owners_of_the_features(cluster):
    return {owner["kind"] for owner in cluster.get(FEATURES)["metadata"]["ownerReferences"]}


def test_no_label_vanishes_in_a_reinstall_or_a_restart(node, cluster):
    before = marks(cluster)
    assert before["labels"][f"{F}two-zones"] == "true"
    lease = f"/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/{NODE_NAME}"

    with every_revision_of_the_labels(cluster) as revisions:
        cluster.kubectl("delete", "daemonset", "-n", NAMESPACE, "-l", "role=worker")
        eventually("the Node to be the only owner", lambda: owners_of_the_features(cluster) == {"Node"})
        eventually("the master to hold marks", lambda: held_marks(node))

        # The hardest moment for a restart: nothing says that the stored features are still true.
        cluster.kubectl("delete", "pod", "-n", NAMESPACE, "-l", "role=master")
        eventually("the new master to hold marks", lambda: held_marks(node))

        install(cluster)
        eventually("the new worker", lambda: "Pod" in owners_of_the_features(cluster))
        eventually("the hold to end", lambda: not held_marks(node))

        old_kubelet = node.run("cat /run/kubelet.pid")
        node.run(f"kill {old_kubelet}")
        eventually("a new kubelet", lambda: node.run("cat /run/kubelet.pid") != old_kubelet)
        renewed = cluster.get(lease)["spec"]["renewTime"]
        eventually("its heartbeat", lambda: cluster.get(lease)["spec"]["renewTime"] != renewed)
        assert_topology_follows_a_pod(cluster)

    print(f"{len(revisions)} revisions of the Node, each with its {len(before['labels'])} labels")
    assert all(labels == before["labels"] for labels in revisions)
    eventually("all marks as they were", lambda: marks(cluster) == before)
    assert_within_limits(node)


def test_the_deployer_passes_the_node_and_installs_a_working_updater(node, cluster):
    def deployer(*arguments):
        done = deployer_on(cluster, *arguments, "--updater-type", "NFD", f"--wait-timeout={PATIENCE}s")
        print(done.stderr, end="")
        assert done.returncode == 0
        return done.stdout

    assert deployer("validate") == "PASSED>>: the cluster configuration looks ok!\n"

    install(cluster, VALUES | {"topologyUpdater": {"enable": False}})
    eventually("the chart's updater to go", lambda: not pods_of(cluster, "role=topology-updater"))
    assert not free_cpus(cluster)

    deployer("deploy", "api")
    deployer("deploy", "topology-updater", "--wait", "--pull-if-not-present")
    assert_topology_follows_a_pod(cluster)
    assert_within_limits(node)

    # This adds the scheduler, whose pod stays pending: the node is not of the control plane.
    deployer("setup", "--pull-if-not-present")
    assert cluster.get("/apis/apps/v1/namespaces/tas-scheduler/deployments/topology-aware-scheduler")

    deployer("remove", "--wait")
    assert not cluster.get(f"{names.NAMESPACES}/tas-scheduler")
    eventually("the chart's pods alone", lambda: len(pods_of(cluster)) == 3)
    assert cluster.get(f"{names.NAMESPACES}/{NAMESPACE}")["status"]["phase"] == "Active"


def test_the_worker_hears_its_switch_with_net_raw_alone(node, cluster):
    short_ttl = 3, (10).to_bytes(2)  # The label waits that long for a switch on the other interface.
    system_name = 5, b"leaf-03"

    def has_the_label():
        node.send_frame(frame(CHASSIS, PORT, short_ttl, system_name, END))
        return marks(cluster)["labels"].get(f"{F}network-switch") == "leaf-03"

    # Another program of the host has the port that the worker takes in a network of its own.
    node.run("mkdir -p /run/site; echo taken >/run/site/index.html; busybox httpd -p 8080 -h /run/site")
    node.received_frames()

    install(cluster, VALUES | {"worker": _PROBES | {"lldp": {"enable": True}}, "topologyUpdater": {"enable": False}})
    eventually("the switch's label", has_the_label)

    [neighbor] = features_of_the_node(cluster)["hardware.neighbor"]
    assert {"address": CABLED_NIC, "system": "leaf-03", "port": "Ethernet7"}.items() <= neighbor.items()
    assert not [sent for sent in node.received_frames() if sent[12:14] == b"\x88\xcc"]
    [worker] = pods_of(cluster, "role=worker")
    assert capabilities_of(node, worker) == 1 << CAP_NET_RAW
    assert worker["status"]["containerStatuses"][0]["restartCount"] == 0
    assert "nfd_worker_build_info" in node.run(f"busybox wget -qO- {NODE_IP}:18473/metrics")
    assert node.run(f"busybox wget -qO- {NODE_IP}:8080") == "taken\n"
    assert_within_limits(node)


def test_a_forced_uninstall_leaves_the_node_clean_though_a_pod_uses_its_label(cluster, bare_marks):
    run_pod(cluster, "user", {RESOURCE: "1"}, nodeSelector={f"{F}two-zones": "true"})
    assert all(marks(cluster)[kind] != bare for kind, bare in bare_marks.items())

    helm_on(cluster, "uninstall", "nfd", f"--timeout={PATIENCE}s")

    assert marks(cluster) == bare_marks
    assert not cluster.get(FEATURES)
    eventually("all pods to go", lambda: not pods_of(cluster))
    assert marks(cluster) == bare_marks
