"""The chart's values that follow from the cluster's version and from other values."""

import json
import re

import pytest
import yaml

from lab.programs import program
from nfd.discovery.worker_config import load_config
from nfd.formats.yaml import parse
from tests.manifests import CHART, DEPLOYMENT, WITH_UPDATER, attempt, chart, container, load, of_kind, one, pod, rights

PRODUCTION = yaml.safe_load((DEPLOYMENT.parent / "examples/production-values.yaml").read_text())
TAINTS = {"master": {"enableTaints": True}}
LLDP = {"lldp": {"enable": True}}


def worker(values):
    return one(chart(values), "DaemonSet", "worker")


def worker_config(values):
    return load(one(chart(values), "ConfigMap", "worker-conf")["data"]["nfd-worker.conf"])[0]


def required_terms(daemon_set):
    affinity = pod(daemon_set)["affinity"]["nodeAffinity"]
    return affinity["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"]


@pytest.mark.parametrize(
    ("version", "has_policy", "evicts_unhealthy"),
    [("1.24.3", False, False), ("1.29.9", False, True), ("1.30.0-eks-a737599", True, True)],
)
def test_only_what_the_cluster_knows_is_rendered(version, has_policy, evicts_unhealthy):
    objects = chart(PRODUCTION, f"--kube-version={version}")
    assert bool(of_kind(objects, "ValidatingAdmissionPolicy")) is has_policy
    assert ("unhealthyPodEvictionPolicy" in one(objects, "PodDisruptionBudget")["spec"]) is evicts_unhealthy


@pytest.mark.parametrize(
    ("values", "flags", "reads_nodes"),
    [
        ({"ownerRefs": ["pod", "ds"]}, ["-owner-refs=pod,ds"], False),
        ({"rbac": {"create": False}}, ["-owner-refs=pod,ds"], False),
        ({"config": {"core": None}}, ["-owner-refs=pod,ds,node"], True),
        ({"config": {"core": {"ownerRefs": ["node"]}}}, [], True),
        ({"config": {"Core": {"ownerrefs": []}}}, [], False),
        ({"config": {"core": {"noOwnerRefs": True}}}, [], False),
        ({"ownerRefs": ["ds", "pod"], "config": {"core": {"ownerRefs": ["pod", "ds"]}}}, [], False),
    ],
)
def test_the_owners_in_the_config_count_and_the_role_follows_them(values, flags, reads_nodes):
    roles = [role["metadata"]["name"] for role in of_kind(chart({"worker": values}), "ClusterRole")]
    assert container(worker({"worker": values}))["args"] == [*flags, "-port=8080"]
    assert any(name.endswith("-worker") for name in roles) is reads_nodes


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"ownerRefs": ["pod"], "config": {"core": {"ownerRefs": ["node"]}}}, "worker.ownerRefs is [pod], but"),
        ({"shareFeatures": True, "config": {"core": {"shareFeatures": False}}}, "set only one of them"),
        (LLDP | {"config": {"sources": {"hardware": {"lldp": {"enable": False}}}}}, "set only one of them"),
        ({"config": {"sources": {"hardware": LLDP}}}, "set worker.lldp.enable instead"),
    ],
)
def test_a_value_that_contradicts_the_config_is_refused(values, message):
    done = attempt(program("helm"), "template", CHART, "-f=-", stdin=json.dumps({"worker": values}))
    assert (done.returncode, message in done.stderr) == (1, True)


@pytest.mark.parametrize(
    "master", [{"enableTaints": True}, {"config": {"enableTaints": True}}, {"extraArgs": ["-v=1", "--enable-taints"]}]
)
def test_however_taints_are_enabled_the_worker_tolerates_them(master):
    assert pod(worker({"master": master}))["tolerations"] == [{"operator": "Exists"}]


def test_without_taints_or_with_tolerations_of_the_user_the_worker_is_placed_as_given():
    assert not {"tolerations", "affinity"} & pod(worker({"master": {"extraArgs": ["-enable-taints=false"]}})).keys()
    own = [{"key": "a", "operator": "Exists"}]
    placed = pod(worker(TAINTS | {"worker": {"tolerations": own}}))
    assert (placed["tolerations"], "affinity" in placed) == (own, False)


def test_every_term_of_the_users_affinity_is_kept_and_narrowed():
    [ours] = required_terms(worker(TAINTS))
    pool = {"key": "pool", "operator": "Exists"}
    by_name = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["a"]}]}
    required = {"nodeSelectorTerms": [{"matchExpressions": [pool]}, by_name]}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}
    assert required_terms(worker(TAINTS | {"worker": {"affinity": affinity}})) == [
        {"matchExpressions": [pool, *ours["matchExpressions"]]},
        by_name | ours,
    ]


