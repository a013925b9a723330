"""The four daemons and the prune Job, with the chart's own arguments and accounts, are never refused."""

import json
import re

import pytest

from lab.cluster import NAMESPACE
from lab.control_plane import wait_for
from lab.kubelet import Machine
from nfd.api import names
from tests.hardware.samples import baseline
from tests.manifests import CHART, chart, container, of_kind, pod, workloads

VALUES = {
    "fullnameOverride": "roles",
    "featureGates": {"NodeFeatureGroupAPI": True},
    "master": {
        "replicaCount": 2,
        "enableTaints": True,
        "extraArgs": ['-options={"restrictions": {"nodeFeatureNamespaceSelector": {}}}'],
    },
    "worker": {"ownerRefs": ["node", "pod", "ds"], "extraArgs": ["-feature-sources=fake", "-label-sources=fake"]},
    "topologyUpdater": {"enable": True},
}
NODE = f"{names.NODES}/worker-0"
FEATURE = f"{names.in_namespace(names.NODE_FEATURES, NAMESPACE)}/worker-0"
TOPOLOGY = f"{names.TOPOLOGIES}/worker-0"
GROUPS = names.in_namespace(names.NODE_FEATURE_GROUPS, NAMESPACE)
LABEL = f"{names.FEATURE_PREFIX}fake-fakefeature1"

RULES = [
    {"name": "sound", "extendedResources": {"a.io/b": "2"}, "taints": [{"key": "a.io/b", "effect": "NoSchedule"}]},
    {"name": "worth an event", "labels": {"kubernetes.io/reserved": "true"}},
]


class Release:
    def __init__(self, cluster):
        self.cluster, self.objects, self.accounts = cluster, chart(VALUES), []
        self._rights = of_kind(
            self.objects, "ServiceAccount", "Role", "ClusterRole", "RoleBinding", "ClusterRoleBinding"
        )

    def kubectl(self, verb):
        self.cluster.kubectl(verb, "-f", "-", stdin="\n".join(map(json.dumps, self._rights)))

    def start(self, role, *flags, **env):
        [workload] = [each for each in workloads(self.objects) if each["metadata"]["name"] == f"roles-{role}"]
        account = pod(workload)["serviceAccountName"]
        self.accounts.append(account)
        token = self.cluster.kubectl("create", "token", "-n", NAMESPACE, account).strip()
        arguments = [each for each in container(workload)["args"] if not each.startswith("-port=")]
        kubeconfig = self.cluster.kubeconfig(account, token)
        return self.cluster.start(*container(workload)["command"], *arguments, *flags, kubeconfig=kubeconfig, env=env)

    def refusals(self):
        calls = [call for account in self.accounts for call in self.cluster.calls_of_account(account)]
        return [(call["verb"], call["requestURI"]) for call in calls if call["responseStatus"]["code"] == 403]


@pytest.fixture
def release(cluster):
    release = Release(cluster)
    release.kubectl("create")
    yield release
    release.kubectl("delete")


def create(cluster, collection, kind, spec):
    body = {"apiVersion": names.API_VERSION, "kind": kind, "metadata": {"name": "all"}, "spec": spec}
    cluster.request("POST", collection, body)


def test_a_life_under_the_charts_roles(cluster, release, tmp_path_factory):
    def eventually(path, check):
        wait_for(lambda: check(cluster.get(path)), 60, path)

    def has_label(node):
        return LABEL in node["metadata"].get("labels", {})

    cluster.request("POST", names.NODES, {"metadata": {"name": "worker-0"}})
    create(cluster, names.NODE_FEATURE_RULES, "NodeFeatureRule", {"rules": RULES})
    create(cluster, GROUPS, "NodeFeatureGroup", {"featureGroupRules": [{"name": "any"}]})
    own_pod = {"metadata": {"name": "worker"}, "spec": {"containers": [{"name": "worker", "image": "pynfd"}]}}
    uid = cluster.request("POST", names.in_namespace("/api/v1/pods", NAMESPACE), own_pod)["metadata"]["uid"]

    with Machine(tmp_path_factory.mktemp("m")) as machine:
        host = f"-host-root={tmp_path_factory.mktemp('host')}"
        master = release.start("master", NODE_NAME="worker-0")
        worker = release.start("worker", host, NODE_NAME="worker-0", POD_NAME="worker", POD_UID=uid)
        updater = release.start("topology-updater", *machine.flags, NODE_NAME="worker-0")
        release.start("gc")

        eventually(NODE, lambda node: has_label(node) and node["status"].get("capacity") == {"a.io/b": "2"})
        eventually(TOPOLOGY, lambda topology: topology and topology["metadata"]["ownerReferences"])
        eventually(f"{GROUPS}/all", lambda group: group.get("status") == {"nodes": [{"name": "worker-0"}]})
        eventually("/api/v1/events", lambda events: "NodeFeatureRule" in json.dumps(events))
        cluster.kubectl("label", "node", "worker-0", f"{LABEL}-")
        eventually(NODE, has_label)

        cluster.put(names.NODE_BASELINES, baseline(nodeSelector=None))
        eventually(f"{names.NODE_BASELINES}/rockets", lambda stored: stored.get("status", {}).get("selectedNodes") == 1)
        eventually(NODE, lambda node: names.BASELINE_CONDITION in json.dumps(node))

        served = master.get("/metrics") + updater.get("/metrics")
        in_alerts = set(re.findall(r"\bnfd_[a-z]\w+", (CHART / "files/alerts.yaml").read_text()))
        assert len(in_alerts) == 6
        assert in_alerts <= set(re.findall(r"^\w+", served, re.MULTILINE))

        for daemon in (master, worker, updater):
            daemon.process.terminate()
            daemon.process.wait(60)

    assert release.start("prune").process.wait(120) == 0
    node = cluster.get(NODE)
    assert not (has_label(node) or node["spec"].get("taints") or node["status"].get("capacity"))

    cluster.request("DELETE", NODE)
    eventually(FEATURE, lambda found: not found)
    eventually(TOPOLOGY, lambda found: not found)
    assert release.refusals() == []
