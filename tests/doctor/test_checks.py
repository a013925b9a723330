"""The cases of the checks that a dump can show. tests/e2e/test_doctor.py trips each check on a cluster."""

import json

import pytest
import yaml

from nfd.api.names import FEATURE_PREFIX as F
from nfd.api.shared import REFERENCES_ANNOTATION
from nfd.cli.options import open_cluster
from nfd.doctor import workers
from nfd.doctor.access import purposes
from nfd.doctor.facts import Facts
from nfd.reader.master_inputs import MasterOptions
from tests.fleet.samples import node, save
from tests.hardware.samples import baseline
from tests.manifests import CHART, rights
from tests.preview.objects import HAS_GPU, config_map, features, master, rule_object, worker

RULE = rule_object({"labels": {"gpu": "true"}, **HAS_GPU})
GPU_NODE = [node("gpu-1", {"pool": "a"}, owned={"gpu": "true"}), features("gpu-1"), RULE]
TAINT = {"key": "a.io/faulty", "effect": "NoSchedule"}


def ready_master(*arguments, config="", **more):
    deployment = master(*arguments, config_map={"name": "c"}, **more) | {"status": {"readyReplicas": 1}}
    return [deployment, config_map("c", {"nfd-master.conf": config})]


@pytest.fixture
def doctor(run, tmp_path):
    def findings(check, *objects):
        answer = json.loads(run("doctor", "--from", save(tmp_path / "dump.json", objects), "-ojson")[1])
        return [(finding["message"], finding["nodes"]) for finding in answer["findings"] if finding["check"] == check]

    return findings


def test_a_label_is_false_only_where_the_features_are_known(doctor):
    unknown = node("new", {F + "gpu": "true"})
    typed = [node("cpu-1", {F + "gpu": "true"}), features("cpu-1", {"pci.device": []})]
    assert [nodes for _, nodes in doctor("false-label", *GPU_NODE, unknown, *typed)] == [["cpu-1"]]


def test_a_label_that_the_master_has_yet_to_remove_or_take_over_is_not_false(doctor):
    stale = [node("cpu-1", owned={"gpu": "true"}), features("cpu-1", {"pci.device": []})]
    typed = [node("gpu-2", {F + "gpu": "yes"}), features("gpu-2")]
    assert doctor("false-label", *GPU_NODE, *stale, *typed) == []
    assert doctor("master", *GPU_NODE, *stale, *typed)[0][1] == ["cpu-1", "gpu-2"]


def test_another_writers_value_is_false_if_the_master_may_not_overwrite_it(doctor):
    typed = [
        node("gpu-2", {F + "gpu": "yes"}),
        features("gpu-2"),
        node("gpu-3", {F + "gpu": "true"}),
        features("gpu-3"),
    ]
    settings = ready_master(config="restrictions: {allowOverwrite: false}")
    assert [nodes for _, nodes in doctor("false-label", *GPU_NODE, *typed, *settings)] == [["gpu-2"]]


def test_invalid_settings_are_a_finding_and_the_defaults_do_not_replace_them(doctor):
    [(message, _)] = doctor(
        "master", *GPU_NODE, node("gpu-2"), features("gpu-2"), *ready_master(config="enableTaints: [")
    )
    assert "are invalid, so its next pod will not start" in message


@pytest.mark.parametrize(("arguments", "findings"), [((), 1), (("-instance=blue",), 0)])
def test_two_masters_need_two_instances(doctor, arguments, findings):
    other = master(*arguments, namespace="other") | {"status": {"readyReplicas": 1}}
    assert len(doctor("master", *GPU_NODE, *ready_master(), other)) == findings


def test_a_named_instances_rules_are_judged_without_a_status(doctor):
    failing = rule_object({"labelsTemplate": '{{ fail "no" }}', **HAS_GPU}, name="fails")
    [(message, nodes)] = doctor("rules", *GPU_NODE, failing, *ready_master("-instance=blue"))
    assert ("of the NodeFeatureRule fails fails" in message, nodes) == (True, ["gpu-1"])


@pytest.mark.parametrize(
    ("arguments", "effect", "findings"),
    [(["-enable-taints"], "NoSchedule", 2), ([], "NoSchedule", 0), (["-enable-taints"], "PreferNoSchedule", 0)],
)
def test_only_a_taint_that_can_be_set_and_repels_blocks_a_repair(doctor, arguments, effect, findings):
    """The pool is empty, and the driver selects a label that gpu-operator derives."""
    driver = master(name="driver", command=["driver"]) | {"kind": "DaemonSet"}
    driver["spec"]["template"]["spec"]["nodeSelector"] = {"nvidia.com/gpu.deploy.driver": "true"}
    objects = [node("n1"), features("n1"), *ready_master(*arguments), *worker(""), driver]
    assert len(doctor("taint-blocks-repair", *objects, baseline(taint=TAINT | {"effect": effect}))) == findings


def test_objects_that_share_their_features_are_no_finding(doctor, monkeypatch):
    monkeypatch.setattr(workers, "STORAGE_LIMIT", 100)
    sharing = features("n1")
    assert len(doctor("storage", node("n1"), sharing)) == 1
    sharing["metadata"]["annotations"] = {REFERENCES_ANNOTATION: "{}"}
    assert doctor("storage", node("n1"), sharing) == []


def test_the_rights_that_it_asks_about_are_those_of_the_chart(tmp_path):
    with open_cluster(None, dumps=[save(tmp_path / "dump.json", [*GPU_NODE, *ready_master()])]) as cluster:
        facts = Facts(cluster, MasterOptions())
        listed = [right for purpose in purposes(facts, facts.masters[0]) for right in purpose.rights]
    asked = {
        (right.group, f"{right.resource}/{right.subresource}".rstrip("/"), right.verb, right.name or None)
        for right in listed
    }
    roles = yaml.safe_load((CHART / "files/roles.yaml").read_text())
    granted = rights({"rules": roles["master"] + roles["master-additions"]})
    assert asked <= granted
    assert {verb for _, _, verb, _ in granted - asked} == {"get", "list", "update"}
    assert {right for right in rights({"rules": roles["master-additions"]}) if right[2] != "get"} <= asked