def test_lldp_gives_the_worker_the_hosts_network_and_one_capability():
    sources = {"hardware": {"lldp": {"interfaces": ["eth*"]}}, "pci": {"deviceClassWhitelist": ["03"]}}
    values = {"worker": LLDP | {"dnsPolicy": "ClusterFirst", "config": {"sources": sources}}}
    listener = worker(values)
    assert (pod(listener)["hostNetwork"], pod(listener)["dnsPolicy"]) == (True, "ClusterFirstWithHostNet")
    assert container(listener)["securityContext"] == {
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"], "add": ["NET_RAW"]},
        "readOnlyRootFilesystem": True,
        "runAsNonRoot": False,
        "runAsUser": 0,
    }
    assert worker_config(values) == {
        "sources": sources | {"hardware": {"lldp": {"enable": True, "interfaces": ["eth*"]}}}
    }


def test_the_worker_understands_the_charts_switches():
    objects = chart({"worker": LLDP | {"shareFeatures": True}})
    config = load_config(parse(one(objects, "ConfigMap", "worker-conf")["data"]["nfd-worker.conf"].encode(), "conf"))
    assert config.sources.hardware.lldp.enable and config.core.share_features


@pytest.mark.parametrize(("given", "port"), [({}, 18473), ({"port": 9090}, 9090)])
def test_with_lldp_the_worker_leaves_the_hosts_port_8080_alone(given, port):
    listener = container(worker({"worker": LLDP | given}))
    assert (listener["args"][-1], listener["ports"][0]["containerPort"]) == (f"-port={port}", port)


@pytest.mark.parametrize(("cleanup", "arguments"), [(True, ["-prune"]), ("force", ["-prune", "-force"])])
def test_only_a_forced_prune_may_delete_the_workers_objects(cleanup, arguments):
    objects = chart({"postDeleteCleanup": cleanup})
    verbs = {
        verb for _, resource, verb, _ in rights(one(objects, "ClusterRole", "prune")) if resource == "nodefeatures"
    }
    assert container(one(objects, "Job"))["args"] == arguments
    assert verbs == ({"list", "delete"} if cleanup == "force" else set())


def test_the_settings_for_keys_in_use_reach_the_master_and_the_prune_job():
    safety = {"holdInUse": False, "allowRemoval": ["a.io/*"], "operatorLabels": []}
    config = {"safety": safety | {"gracePeriod": "1m"}}
    objects = chart({"master": {"config": config}})
    assert load(one(objects, "ConfigMap", "master-conf")["data"]["nfd-master.conf"]) == [config]
    assert json.loads(container(one(objects, "Job"))["args"][1].removeprefix("-options=")) == {"safety": safety}


def test_the_updater_may_reach_the_kubelet():
    values = {"topologyUpdater": WITH_UPDATER["topologyUpdater"] | {"networkPolicy": {"enabled": True}}}
    egress = one(chart(values), "NetworkPolicy")["spec"]["egress"]
    assert {port["port"] for rule in egress for port in rule["ports"]} == {53, 80, 443, 6443, 10250}


def test_a_reader_sees_no_secret_and_no_other_config_and_changes_nothing():
    granted = rights(one(chart(), "ClusterRole", "reader"))
    assert {resource for _, resource, verb, _ in granted if verb not in ("get", "list", "watch")} == {
        "subjectaccessreviews"
    }
    assert all(name for _, resource, _, name in granted if resource in ("configmaps", "secrets"))


def alerts(**values):
    [group] = one(chart({"prometheus": {"enable": True}, **values}), "PrometheusRule")["spec"]["groups"]
    return {rule["alert"]: rule["expr"] for rule in group["rules"]}


def test_every_reason_for_a_hold_has_exactly_one_alert():
    matchers = re.findall(r'nfd_master_marks_held\{reason(=|!~)"(.*?)"\}', " ".join(alerts().values()))
    reasons = (
        "feature_lost start broken_rule stale_view crd_deleted baseline_unknown budget conflict in_use max_tainted"
    )
    for reason in reasons.split():
        assert sum(bool(re.fullmatch(pattern, reason)) == (operator == "=") for operator, pattern in matchers) == 1


def test_a_release_without_a_master_does_not_miss_one():
    assert alerts().keys() - alerts(master={"enable": False}).keys() == {"NodeFeatureMasterDown"}
