import base64
import json
import subprocess

import pytest
import yaml

from nfd.deployer.images import Images
from nfd.deployer.install import render
from nfd.deployer.openshift import selinux_policy
from nfd.deployer.platforms import parse_platform
from nfd.deployer.settings import Cache, DeployerSettings, Scoring, Weight, parse_lease
from nfd.formats.errors import UserError
from tests.manifests import container, of_kind, one, pod, rights

PLATFORMS = ["kubernetes:v1.34", "openshift:4.18", "hypershift:4.18"]


def rendered(platform="kubernetes:v1.34", **settings):
    return render(DeployerSettings(parse_platform(platform), **settings))


def scheduler_config(objects):
    return yaml.safe_load(one(objects, "ConfigMap", "scheduler-config")["data"]["scheduler-config.yaml"])


def plugin_arguments(**settings):
    return scheduler_config(rendered(**settings))["profiles"][0]["pluginConfig"][0]["args"]


@pytest.mark.parametrize("updater_type", ["RTE", "NFD"])
@pytest.mark.parametrize("platform", PLATFORMS)
def test_each_object_comes_once_and_after_its_namespace(platform, updater_type):
    seen = [("Namespace", None, "kube-system")]
    for each in rendered(platform, updater_type=updater_type, replicas=2, rte_config="a: b"):
        namespace = each["metadata"].get("namespace")
        identity = (each["kind"], namespace, each["metadata"]["name"])
        assert identity not in seen
        assert namespace is None or ("Namespace", None, namespace) in seen
        seen.append(identity)


def test_the_scheduler_is_current_and_comes_without_the_pod_group_controller():
    objects = rendered()
    assert scheduler_config(objects)["apiVersion"] == "kubescheduler.config.k8s.io/v1"
    assert container(one(objects, "Deployment"))["image"].endswith("/kube-scheduler:v0.34.7")
    assert "podgroups" not in json.dumps(objects)
    assert one(objects, "RoleBinding", "as-kube-scheduler")["metadata"]["namespace"] == "kube-system"


def test_plugin_arguments():
    cache = {"resyncMethod": "Autodetect", "foreignPodsDetect": "OnlyExclusiveResources"}
    cache |= {"resyncScope": "OnlyResources", "informerMode": "Shared"}
    assert plugin_arguments(updater_type="NFD") == {"cacheResyncPeriodSeconds": 5, "cache": cache}
    assert plugin_arguments(
        sched_resync_period=0.9,
        sched_cache=Cache(resync_method="All", informer_mode="Dedicated", resync_scope="All"),
        sched_scoring=Scoring("LeastNUMANodes", [Weight("cpu")]),
    ) == {
        "cache": cache | {"resyncMethod": "All", "informerMode": "Dedicated", "resyncScope": "All"},
        "scoringStrategy": {"type": "LeastNUMANodes", "resources": [{"name": "cpu", "weight": 0}]},
    }


@pytest.mark.parametrize(
    ("platform", "mode"),
    [
        ("kubernetes:v1.33.9", None),
        ("kubernetes:v1.35", "Shared"),
        ("openshift:4.20", None),
        ("hypershift:4.21", "Shared"),
    ],
)
def test_ended_pods_are_counted_only_where_the_kubelet_lists_them(platform, mode):
    assert plugin_arguments(platform=platform)["cache"].get("informerMode") == mode


@pytest.mark.parametrize(
    ("settings", "method"),
    [
        ({"updater_type": "NFD"}, "with-exclusive-resources"),
        ({"updater_type": "NFD", "sched_cache": Cache("OnlyExclusiveResources")}, "with-exclusive-resources"),
        ({"updater_type": "NFD", "sched_cache": Cache("All")}, None),
        ({"updater_type": "NFD", "updater_pfp_method": "all"}, None),
        ({"updater_type": "NFD", "updater_pfp_enable": False}, None),
        ({}, None),
        ({"sched_cache": Cache("All")}, "all"),
    ],
)
def test_the_updater_is_given_the_method_that_the_scheduler_needs_unless_that_is_its_default(settings, method):
    flags = dict(each.split("=") for each in container(one(rendered(**settings), "DaemonSet"))["args"])
    assert flags.get("--pods-fingerprint-method") == method


