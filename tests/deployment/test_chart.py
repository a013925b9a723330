"""What the chart renders: the names that an upgrade depends on, the values, and the faults that it avoids."""

import json

import pytest
import yaml

from lab.programs import program
from tests.manifests import (
    CHART,
    EVERY_VALUE,
    WITH_UPDATER,
    attempt,
    chart,
    container,
    load,
    of_kind,
    one,
    pod,
    rights,
    workloads,
)

FULL = "nfd-node-feature-discovery"


def names_of(objects):
    return sorted(f"{each['kind']} {each['metadata']['name'].replace(FULL, 'FULL')}" for each in objects)


def test_the_default_objects():
    accounts = ["FULL", "FULL-gc", "FULL-prune", "FULL-worker"]
    assert names_of(chart()) == sorted(
        [
            *(
                f"{kind} {name}"
                for kind in ("ServiceAccount", "ClusterRole", "ClusterRoleBinding")
                for name in accounts
            ),
            *(f"{kind} FULL-worker" for kind in ("Role", "RoleBinding", "DaemonSet")),
            "ValidatingAdmissionPolicy FULL-worker-own-node",
            "ValidatingAdmissionPolicyBinding FULL-worker-own-node",
            "ClusterRole FULL-reader",
            "ConfigMap FULL-master-conf",
            "ConfigMap FULL-worker-conf",
            "Deployment FULL-master",
            "Deployment FULL-gc",
            "Job FULL-prune",
        ]
    )


@pytest.mark.parametrize(
    ("release", "values", "full", "name"),
    [
        ("my-node-feature-discovery", {}, "my-node-feature-discovery", "node-feature-discovery"),
        ("nfd", {"nameOverride": "labels"}, "nfd-labels", "labels"),
        ("123", {"fullnameOverride": "x" * 62 + "-y"}, "x" * 62, "node-feature-discovery"),
    ],
)
def test_names_and_selectors(release, values, full, name):
    worker = one(chart(values, release=release), "DaemonSet")
    assert worker["metadata"]["name"] == f"{full}-worker"
    assert worker["spec"]["selector"] == {
        "matchLabels": {"app.kubernetes.io/name": name, "app.kubernetes.io/instance": release, "role": "worker"}
    }


def test_namespace_override_moves_all_but_the_monitoring():
    objects = chart(EVERY_VALUE | {"namespaceOverride": "other"})
    elsewhere = {each["kind"] for each in objects if each["metadata"].get("namespace", "other") != "other"}
    assert elsewhere == {"PodMonitor", "PrometheusRule"}
    assert {subject["namespace"] for each in objects for subject in each.get("subjects", [])} == {"other"}
    assert one(objects, "PodMonitor")["spec"]["namespaceSelector"] == {"matchNames": ["other"]}


def arguments(objects):
    return {container(each)["name"]: " ".join(container(each)["args"]) for each in workloads(objects)}


def test_default_arguments():
    assert arguments(chart(WITH_UPDATER)) == {
        "master": "-port=8080",
        "worker": "-owner-refs=pod,ds,node -port=8080",
        "topology-updater": "-podresources-socket=/host-var/lib/kubelet-podresources/kubelet.sock "
        "-sleep-interval=60s -watch-namespace=* -port=8080",
        "gc": "-gc-interval=1h -port=8080",
        "nfd-master": "-prune",
    }


def test_arguments_from_values():
    gates = "-feature-gates=NodeFeatureAPI=true -feature-gates=NodeFeatureGroupAPI=true"
    assert arguments(chart(EVERY_VALUE)) == {
        "master": "-instance=blue -enable-leader-election -extra-label-ns=a.io,b.io -deny-label-ns=*.c.io "
        f"-enable-taints -resync-period=2h -nfd-api-parallelism=20 {gates} -port=9090 -v=2",
        "worker": f"{gates} -owner-refs=node,ds -port=9090 -v=2",
        "topology-updater": "-podresources-socket=/host-var/lib/kubelet-podresources/kubelet.sock -sleep-interval=3s "
        "-watch-namespace=telco -pods-fingerprint=false -kubelet-config-uri=file:///host-var/kubelet-config "
        "-kubelet-state-dir= -port=9090 -v=2",
        "gc": "-gc-interval=1h -port=9090 -v=2",
        "nfd-master": "-prune -instance=blue",
    }


