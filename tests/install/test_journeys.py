"""The manual's commands, with the chart's pods running beside the real controllers and scheduler."""

import json

import pytest
import yaml

from lab.fleet import MACHINES
from nfd.api import names
from nfd.deployer.objects import make, workload_spec
from tests.install.admin import NAMESPACE, crds_like_nfds, eventually
from tests.manifests import CHART, chart, of_kind, one, write_kustomization

pytestmark = pytest.mark.install
under_both_helms = pytest.mark.parametrize("helm_version", [3, 4])

PCI_LABEL = f"{names.FEATURE_PREFIX}pci-0302_10de.present"
GPU = "example.com/gpu"
UNUSED = "example.com/unused"
RULE_PATH = f"{names.NODE_FEATURE_RULES}/gpu"
FEATURES = names.in_namespace(names.NODE_FEATURES, NAMESPACE)
FULL = "nfd-node-feature-discovery"
HAS_GPU = [{"feature": "pci.device", "matchExpressions": {"vendor": {"op": "In", "value": ["10de"]}}}]


def gpu_rule(**outputs):
    spec = {"rules": [{"name": "gpu", "labels": {GPU: "true"}, "matchFeatures": HAS_GPU, **outputs}]}
    return {"apiVersion": names.API_VERSION, "kind": "NodeFeatureRule", "metadata": {"name": "gpu"}, "spec": spec}


def until_labelled(admin, key):
    eventually(key, lambda: key in admin.labels("gpu-1"))
    assert key not in admin.labels("cpu-1")


def until_rule_has_status(admin):
    eventually("the rule's status", lambda: admin.cluster.get(RULE_PATH).get("status"))


def start_driver(admin):
    """Returns a function that lists the pods of a DaemonSet which selects the rule's label."""
    pod = {"nodeSelector": {GPU: "true"}, "containers": [{"name": "driver", "image": "driver"}]}
    admin.apply(make("DaemonSet", "driver", "default", spec=workload_spec({"app": "driver"}, pod)))

    def drivers():
        kept = [pod for pod in admin.pods("default") if "deletionTimestamp" not in pod["metadata"]]
        running = [pod for pod in kept if pod["status"]["phase"] == "Running"]
        return [(pod["spec"]["nodeName"], pod["metadata"]["uid"]) for pod in running]

    assert [node for node, _ in eventually("the driver", drivers)] == ["gpu-1"]
    return drivers


@under_both_helms
def test_from_a_fresh_cluster_to_a_driver_and_back(admin):
    admin.follow_readme()
    until_labelled(admin, PCI_LABEL)
    admin.apply(gpu_rule())
    until_labelled(admin, GPU)
    drivers = start_driver(admin)
    first_drivers = drivers()
    assert "No changes" in admin.run("nfd plan")
    policies = admin.cluster.get("/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies")
    assert bool(policies and policies["items"]) is (admin.cluster.minor_version >= 30)

    admin.run(f"helm uninstall nfd -n {NAMESPACE}")
    assert PCI_LABEL not in admin.labels("gpu-1")
    assert GPU in admin.labels("gpu-1")
    owners = admin.cluster.get(f"{FEATURES}/gpu-1")["metadata"]["ownerReferences"]
    assert "Node" in [owner["kind"] for owner in owners]

    admin.run(f"helm install nfd {CHART} -n {NAMESPACE} --set postDeleteCleanup=force --wait")
    until_labelled(admin, PCI_LABEL)
    admin.apply(gpu_rule(labels={GPU: "true", UNUSED: "true"}))
    until_labelled(admin, UNUSED)
    admin.run("kubectl delete nodefeaturerule gpu")
    eventually("the unused label to go", lambda: UNUSED not in admin.labels("gpu-1"))
    assert GPU in admin.labels("gpu-1")
    assert "default/driver" in admin.attempt("nfd holds").stdout
    assert drivers() == first_drivers

    admin.run(f"helm uninstall nfd -n {NAMESPACE}")
    assert GPU not in admin.labels("gpu-1")
    assert not admin.cluster.get(FEATURES)["items"]
    eventually("the driver to go", lambda: not drivers())


