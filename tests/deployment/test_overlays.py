import pytest

from tests.manifests import (
    OVERLAYS,
    chart,
    container,
    default_overlay_with,
    of_kind,
    one,
    overlay,
    pod,
    rights,
    workloads,
)

MASTER, WORKER, GC = "Deployment nfd-master", "DaemonSet nfd-worker", "Deployment nfd-gc"
UPDATER = "DaemonSet nfd-topology-updater"


@pytest.mark.parametrize(
    ("name", "crds", "expected"),
    [
        ("default", 4, {MASTER, WORKER, GC}),
        ("default-job", 4, {MASTER, "Job nfd-worker"}),
        ("topologyupdater", 1, {UPDATER, GC}),
        ("master-worker-topologyupdater", 5, {MASTER, WORKER, UPDATER, GC}),
        ("prune", 0, {"Job nfd-master"}),
        ("samples/custom-rules", 4, {MASTER, WORKER, GC}),
    ],
)
def test_contents(name, crds, expected):
    objects = overlay(name)
    assert {f"{each['kind']} {each['metadata']['name']}" for each in workloads(objects)} == expected
    assert len(of_kind(objects, "CustomResourceDefinition")) == crds
    assert one(objects, "Namespace")["metadata"]["name"] == "node-feature-discovery"


@pytest.mark.parametrize("name", [name for name in OVERLAYS if name != "nfd-chart"])
def test_every_reference_has_its_object(name):
    objects = overlay(name)
    present = {(each["kind"], each["metadata"].get("namespace"), each["metadata"]["name"]) for each in objects}
    needed = {(each["kind"], each["namespace"], each["name"]) for item in objects for each in item.get("subjects", [])}
    for workload in workloads(objects):
        namespace = workload["metadata"]["namespace"]
        needed.add(("ServiceAccount", namespace, pod(workload)["serviceAccountName"]))
        configs = [each["configMap"]["name"] for each in pod(workload).get("volumes", []) if "configMap" in each]
        needed |= {("ConfigMap", namespace, config) for config in configs}
    assert needed <= present


def test_names_that_users_patch_by():
    for workload in workloads(overlay("master-worker-topologyupdater")):
        name = workload["metadata"]["name"]
        assert workload["spec"]["selector"] == {"matchLabels": {"app": name}}
        assert (container(workload)["name"], container(workload)["command"]) == (name, [name])


def test_the_worker_job_runs_once_on_each_node_and_lets_the_node_own_its_object():
    objects = overlay("default-job")
    job = one(objects, "Job")
    assert (job["spec"]["completions"], job["spec"]["parallelism"]) == (3, 3)
    assert container(job)["args"] == ["-oneshot", "-owner-refs=node"]
    assert not {"livenessProbe", "readinessProbe", "resources"} & container(job).keys()
    assert rights(one(objects, "ClusterRole", "nfd-worker")) == {("", "nodes", "get", None)}


def test_the_prune_job_keeps_its_rights_on_nodes():
    objects = overlay("prune")
    assert container(one(objects, "Job"))["args"] == ["-prune"]
    assert {("", "nodes", "list", None), ("", "nodes/status", "patch", None)} <= rights(
        one(objects, "ClusterRole", "master")
    )


def test_the_alerts_overlay_scrapes_every_daemon():
    [expression] = one(overlay("prometheus-alerts"), "PodMonitor")["spec"]["selector"]["matchExpressions"]
    daemons = workloads(overlay("master-worker-topologyupdater"))
    assert sorted(expression["values"]) == sorted(each["metadata"]["name"] for each in daemons)


def test_the_component_for_old_clusters_removes_only_the_policy(tmp_path):
    older = default_overlay_with("before-1.30", tmp_path)
    removed = [item["kind"] for item in overlay("default") if item not in older]
    assert removed == ["ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"]


def test_the_component_for_taints_places_the_worker_as_the_chart_does(tmp_path):
    objects = default_overlay_with("taints", tmp_path)
    of_chart = pod(one(chart({"master": {"enableTaints": True}}), "DaemonSet"))
    assert container(one(objects, "Deployment", "master"))["args"] == ["-enable-taints"]
    for key in ("tolerations", "affinity"):
        assert pod(one(objects, "DaemonSet"))[key] == of_chart[key]
