"""nfd doctor with only the readers' role, on the chart's objects and beside a master with the chart's account.

No controller runs here, so the tests report the workloads' readiness themselves. tests/install has real pods.
"""

import json

import pytest
import yaml

from lab.cluster import NAMESPACE, grant
from nfd.api import crds, names
from nfd.api.names import FEATURE_PREFIX as F
from nfd.doctor import workers
from tests.e2e.rig import HAS_GPU, NFD_MASTER_ROLE, eventually
from tests.fleet.samples import topology
from tests.hardware.samples import baseline
from tests.install.admin import CONTROL_PLANE, CRDS, crds_like_nfds
from tests.manifests import chart, container, of_kind, one
from tests.preview.objects import master, rule_object

APPS = f"/apis/apps/v1/namespaces/{NAMESPACE}"
PODS = names.in_namespace(names.PODS, NAMESPACE)
ROLES = "/apis/rbac.authorization.k8s.io/v1/clusterroles"
FEATURES = names.in_namespace(names.NODE_FEATURES, NAMESPACE)
GPU = "example.com/gpu"
TAINT = {"key": "example.com/faulty", "effect": "NoSchedule"}
FROM_A_WORKER = {"annotations": {names.WORKER_VERSION_ANNOTATION: "v1"}}
COLLECTIONS = {
    "ServiceAccount": f"/api/v1/namespaces/{NAMESPACE}/serviceaccounts",
    "ConfigMap": f"/api/v1/namespaces/{NAMESPACE}/configmaps",
    "ClusterRole": ROLES,
    "ClusterRoleBinding": "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings",
    "Deployment": f"{APPS}/deployments",
    "DaemonSet": f"{APPS}/daemonsets",
}


class Installation:
    """The Nodes gpu-1 and cpu-1 have workers, and a rule labels the first."""

    def __init__(self, rig, run):
        self.rig = rig
        self.cluster = rig.cluster
        self._run = run
        self.created = []

    def put(self, collection, body):
        self.cluster.put(collection, body)
        self.created.append(f"{collection}/{body['metadata']['name']}")

    def install(self, **values):
        objects = chart({"fullnameOverride": "doc", "gc": {"enable": False}, **values})
        for found in of_kind(objects, *COLLECTIONS):
            self.put(COLLECTIONS[found["kind"]], found)
        self.reader_rules = one(objects, "ClusterRole", "reader")["rules"]
        self.reader = self.cluster.account("doctor", self.reader_rules)
        self.set_ready_masters(1)
        for name in ("gpu-1", "cpu-1"):
            self.add_node(name)
            self.add_worker_pod(name)
            self.rig.feature(name, gpu={"count": "2"} if name == "gpu-1" else None, **FROM_A_WORKER)
        self.rig.rules({"labels": {GPU: "true"}, **HAS_GPU})

        token = self.cluster.request("POST", f"{COLLECTIONS['ServiceAccount']}/doc/token", {"spec": {}})
        kubeconfig = self.cluster.kubeconfig("doc", token["status"]["token"])
        config = self.cluster.folder / "doctor-master.conf"
        config.write_text(one(objects, "ConfigMap", "master-conf")["data"]["nfd-master.conf"])
        arguments = [word for word in container(one(objects, "Deployment"))["args"] if not word.startswith("-port=")]
        self.master = self.cluster.start("nfd-master", *arguments, f"-config={config}", kubeconfig=kubeconfig)
        self.expect()
        return self

    def set_ready_masters(self, number):
        self.cluster.patch(
            f"{APPS}/deployments/doc-master/status", {"status": {"replicas": 1, "readyReplicas": number}}
        )

    def add_node(self, name, labels=None, **spec):
        labels = {"kubernetes.io/os": "linux", "pool": "a", **(labels or {})}
        self.cluster.put(names.NODES, {"metadata": {"name": name, "labels": labels}, "spec": spec})

    def add_worker_pod(self, node, ready="True"):
        uid = self.cluster.get(f"{APPS}/daemonsets/doc-worker")["metadata"]["uid"]
        owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "doc-worker", "uid": uid}
        spec = {"nodeName": node, "serviceAccountName": "doc", "containers": [{"name": "worker", "image": "pynfd"}]}
        self.cluster.put(PODS, {"metadata": {"name": f"worker-{node}", "ownerReferences": [owner]}, "spec": spec})
        conditions = [{"type": "Ready", "status": ready}]
        self.cluster.patch(f"{PODS}/worker-{node}/status", {"status": {"conditions": conditions}})

    def add_daemon_set(self, name, namespace=NAMESPACE, command="driver", **pod):
        daemon_set = master(name=name, namespace=namespace, command=[command]) | {"kind": "DaemonSet"}
        daemon_set["spec"]["template"]["spec"] |= pod
        self.cluster.put(names.in_namespace(names.DAEMON_SETS, namespace), daemon_set)

    def nfd(self, *words, kubeconfig=None):
        return self._run(*words, "--kubeconfig", kubeconfig or self.reader)

    def expect(self, *expected):
        """Waits for exactly those pairs of a check and its Nodes, and returns the findings' texts."""
        last = {}

        def found():
            status, out, _ = self.nfd("doctor", "-ojson")
            last.update(json.loads(out))
            unknown = [check for check in last["checks"] if check["status"] == "unknown"]
            return status, [(finding["check"], finding["nodes"]) for finding in last["findings"]], unknown

        eventually(found, (1 if expected else 0, list(expected), []), seconds=30)
        return [f"{finding['message']} => {finding['remedy']}" for finding in last["findings"]]