def test_no_owners_and_no_replicas_are_not_the_defaults():
    objects = chart({"worker": {"ownerRefs": []}, "master": {"replicaCount": 0}})
    assert arguments(objects)["worker"] == "-owner-refs= -port=8080"
    assert one(objects, "Deployment", "master")["spec"]["replicas"] == 0


def test_values_reach_every_pod():
    for workload in of_kind(chart(EVERY_VALUE), "Deployment", "DaemonSet"):
        metadata = workload["spec"]["template"]["metadata"]
        assert metadata["labels"] == workload["spec"]["selector"]["matchLabels"] | {"team": "007"}
        assert metadata["annotations"]["note"] == 'a: "b"'
        assert workload["spec"]["revisionHistoryLimit"] == 0
        assert pod(workload)["imagePullSecrets"] == [{"name": "registry"}]
        assert pod(workload)["nodeSelector"] == {"pool": "1"}
        assert pod(workload)["initContainers"][0]["name"] == "first"
        assert pod(workload).get("hostUsers") is (False if container(workload)["name"] == "gc" else None)
        assert container(workload)["env"][-1] == {"name": "TZ", "value": "UTC"}
        assert container(workload)["ports"] == [{"name": "http", "containerPort": 9090}]
        assert container(workload)["livenessProbe"] == {
            "httpGet": {"path": "/healthz", "port": "http"},
            "timeoutSeconds": 5,
        }


def test_a_workloads_own_annotations_and_readiness():
    objects = chart(
        {
            "gc": {"deploymentAnnotations": {"a": "gc"}},
            "worker": {"daemonsetAnnotations": {"a": "worker"}, "readinessProbe": {"successThreshold": 2}},
        }
    )
    assert one(objects, "Deployment", "gc")["metadata"]["annotations"] == {"a": "gc"}
    assert one(objects, "DaemonSet")["metadata"]["annotations"] == {"a": "worker"}
    assert container(one(objects, "DaemonSet"))["readinessProbe"]["successThreshold"] == 2


def test_a_config_keeps_its_texts():
    text = one(chart(EVERY_VALUE), "ConfigMap", "worker-conf")["data"]["nfd-worker.conf"]
    assert yaml.safe_load(text) == EVERY_VALUE["worker"]["config"]
    assert '"0880"' in text


@pytest.mark.parametrize("values_only", [False, True])
def test_pods_restart_when_their_config_changes(values_only):
    def checksum(**values):
        worker = one(chart({"checksumValuesOnly": values_only, **values}), "DaemonSet")
        return worker["spec"]["template"]["metadata"]["annotations"]["checksum/config"]

    assert checksum(worker={"config": {"core": {"sleepInterval": "5s"}}}) != checksum()
    assert (checksum(nameOverride="other") == checksum()) is values_only


def test_the_gpu_operators_one_account_gets_all_roles():
    shared = {"serviceAccount": {"name": "node-feature-discovery", "create": False}}
    values = {"master": {"serviceAccount": {"name": "node-feature-discovery"}}, "worker": shared, "gc": shared}
    objects = chart(values | {"postDeleteCleanup": False}, release="gpu-operator")
    assert names_of(of_kind(objects, "ServiceAccount")) == ["ServiceAccount node-feature-discovery"]
    assert [each["name"] for binding in objects for each in binding.get("subjects", [])] == [
        "node-feature-discovery"
    ] * 4
    assert not of_kind(objects, "ValidatingAdmissionPolicy")
    assert {pod(each)["serviceAccountName"] for each in workloads(objects)} == {"node-feature-discovery"}


def test_components_can_be_switched_off():
    objects = chart(
        {
            "master": {"enable": False, "networkPolicy": {"enabled": True}},
            "worker": {"rbac": {"create": False}, "serviceAccount": {"create": False}, "restrictToOwnNode": False},
            "gc": {"enable": False},
        }
    )
    assert names_of(objects) == [
        "ConfigMap FULL-worker-conf",
        "DaemonSet FULL-worker",
        "NetworkPolicy FULL-master-network-policy",
    ]
    assert pod(one(objects, "DaemonSet"))["serviceAccountName"] == "default"


