"""`nfd plan` on a pull request: a directory that is the whole truth, a chart's values, and workloads without pods."""

import json

import pytest

from nfd.api.names import FEATURE_PREFIX as F
from tests.fleet.samples import node
from tests.hardware.samples import baseline
from tests.preview.objects import HAS_GPU, features, master, pod, rule_object, template_of, worker

GPU_RULE = rule_object({"labels": {"gpu": "true"}, "extendedResources": {"a.io/ids": "4"}, **HAS_GPU})
NODE = node("n1", {"pool": "a"}, {"gpu": "true"}) | {"status": {"capacity": {"a.io/ids": "4"}}}
NODE["metadata"]["annotations"]["nfd.node.kubernetes.io/extended-resources"] = "a.io/ids"
FLEET = [NODE, features("n1"), GPU_RULE, pod("idle", "n1")]
ON_GPU = {"nodeSelector": {F + "gpu": "true"}}
ONE_ID = [{"resources": {"limits": {"a.io/ids": 1}}}]


@pytest.fixture
def plan(run, write):
    def plan(*arguments, objects=()):
        status, out, err = run("plan", *arguments, "-ojson", "--from", write("dump.yaml", *FLEET, *objects))
        return json.loads(out) if status < 2 else err

    return plan


def removed(answer):
    return {change["key"] for change in answer["changes"] if change["to"] is None}


@pytest.mark.parametrize("left", [{}, {"README.md": "x"}, {"kustomization.yaml": "resources: []"}])
def test_sync_deletes_what_a_directory_lacks_even_its_last_rule(plan, tmp_path, left):
    (rules := tmp_path / "rules").mkdir()
    for name, content in left.items():
        (rules / name).write_text(content)
    answer = plan("-f", rules, "--sync", objects=[baseline()])
    assert removed(answer) == {F + "gpu", "a.io/ids"}
    assert answer["pruned"] == [{"kind": "NodeFeatureRule", "name": "r"}, {"kind": "NodeBaseline", "name": "rockets"}]
    assert not any("dueAnyway" in change for change in answer["changes"])

    (rules / "gpu.json").write_text(json.dumps(GPU_RULE))
    answer = plan("-f", rules, "--sync")
    assert (answer["changes"], answer["pruned"]) == ([], [])


def test_sync_takes_no_failed_build_or_wrong_path_for_the_truth(plan, write, tmp_path):
    assert "it is empty" in plan("-f", write("built.yaml", ""), "--sync")
    assert "No such file" in plan("-f", tmp_path / "typo", "--sync")
    assert "--sync needs -f" in plan("--sync")


@pytest.mark.parametrize(
    ("workload", "key"),
    [
        (template_of("CronJob", ON_GPU), F + "gpu"),
        (template_of("Deployment", ON_GPU, replicas=0), F + "gpu"),
        (template_of("StatefulSet", {"initContainers": ONE_ID}, replicas=0), "a.io/ids"),
        (template_of("Job", ON_GPU, suspend=True), F + "gpu"),
        (template_of("CronJob", {"runtimeClassName": "overhead"}), "a.io/ids"),
        (template_of("CronJob", {"runtimeClassName": "placed"}), F + "gpu"),
        (template_of("Deployment", ON_GPU), None),
        (template_of("CronJob", {"nodeSelector": {"pool": "b"}, "containers": ONE_ID}), None),
        (template_of("CronJob", {"nodeSelector": {"pool": "a"}}), None),
    ],
)
def test_workloads_without_pods_are_named_and_hold_nothing(plan, workload, key):
    head = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass"}
    classes = [
        head | {"metadata": {"name": "overhead"}, "overhead": {"podFixed": {"a.io/ids": "1"}}},
        head | {"metadata": {"name": "placed"}, "scheduling": ON_GPU},
    ]
    answer = plan("--delete=r", objects=[workload, *classes])
    expected = [{"kind": workload["kind"], "namespace": "default", "name": "w", "key": key}] if key else []
    assert (answer["workloads"], answer["holds"]) == (expected, [])


@pytest.mark.parametrize("spec", [{"overhead": {"a.io/ids": "1"}}, {"initContainers": ONE_ID}, {"containers": ONE_ID}])
def test_every_way_to_request_a_resource_counts(plan, spec):
    answer = plan("--delete=r", objects=[pod("user", "n1", **spec)])
    assert [affected["name"] for affected in answer["pods"]] == ["user"]
    assert [(held["key"], held["reason"]) for held in answer["holds"]] == [("a.io/ids", "in_use")]


@pytest.mark.parametrize(
    "values",
    [
        {"master": {"config": {"labelWhiteList": "^x"}}},
        {"master": {"extraArgs": ["-label-whitelist", "^x"]}},
        {"featureGates": {"DisableAutoPrefix": True}},
        {"kind": "HelmRelease", "spec": {"values": {"master": {"extraArgs": ["--label-whitelist=^x"]}}}},
        {"node-feature-discovery": {"featureGates": {"DisableAutoPrefix": True}}},
        {"labelWhiteList": "^x"},
    ],
)
def test_the_masters_settings_count_in_every_form(plan, write, values):
    assert removed(plan("-f", write("values.yaml", values), objects=[master()])) == {F + "gpu"}


def test_values_replace_the_flags_and_a_config_keeps_them(plan, write):
    objects = [master("-enable-taints"), rule_object({"taints": [{"key": "a.io/t", "effect": "NoSchedule"}]}, name="t")]
    assert plan("-f", write("values.yaml", {"master": {"enableTaints": False}}), objects=objects)["changes"] == []
    assert len(plan("-f", write("nfd-master.conf", "resyncPeriod: 2h"), objects=objects)["changes"]) == 1


@pytest.mark.parametrize(
    "section",
    [{"config": {"core": {"labelSources": ["usb"]}}}, {"extraArgs": ["-label-sources=usb"]}],
)
@pytest.mark.parametrize("option", ["-f", "--worker-config"])
def test_the_workers_values_count(plan, write, section, option):
    label = {"pci-0302_10de.present": "true"}
    objects = [node("n2", owned=label), features("n2", labels=label), *worker("")]
    answer = plan(option, write("values.yaml", {"worker": section}), objects=objects)
    assert removed(answer) == {F + "pci-0302_10de.present"}


def test_another_charts_values_are_not_taken_for_ours(plan, write):
    values = {"master": {"extraArgs": ["--maxmemory=1g"]}, "featureGates": {"Other": True}}
    assert "there is no NodeFeatureRule or setting" in plan("-f", write("values.yaml", values))