@under_both_helms
def test_over_the_crds_that_helm_3_left_of_nfd(admin):
    nfd = admin.chart_with("nfd", definitions=crds_like_nfds())
    admin.run(f"helm install old {nfd}", helm_version=3)
    admin.run("helm uninstall old", helm_version=3)
    admin.follow_readme()
    until_labelled(admin, PCI_LABEL)
    assert admin.rules_have_a_status()


@under_both_helms
def test_after_and_before_another_chart_that_has_nfds_crds(admin):
    """The other chart stands in for gpu-operator. It waits for a rule of its own."""
    other = admin.chart_with("gpu-operator", [gpu_rule()], crds_like_nfds())
    admin.run(f"helm install gpu {other} --wait")
    admin.follow_readme()
    until_labelled(admin, GPU)
    assert admin.rules_have_a_status()

    admin.run("helm uninstall gpu")
    eventually("the label to go", lambda: GPU not in admin.labels("gpu-1"))
    admin.run(f"helm install gpu {other} --wait")
    until_labelled(admin, GPU)
    assert admin.rules_have_a_status() is (admin.helm_version == 3)
    admin.follow_readme(only=("kubectl",))
    assert admin.rules_have_a_status()


def test_nfds_crds_clear_the_status_that_would_block_a_wait(admin):
    rules = admin.chart_with("rules", [gpu_rule()])
    admin.follow_readme()
    admin.run(f"helm install rules {rules} --wait")
    until_rule_has_status(admin)
    admin.run(f"helm uninstall nfd -n {NAMESPACE} --no-hooks")

    theirs = admin.chart_with("nfd", definitions=crds_like_nfds()) / "crds"
    admin.run(f"kubectl apply --server-side --force-conflicts --field-manager=helm -f {theirs}")
    admin.chart_with("rules", [gpu_rule(annotations={"edited": "true"})])
    admin.run(f"helm upgrade rules {rules} --wait")
    assert "status" not in admin.cluster.get(RULE_PATH)


def test_a_tainted_node_gets_a_new_worker_and_a_reader_can_see_why(admin):
    admin.run(f"helm install nfd {CHART} -n {NAMESPACE} --create-namespace --set master.enableTaints=true --wait")
    admin.apply(gpu_rule(taints=[{"key": GPU, "effect": "NoSchedule"}]))
    eventually("the taint", lambda: admin.cluster.get(f"{names.NODES}/gpu-1")["spec"].get("taints"))
    admin.run(f"kubectl delete pods -n {NAMESPACE} -l role=worker")

    def nodes_with_a_worker():
        return sorted(pod["spec"].get("nodeName", "") for pod in admin.pods(NAMESPACE, "role=worker"))

    eventually("new workers", lambda: nodes_with_a_worker() == ["cpu-1", "gpu-1"])

    admin.run("kubectl create serviceaccount reader")
    admin.run(f"kubectl create clusterrolebinding reader --clusterrole={FULL}-reader --serviceaccount=default:reader")
    reader = admin.cluster.kubeconfig("reader", admin.run("kubectl create token reader").strip())
    for command in ("plan", "holds", "explain gpu-1", "fleet summary", "history", "plan --prune"):
        as_admin, as_reader = (admin.attempt(f"nfd {command}", kubeconfig=user) for user in (None, reader))
        assert as_reader.returncode in (0, 1), as_reader.stderr
        assert (as_reader.stdout, as_reader.stderr) == (as_admin.stdout, as_admin.stderr)


