import json
import socket
from pathlib import Path

import pytest
from click.testing import CliRunner

from lab.kubelet import GIB, KUBELET_CONFIG, memory, pod
from nfd.topology.fingerprint import fingerprint
from nfd.topology.kubelet import Pod
from nfd.topology_updater.main import main

ENV = {"NODE_NAME": "worker-0", "NODE_ADDRESS": None, "NFD_HOST_PREFIX": None, "KUBERNETES_SERVICE_HOST": None}


def run(*flags, **env):
    return CliRunner().invoke(main, ["-oneshot", "-no-publish", "-port=0", *flags], env=ENV | env)


def test_no_publish_prints_the_object_and_needs_no_cluster(machine):
    machine.pods = [pod("a", cpu_ids=[4, 5], memory=[memory(GIB, 1)])]
    (machine.root / "updater.conf").write_text("excludeList: {worker-0: [memory]}")
    result = run(*machine.flags)
    assert result.exit_code == 0
    assert json.loads(result.stdout) == {
        "apiVersion": "topology.node.k8s.io/v1alpha2",
        "kind": "NodeResourceTopology",
        "metadata": {"name": "worker-0"},
        "topologyPolicies": ["SingleNUMANodeContainerLevel"],
        "attributes": [
            {"name": "topologyManagerPolicy", "value": "single-numa-node"},
            {"name": "topologyManagerScope", "value": "container"},
            {"name": "nodeTopologyPodsFingerprint", "value": "pfp0v00173ac1f6debaedf3d"},
            {"name": "nodeTopologyPodsFingerprintMethod", "value": "all"},
        ],
        "zones": [
            {
                "name": f"node-{number}",
                "type": "Node",
                "costs": [{"name": "node-0", "value": costs[0]}, {"name": "node-1", "value": costs[1]}],
                "resources": [{"name": "cpu", "capacity": "4", "allocatable": allocatable, "available": available}],
            }
            for number, costs, allocatable, available in [(0, (10, 21), "3", "3"), (1, (21, 10), "4", "2")]
        ],
    }


def test_the_hosts_prefix_leads_to_sysfs_and_the_socket(machine):
    (machine.state / "pod-resources").mkdir()
    (machine.state / "pod-resources/kubelet.sock").symlink_to(machine.socket)
    for name in ("sys", "var"):
        (machine.root / f"host-{name}").symlink_to(name)
    result = run("-config=", f"-kubelet-config-uri=file://{machine.config}", NFD_HOST_PREFIX=f"{machine.root}/host-")
    assert len(json.loads(result.stdout)["zones"]) == 2


def test_the_exclusive_fingerprint_of_a_real_kubelets_reply(machine):
    """The file is a reply of kubelet 1.34.3, byte for byte. Four of its nine pods hold nothing."""
    machine.list_reply = (Path(__file__).parent / "kubelet-1.34-list.pb").read_bytes()
    exclusive = ["best-effort-devices", "fractional", "pinned", "sidecar", "two-nics"]

    def published():
        result = run(*machine.flags, "-pods-fingerprint-method=with-exclusive-resources")
        return [each["value"] for each in json.loads(result.stdout)["attributes"][-2:]], result.stderr

    assert published()[0] == [fingerprint(Pod("default", name) for name in exclusive), "with-exclusive-resources"]
    config = "podExclude: [{namespacePattern: def*, namePattern: '[bf]*'}, {namePattern: pinned}]"
    (machine.root / "updater.conf").write_text(config)
    values, log = published()
    assert values[0] == fingerprint(Pod("default", name) for name in exclusive[2:])
    assert "podExclude[1] matches no pod" in log


@pytest.mark.parametrize(("policy", "is_named"), [("single-numa-node", True), ("none", False)])
def test_a_manager_that_is_off_is_named_if_the_kubelet_is_to_align(machine, policy, is_named):
    machine.config.write_text(KUBELET_CONFIG.replace("single-numa-node", policy))
    assert "ManagerPolicy" not in run(*machine.flags).stderr
    machine.allocatable = {}
    log = run(*machine.flags).stderr
    assert ("cpuManagerPolicy: static" in log, "memoryManagerPolicy: Static" in log) == (is_named, is_named)


def test_a_port_in_use_is_not_fatal(machine):
    with socket.create_server(("", 0)) as taken:
        result = run(*machine.flags, f"-port={taken.getsockname()[1]}")
    assert (result.exit_code, "cannot listen on port" in result.stderr) == (0, True)


@pytest.mark.parametrize(
    ("flag", "env", "status", "message"),
    [
        ("stray", {}, 2, "unknown command line argument"),
        ("-sleep-interval=5", {}, 2, "not a duration"),
        ("-pods-fingerprint-method=some", {}, 2, "is not all or with-exclusive-resources"),
        ("-v=0", {"NODE_NAME": ""}, 1, "NODE_NAME is not set"),
        ("-no-publish=false", {"NODE_NAME": "a/b"}, 1, "cannot be the name of a Node"),
        ("-no-publish=false", {}, 1, "no -kubeconfig is given"),
        ("-kubelet-config-uri=", {}, 1, "set NODE_ADDRESS"),
        ("-kubelet-config-uri=http://127.0.0.1/configz", {}, 1, "must be file://"),
        ("-kubelet-config-uri=ROOT/config.yaml", {}, 1, "must be file://"),
        ("-kubelet-config-uri=file://ROOT/none", {}, 1, "none: No such file"),
        ("-podresources-socket=tcp://127.0.0.1:1", {}, 1, "must be a path"),
        ("-podresources-socket=ROOT/none", {}, 1, "is the kubelet running"),
        ("-config=ROOT/bad.conf", {}, 1, "bad.conf:1:14: excludeList: expected a map"),
    ],
)
def test_bad_invocations(machine, flag, env, status, message):
    (machine.root / "bad.conf").write_text("excludeList: [cpu]")
    result = run(*machine.flags, flag.replace("ROOT", str(machine.root)), **env)
    assert (result.exit_code, result.stdout) == (status, "")
    assert message in result.stderr