@pytest.mark.parametrize(("resync", "method"), [("All", "with-exclusive-resources"), ("OnlyExclusiveResources", "all")])
def test_methods_that_never_agree_are_refused_if_there_is_a_cache(resync, method):
    with pytest.raises(UserError, match="would never resync"):
        rendered(sched_cache=Cache(resync), updater_pfp_method=method)
    assert rendered(sched_cache=Cache(resync), updater_pfp_method=method, sched_resync_period=0)


@pytest.mark.parametrize(
    ("settings", "has_cache"),
    [
        ({}, False),
        ({"updater_type": "NFD"}, True),
        ({"images": Images(nfd="mine")}, True),
        ({"updater_type": "NFD", "sched_resync_period": 0}, False),
    ],
)
def test_the_cache_comes_with_a_restarter_or_not_at_all(settings, has_cache):
    names = [deployment["metadata"]["name"] for deployment in of_kind(rendered(**settings), "Deployment")]
    assert ("cacheResyncPeriodSeconds" in plugin_arguments(**settings)) is has_cache
    assert ("topology-aware-scheduler-restarter" in names) is has_cache


def test_the_restarter_may_change_the_scheduler_and_nothing_else():
    objects = rendered(updater_type="NFD")
    granted = rights(one(objects, "Role", "restarter")) | rights(one(objects, "ClusterRole", "restarter"))
    assert {right[1:] for right in granted} == {
        ("deployments", "get", "topology-aware-scheduler"),
        ("deployments", "patch", "topology-aware-scheduler"),
        ("noderesourcetopologies", "list", None),
    }


def test_scoring_without_a_type_gets_the_default_one():
    strategy = plugin_arguments(sched_scoring=Scoring(resources=[Weight("cpu", 2)]))["scoringStrategy"]
    assert strategy == {"type": "LeastAllocated", "resources": [{"name": "cpu", "weight": 2}]}


def test_the_scheduler_may_allocate_resource_claims():
    needed = {
        ("resource.k8s.io", f"resourceclaims{sub}", verb, None)
        for sub in ("", "/status")
        for verb in ("update", "patch")
    }
    assert needed | {("", "pods/finalizers", "update", None)} <= rights(one(rendered(), "ClusterRole", "scheduler"))


def test_the_nfd_updater_is_critical_and_ready_only_once_it_has_published():
    updater = one(rendered(updater_type="NFD"), "DaemonSet")
    assert pod(updater)["priorityClassName"] == "system-node-critical"
    assert container(updater)["readinessProbe"]["httpGet"]["path"] == "/readyz"


@pytest.mark.parametrize(
    ("platform", "flag", "namespace", "name"),
    [
        ("kubernetes:v1.34", "", "tas-scheduler", "nrtmatch-scheduler"),
        ("openshift:4.18", "mine", "openshift-topology-aware-scheduler", "mine"),
        ("kubernetes:v1.34", "locks/", "locks", "nrtmatch-scheduler"),
    ],
)
def test_the_lease_and_its_role_share_a_namespace(platform, flag, namespace, name):
    objects = rendered(platform, replicas=2, sched_lease=parse_lease(flag))
    role = one(objects, "Role", "leader-elect")
    election = scheduler_config(objects)["leaderElection"]
    assert election == {"leaderElect": True, "resourceNamespace": namespace, "resourceName": name}
    assert role["metadata"]["namespace"] == namespace
    assert {each[2:] for each in rights(role)} == {("create", None), ("get", name), ("update", name)}


@pytest.mark.parametrize(
    ("kind", "change"), [("Deployment", {"sched_profile_name": "x"}), ("DaemonSet", {"rte_config": "b"})]
)
def test_a_changed_config_restarts_the_pods(kind, change):
    before, after = rendered(rte_config="a"), rendered(**{"rte_config": "a"} | change)
    assert one(before, kind)["spec"]["template"]["metadata"] != one(after, kind)["spec"]["template"]["metadata"]


def test_the_api_server_may_be_on_port_443():
    for policy in of_kind(rendered(), "NetworkPolicy"):
        for rule in policy["spec"].get("egress", []):
            assert [each["port"] for each in rule["ports"]] == [6443, 443]