def test_the_overlay_completes_an_installation_of_nfds_chart(admin):
    """Our chart, with NFD's rights and CRDs and under gpu-operator's names, stands in for NFD's."""
    shared = {"serviceAccount": {"name": "node-feature-discovery", "create": False}}
    values = {"master": {"serviceAccount": {"name": "node-feature-discovery"}}, "worker": shared, "gc": shared}
    objects = chart(values, "-n=gpu-operator", release="gpu-operator")
    nfds_rights = yaml.safe_load((CHART / "files/roles.yaml").read_text())["master"]
    one(objects, "ClusterRole", "feature-discovery")["rules"] = nfds_rights
    nfd = admin.chart_with("nfd-like", objects, crds_like_nfds())
    admin.run(f"helm install gpu-operator {nfd} -n gpu-operator --create-namespace --wait")
    admin.apply(gpu_rule())
    until_labelled(admin, GPU)

    admin.run("kubectl apply --server-side --force-conflicts --field-manager=helm -k deployment/overlays/nfd-chart")
    admin.run("kubectl rollout restart -n gpu-operator deployment gpu-operator-node-feature-discovery-master")
    until_rule_has_status(admin)
    admin.apply(yaml.safe_load(admin.run("nfd baseline capture gpu-1")))
    eventually("the condition", lambda: names.BASELINE_CONDITION in json.dumps(admin.cluster.get(names.NODES)))
    prune = of_kind(objects, "Job")[0]["spec"]["template"]["spec"]["serviceAccountName"]
    for account in ("node-feature-discovery", prune):
        admin.run(f"kubectl auth can-i list pods --as=system:serviceaccount:gpu-operator:{account}")


def test_the_default_overlay_with_kubectls_own_kustomize(admin, tmp_path):
    has_policies = admin.cluster.minor_version >= 30
    write_kustomization(tmp_path, ["taints"] if has_policies else ["taints", "before-1.30"])
    admin.run(f"kubectl apply -k {tmp_path}")
    until_labelled(admin, PCI_LABEL)
    owners = admin.cluster.get(f"{FEATURES}/gpu-1")["metadata"]["ownerReferences"]
    assert sorted(owner["kind"] for owner in owners) == ["DaemonSet", "Node", "Pod"]
    if has_policies:
        worker = f"system:serviceaccount:{NAMESPACE}:nfd-worker"
        deletion = f"kubectl delete nodefeature gpu-1 -n {NAMESPACE} --dry-run=server --as={worker}"
        eventually("the policy", lambda: "names no node" in admin.attempt(deletion).stderr)
    admin.run(f"kubectl delete -k {tmp_path}")


def test_the_scheduler_is_restarted_for_a_node_that_joins_later(admin):
    """The restarter's pod is real, and so is the rollout. The scheduler's own container only counts as running."""
    admin.run("nfd deployer deploy api")
    admin.run("nfd deployer deploy scheduler-plugin --updater-type NFD --wait -E 200ms")

    def schedulers():
        return {pod["metadata"]["name"] for pod in admin.pods("tas-scheduler", "component=scheduler")}

    def unknown_nodes():
        findings = json.loads(admin.attempt("nfd topology check -o json").stdout)["findings"]
        return [finding["node"] for finding in findings if finding["check"] == "newer-than-scheduler"]

    first = schedulers()
    admin.cluster.request("POST", names.TOPOLOGIES, MACHINES["gpu-1"].topology("gpu-1"))
    eventually("a new scheduler", lambda: schedulers() and not schedulers() & first)
    assert unknown_nodes() == []


def test_doctor_finds_nothing_until_the_master_is_stopped(admin):
    admin.follow_readme()
    admin.apply(gpu_rule())
    until_rule_has_status(admin)
    admin.run("kubectl cordon cpu-1")
    admin.run("kubectl create serviceaccount doctor")
    admin.run(f"kubectl create clusterrolebinding doctor --clusterrole={FULL}-reader --serviceaccount=default:doctor")
    reader = admin.cluster.kubeconfig("doctor", admin.run("kubectl create token doctor").strip())
    eventually("no finding", lambda: admin.attempt("nfd doctor", kubeconfig=reader).returncode == 0)
    admin.run(f"kubectl scale -n {NAMESPACE} deployment {FULL}-master --replicas=0")
    eventually("a finding", lambda: "has no ready pod" in admin.attempt("nfd doctor", kubeconfig=reader).stdout)