def test_keys_of_older_charts_have_no_effect():
    old = {"enableNodeFeatureApi": True, "tls": {"enable": False}, "master": {"metricsPort": 8081, "service": {}}}
    assert chart(old) == chart()


def test_a_key_has_no_effect_where_it_does_not_belong():
    probe, notes = {"successThreshold": 2}, {"a": "b"}
    deployment = {"priorityClassName": "gone", "daemonsetAnnotations": notes, "livenessProbe": probe}
    misplaced = {
        "master": deployment | {"startupProbe": probe},
        "gc": deployment,
        "worker": {"deploymentAnnotations": notes},
        "topologyUpdater": WITH_UPDATER["topologyUpdater"] | {"priorityClassName": "gone"},
    }
    assert chart(misplaced) == chart(WITH_UPDATER)


def test_values_kept_from_an_older_chart_may_lack_newer_keys():
    missing = dict.fromkeys(["port", "networkPolicy", "podDisruptionBudget", "ownerRefs", "extraArgs", "labels"])
    objects = chart({"global": None, "master": missing, "worker": missing, "gc": missing}, "--skip-schema-validation")
    assert arguments(objects) == arguments(chart())


@pytest.mark.parametrize(
    ("values", "place"),
    [
        ({"master": {"replicaCount": "two"}}, "replicaCount"),
        ({"master": {"nfdApiParallelism": 101}}, "nfdApiParallelism"),
        ({"worker": {"ownerRefs": ["pod", "pod"]}}, "ownerRefs"),
        ({"worker": {"ownerRefs": ["job"]}}, "ownerRefs"),
        ({"postDeleteCleanup": "yes"}, "postDeleteCleanup"),
        ({"image": {"pullPolicy": "Sometimes"}}, "pullPolicy"),
    ],
)
def test_the_schema_names_a_wrong_value(values, place):
    done = attempt(program("helm"), "template", CHART, "-f=-", stdin=json.dumps(values))
    assert done.returncode == 1
    assert place in done.stderr


def test_the_own_node_policy_names_the_workers_account_and_refuses_one_that_gc_shares():
    values = {"namespaceOverride": "123", "worker": {"restrictToOwnNode": True, "serviceAccount": {"name": "mine"}}}
    [condition] = one(chart(values), "ValidatingAdmissionPolicy")["spec"]["matchConditions"]
    assert condition["expression"].endswith('"system:serviceaccount:" + "123" + ":" + "mine"')
    values["gc"] = {"serviceAccount": {"name": "mine"}}
    done = attempt(program("helm"), "template", CHART, "-f=-", stdin=json.dumps(values))
    assert 'both use the service account "mine"' in done.stderr


def test_the_fingerprints_method_is_passed_only_if_it_is_not_the_default():
    def arguments(**values):
        updater = one(chart({"topologyUpdater": {"enable": True, **values}}), "DaemonSet", "updater")
        return [each for each in container(updater)["args"] if "fingerprint" in each]

    method = {"podSetFingerprintMethod": "with-exclusive-resources"}
    assert (arguments(), arguments(**method)) == ([], ["-pods-fingerprint-method=with-exclusive-resources"])
    values = {"topologyUpdater": {"enable": True, "podSetFingerprint": False, **method}}
    assert (
        "needs podSetFingerprint"
        in attempt(program("helm"), "template", CHART, "-f=-", stdin=json.dumps(values)).stderr
    )


@pytest.mark.parametrize("config", [None, {"core": None}, {"core": {"sleepInterval": "5m"}, "sources": {}}])
def test_share_features_joins_the_workers_config_and_restarts_its_pods(config):
    off, on = (chart({"worker": {"config": config, "shareFeatures": each}}) for each in (False, True))
    [merged] = load(one(on, "ConfigMap", "worker-conf")["data"]["nfd-worker.conf"])
    assert merged == (config or {}) | {"core": ((config or {}).get("core") or {}) | {"shareFeatures": True}}
    assert "shareFeatures" not in json.dumps(off)
    assert one(off, "DaemonSet")["spec"]["template"]["metadata"] != one(on, "DaemonSet")["spec"]["template"]["metadata"]