def test_rte_with_everything_on():
    daemons = one(rendered(rte_config="a: b", updater_notif_enable=True, updater_sync_period=0), "DaemonSet")
    assert container(daemons)["args"] == [
        "--sleep-interval=0s",
        "--sysfs=/host-sys",
        "--podresources-socket=unix:///host-podresources/kubelet.sock",
        "-v=1",
        "--notify-file=/host-run-rte/notify",
        "--pods-fingerprint=true",
        "--kubelet-config-file=/host-var-lib-kubelet/config.yaml",
    ]
    assert container(daemons)["volumeMounts"] == [
        {"name": "host-sys", "mountPath": "/host-sys", "readOnly": True},
        {"name": "host-podresources", "mountPath": "/host-podresources"},
        {"name": "rte-config-volume", "mountPath": "/etc/resource-topology-exporter/"},
        {"name": "host-run-rte", "mountPath": "/host-run-rte"},
        {"name": "host-var-lib-kubelet", "mountPath": "/host-var-lib-kubelet", "readOnly": True},
    ]
    assert "amd64" not in pod(daemons)["containers"][1]["image"]


@pytest.mark.parametrize(
    ("platform", "scc", "custom", "selinux_type", "machine_configs"),
    [
        ("openshift:4.18", "v2", True, "container_device_plugin_t", 1),
        ("openshift:4.18", "v2", None, "container_device_plugin_t", 0),
        ("openshift:4.18", "v1", None, "rte.process", 1),
        ("openshift:4.18", "v1", True, "rte.process", 1),
        ("openshift:4.18", "v1", False, "container_device_plugin_t", 0),
        ("hypershift:4.18", "v1", True, "container_device_plugin_t", 0),
    ],
)
def test_rte_requires_the_constraint_that_allows_its_type(platform, scc, custom, selinux_type, machine_configs):
    objects = rendered(platform, updater_scc=scc, updater_custom_selinux_policy=custom)
    daemons = one(objects, "DaemonSet")
    required = daemons["spec"]["template"]["metadata"]["annotations"]["openshift.io/required-scc"]
    constraint = one(objects, "SecurityContextConstraints", required)
    options = {"type": selinux_type, "level": "s0"}
    assert container(daemons)["securityContext"]["seLinuxOptions"] == options
    assert constraint["seLinuxContext"]["seLinuxOptions"] == options
    assert constraint["users"] == ["system:serviceaccount:tas-topology-updater:rte"]
    assert len(of_kind(objects, "MachineConfig")) == machine_configs


@pytest.mark.parametrize(
    ("version", "present"),
    [
        ("4.9", {"container_runtime_t"}),
        ("4.11.3", {"kubelet_t", "mcs_constrained_type"}),
        ("v4.18", {"kubelet_t", "mcs_constrained_type", "kubelet_var_lib_t"}),
    ],
)
def test_the_policy_follows_the_version(version, present):
    varying = {"container_runtime_t", "kubelet_t", "mcs_constrained_type", "kubelet_var_lib_t"}
    assert varying & set(selinux_policy(version).split()) == present


@pytest.mark.parametrize(
    ("cgroup", "touched"),
    [("kubepods-pod1.slice:crio:1", True), ("kubepods-burstable-pod1.slice:crio:1", False)],
)
def test_the_hook_notifies_only_of_guaranteed_pods(tmp_path, cgroup, touched):
    config = one(rendered("openshift:4.18", updater_cri_hooks_enable=True), "MachineConfig")["spec"]["config"]
    [source] = [each["contents"]["source"] for each in config["storage"]["files"] if each["mode"] == 0o755]
    (tmp_path / "hook").write_bytes(base64.b64decode(source.partition(",")[2]))
    (tmp_path / "config.json").write_text(json.dumps({"linux": {"cgroupsPath": cgroup}}))
    state = json.dumps({"id": "1", "bundle": str(tmp_path)})
    subprocess.run(["sh", tmp_path / "hook", tmp_path / "notify"], input=state, text=True, check=True)
    assert (tmp_path / "notify").exists() is touched