@pytest.fixture
def site(rig, run):
    made = Installation(rig, run)
    yield made
    for path in made.created:
        if rig.cluster.get(path):
            rig.cluster.request("DELETE", path)


@pytest.mark.parametrize(
    "values", [{}, {"master": {"instance": "blue", "enableTaints": True, "config": {"startupTaints": ["a.io/new"]}}}]
)
def test_a_healthy_installation_has_no_finding(site, values):
    site.install(**values)
    site.add_node("control", {CONTROL_PLANE: ""}, taints=[{"key": CONTROL_PLANE, "effect": "NoSchedule"}])
    site.add_node("windows", {"kubernetes.io/os": "windows"})
    cordon = {"unschedulable": True, "taints": [{"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}]}
    site.cluster.patch(f"{names.NODES}/cpu-1", {"spec": cordon})
    site.rig.feature("cpu-1", {"vendor": "true"}, name="from-a-vendor")
    site.expect()
    status, out, err = site.nfd("doctor")
    assert (status, err) == (0, "")
    assert {line.split()[0] for line in out.splitlines()} == {"ok", "skipped"}
    writes = {
        call["requestURI"] for call in site.cluster.calls_of_account("doctor") if call["verb"] not in ("get", "list")
    }
    assert writes == {"/apis/authorization.k8s.io/v1/subjectaccessreviews"}


def test_a_stopped_master_and_what_it_leaves_undone(site):
    site.install().master.kill()
    site.set_ready_masters(0)
    site.rig.feature("cpu-1", gpu={"count": "1"}, **FROM_A_WORKER)
    site.cluster.put(names.NODE_FEATURE_RULES, rule_object({"vars": {"a": "b"}}, name="new"))
    stopped, behind, silent = site.expect(("master", []), ("master", ["cpu-1"]), ("rules", []))
    assert f"kubectl describe -n {NAMESPACE} deployment/doc-master" in stopped
    assert GPU in behind
    assert "no status for the present spec of the NodeFeatureRule new" in silent


def test_each_reason_for_a_missing_worker_is_named(site):
    site.install(worker={"nodeSelector": {"pool": "a"}})
    site.add_node("a-tainted", taints=[TAINT])
    site.add_node("b-other-pool", {"pool": "b"})
    site.add_node("c-no-pod")
    site.add_node("d-silent")
    site.add_worker_pod("d-silent")
    site.add_node("e-crashing")
    site.add_worker_pod("e-crashing", ready="False")
    site.rig.feature("e-crashing", **FROM_A_WORKER)
    causes = {
        "a-tainted": "the taint example.com/faulty:NoSchedule => change worker.tolerations",
        "b-other-pool": "needs pool=a => change worker.nodeSelector",
        "c-no-pod": "has no pod there",
        "d-silent": "there is no NodeFeature, because the worker has not published",
        "e-crashing": "no longer updated, because the worker's pod is not ready",
    }
    texts = site.expect(*(("workers", [node]) for node in causes))
    assert [text for text, cause in zip(texts, causes.values(), strict=True) if cause not in text] == []


def test_a_second_installation_and_what_it_leaves_behind(site):
    site.install().add_daemon_set("second", "default", "nfd-worker")
    site.rig.feature("gpu-1", namespace="default", **FROM_A_WORKER)
    assert "DaemonSet default/second" in site.expect(("second-worker", ["gpu-1"]))[0]
    site.cluster.request("DELETE", "/apis/apps/v1/namespaces/default/daemonsets/second")
    [text] = site.expect(("second-worker", ["gpu-1"]))
    site.cluster.kubectl(*text.split('"')[1].split()[1:])
    site.expect()


def test_under_nfds_role_and_crds_it_says_what_does_not_work(site):
    site.install().master.kill()
    site.cluster.patch(f"{ROLES}/doc", {"rules": NFD_MASTER_ROLE})
    try:
        for crd in crds_like_nfds():
            site.cluster.put(CRDS, crd)
        site.cluster.request("DELETE", f"{CRDS}/nodebaselines.{names.BASELINE_GROUP}")
        site.cluster.put(names.NODE_FEATURE_RULES, rule_object({"labelsTemplate": "{{", **HAS_GPU}, name="broken"))
        texts = "\n".join(site.expect(*[("permissions", [])] * 6, *[("crds", [])] * 2, *[("rules", [])] * 2))
    finally:
        eventually(lambda: site.cluster.get(f"{CRDS}/nodebaselines.{names.BASELINE_GROUP}"), None)
        for crd in crds.all_crds():
            site.cluster.put(CRDS, crd)
        eventually(lambda: bool(site.cluster.get(names.NODE_BASELINES)), True)
    assert "may not list pods, list daemonsets, so a label that workloads use is not kept" in texts
    assert "the CRD for NodeFeatureRule is NFD's" in texts
    assert "no CRD for NodeBaseline" in texts
    assert "of the NodeFeatureRule broken is invalid" in texts


def test_broken_rules_a_hold_and_a_false_label(site):
    site.install().cluster.kubectl("label", "node", "cpu-1", f"{GPU}=true")
    [text] = site.expect(("false-label", ["cpu-1"]))
    site.cluster.kubectl(*text.split('"')[-2].split()[1:])

    site.cluster.put(names.NODE_FEATURE_RULES, rule_object({"labelsTemplate": "{{", **HAS_GPU}, name="broken"))
    site.cluster.put(
        names.NODE_FEATURE_RULES, rule_object({"labelsTemplate": '{{ fail "no" }}', **HAS_GPU}, name="fails")
    )
    site.add_daemon_set("driver", nodeSelector={GPU: "true"})
    site.cluster.request("DELETE", f"{names.NODE_FEATURE_RULES}/r")
    invalid, degraded, held = site.expect(("rules", []), ("rules", []), ("holds", ["gpu-1"]))
    assert "broken is not Ready" in invalid
    assert "fails is degraded" in degraded
    assert f"holds {GPU}, because a workload uses the key" in held


def test_taints_that_would_block_their_own_repair(site):
    config = {"startupTaints": ["a.io/new"]}
    site.install(master={"enableTaints": True, "config": config}, worker={"tolerations": [{"key": "other"}]})
    site.add_daemon_set("driver", nodeSelector={GPU: "true"}, tolerations=[{"key": TAINT["key"]}])
    site.add_daemon_set("tolerant", nodeSelector={GPU: "true"}, tolerations=[{"operator": "Exists"}])
    site.add_daemon_set("elsewhere", nodeSelector={GPU: "true", "pool": "b"})
    site.add_daemon_set("logs")
    site.expect()
    site.cluster.put(names.NODE_BASELINES, baseline(taint=TAINT, holdStartupTaints=True))
    worker, driver = site.expect(("taint-blocks-repair", ["cpu-1", "gpu-1"]), ("taint-blocks-repair", ["gpu-1"]))
    assert "doc-worker does not tolerate example.com/faulty:NoSchedule" in worker
    assert "driver does not tolerate a.io/new:NoSchedule" in driver


def test_storage_silent_switches_and_topology(site, monkeypatch):
    site.install()
    for node, heard in {"cpu-1": [], "gpu-1": [{"attributes": {"interface": "eth0", "system": "leaf-1"}}]}.items():
        instances = {"hardware.neighbor": {"elements": heard}}
        site.cluster.patch(f"{FEATURES}/{node}", {"spec": {"features": {"instances": instances}}})
    site.cluster.put(names.TOPOLOGIES, topology("gpu-1", 30))
    monkeypatch.setattr(workers, "STORAGE_LIMIT", 100)
    findings = json.loads(site.nfd("doctor", "-ojson")[1])["findings"]
    found = [(finding["check"], finding["nodes"]) for finding in findings]
    assert found[:3] == [("storage", []), ("lldp", ["cpu-1"]), ("no-object", ["cpu-1"])]


def test_a_check_that_may_not_look_says_so_and_the_others_run(site):
    site.install()

    def unknown(*withheld):
        rules = [
            rule | {"resources": [name for name in rule["resources"] if name not in withheld]}
            for rule in site.reader_rules
        ]
        kubeconfig = site.cluster.account(f"without-{withheld[0]}", [rule for rule in rules if rule["resources"]])
        status, out, _ = site.nfd("doctor", "-ojson", kubeconfig=kubeconfig)
        answer = json.loads(out)
        assert (status, answer["findings"]) == (2, [])
        return [check["check"] for check in answer["checks"] if check["status"] == "unknown"]

    assert unknown("subjectaccessreviews", "customresourcedefinitions") == ["permissions", "crds"]
    assert {"master", "holds", "false-label"} < set(unknown("configmaps"))
    assert {"master", "permissions", "holds"} < set(unknown("deployments"))
    assert "workers" in unknown("pods")
    status, out, err = site.nfd("doctor", kubeconfig=site.cluster.account("nobody", [grant("", "events", "list")]))
    assert (status, out) == (2, "")
    assert "no permission to read nodes" in err


def test_a_reader_can_explain_a_pending_pod(site):
    site.install().rig.rules(
        {"labels": {GPU: "true"}, **HAS_GPU}, {"labels": {"fpga": "true"}, "matchFeatures": [{"feature": "acme.fpga"}]}
    )
    spec = {"nodeSelector": {GPU: "true", F + "fpga": "true"}, "containers": [{"name": "train", "image": "train"}]}
    site.cluster.put(PODS, {"metadata": {"name": "train"}, "spec": spec | {"serviceAccountName": "doc"}})
    config = yaml.safe_load(site.reader.read_text())
    config["contexts"][0]["context"]["namespace"] = NAMESPACE
    site.reader.write_text(json.dumps(config))
    status, out, _ = site.nfd("explain", "pod/train", "-ojson")
    [unmet] = json.loads(out)["unmet"]
    assert (status, unmet["key"]) == (0, F + "fpga")
    assert 'On gpu-1, rule "rule-1" of r does not match' in unmet["reason"]