def test_alerts_are_left_out_where_only_pod_monitors_exist():
    def kinds(*served):
        options = [f"--api-versions=monitoring.coreos.com/v1/{kind}" for kind in served]
        objects = chart({"prometheus": {"enable": True}}, *options)
        return [each["kind"] for each in of_kind(objects, "PodMonitor", "PrometheusRule")]

    assert kinds("PodMonitor", "PrometheusRule") == ["PodMonitor", "PrometheusRule"]
    assert kinds("PodMonitor") == ["PodMonitor"]


def test_the_master_may_watch_nodes_create_events_and_write_the_status_of_rules():
    granted = rights(one(chart(), "ClusterRole", FULL))
    assert {("", "nodes", "watch", None), ("", "events", "create", None)} <= granted
    assert ("nfd.k8s-sigs.io", "nodefeaturerules/status", "patch", None) in granted


@pytest.mark.parametrize("role", [FULL, f"{FULL}-prune"])
def test_whatever_removes_labels_may_see_who_uses_them(role):
    granted = rights(one(chart(), "ClusterRole", role))
    assert {("", "pods", "list", None), ("apps", "daemonsets", "list", None)} <= granted


def test_the_master_and_the_worker_tolerate_startup_taints():
    own = {"key": "a.io/gpu", "operator": "Exists"}
    objects = chart({"master": {"config": {"startupTaints": ["a.io/new"]}}, "worker": {"tolerations": [own]}})
    startup = {"key": "a.io/new", "operator": "Exists"}
    assert pod(one(objects, "DaemonSet", "worker"))["tolerations"] == [own, startup]
    assert startup in pod(one(objects, "Deployment", "master"))["tolerations"]
    assert "tolerations" not in pod(one(objects, "Deployment", "gc"))


def test_the_workers_priority_class_wins():
    classes = {container(each)["name"]: pod(each)["priorityClassName"] for each in workloads(chart(EVERY_VALUE))}
    assert classes.pop("worker") == "system-node-critical"
    assert set(classes.values()) == {"system-cluster-critical"}


def test_max_unavailable_replaces_min_available():
    master, gc = (one(chart(EVERY_VALUE), "PodDisruptionBudget", name)["spec"] for name in ("master", "gc"))
    assert master.keys() == {"maxUnavailable", "selector", "unhealthyPodEvictionPolicy"}
    assert gc["minAvailable"] == 1


def test_every_daemon_has_a_read_only_root():
    daemons = of_kind(chart(WITH_UPDATER), "Deployment", "DaemonSet")
    assert [container(each)["securityContext"]["readOnlyRootFilesystem"] for each in daemons] == [True] * 4


def test_the_updater_mounts_the_sockets_folder_and_nothing_writable():
    updater = one(chart(EVERY_VALUE), "DaemonSet", "updater")
    assert {each["name"]: each["hostPath"]["path"] for each in pod(updater)["volumes"] if "hostPath" in each} == {
        "host-sys": "/sys",
        "kubelet-podresources-sock": "/data/kubelet/pod-resources",
        "kubelet-config": "/etc/kubelet.yaml",
    }
    assert all(mount["readOnly"] for mount in container(updater)["volumeMounts"])


def test_the_prune_job_runs_as_the_master_may():
    objects = chart(EVERY_VALUE)
    job, master = one(objects, "Job"), one(objects, "Deployment", "master")
    for key in ("priorityClassName", "securityContext", "hostNetwork", "nodeSelector", "affinity", "tolerations"):
        assert pod(job)[key] == pod(master)[key]
    assert container(job)["env"] == EVERY_VALUE["master"]["extraEnvs"]
    hooks = [each["metadata"]["annotations"] for each in objects if each["metadata"]["name"] == f"{FULL}-prune"]
    assert [each["helm.sh/hook"] for each in hooks] == ["post-delete"] * 4


def test_every_daemon_is_ready_only_when_it_can_do_its_work():
    workloads = of_kind(chart(EVERY_VALUE), "Deployment", "DaemonSet")
    assert [container(each)["readinessProbe"]["httpGet"]["path"] for each in workloads] == ["/readyz"] * 4
