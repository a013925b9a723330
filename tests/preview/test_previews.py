"""plan for what is not a rule: the daemons' settings, a rendered chart and an uninstall."""

import json

import pytest

from nfd.api.names import FEATURE_PREFIX as F
from tests.fleet.samples import node
from tests.preview.objects import HAS_GPU, config_map, features, master, pod, rule_object, worker

LABELS = {"pci-0302_10de.present": "true", "kernel-config.NO_HZ": "true", "cpu-cpu_atom": "true", "mine": "1"}
ONLY = "featureSources: [pci, kernel, cpu], labelWhiteList: '10de|config|atom|mine'"
FLEET = [
    node("n1", owned=LABELS | {"gpu": "true"}),
    features("n1", labels={F + key if key != "mine" else key: value for key, value in LABELS.items()}),
    rule_object({"labels": {"gpu": "true"}, **HAS_GPU}),
    pod("driver", "n1", nodeSelector={F + "pci-0302_10de.present": "true"}),
]


@pytest.fixture
def plan(run, write):
    def plan(*arguments, objects=FLEET):
        status, out, err = run("plan", *arguments, "-ojson", "--from", write("dump.yaml", *objects))
        assert status != 2, err
        answer = json.loads(out)
        answer["to"] = {each["key"].removeprefix(F): each["to"] for each in answer["changes"]}
        assert status == bool(answer["changes"])
        return answer

    return plan


@pytest.mark.parametrize(
    ("config", "changes"),
    [
        (f"core: {{{ONLY}}}", {}),
        (
            f"{{core: {{{ONLY}}}, sources: {{pci: {{deviceClassWhitelist: ['0302'], deviceLabelFields: [vendor]}}}}}}",
            {"pci-0302_10de.present": None, "pci-10de.present": "true"},
        ),
        (f"core: {{{ONLY}, noPublishFeatures: [pci.device]}}", {"gpu": None}),
        (f"core: {{{ONLY}, labelSources: [pci, cpu]}}", {"kernel-config.NO_HZ": None, "mine": None}),
    ],
)
def test_a_workers_config(config, changes, plan, write):
    assert plan("--worker-config", write("worker.conf", config))["to"] == changes


def test_it_says_what_it_cannot_know_of_a_workers_config(plan, write):
    objects = [
        *FLEET,
        features("n1", {"usb.device": None, "pci.device": None}, {F + "pci-0302_10de.present": "true", "mine": "1"}),
    ]
    answer = plan("--worker-config", write("worker.conf", ""), objects=objects)
    notes = "\n".join(answer["notes"])
    assert "usb (1 node)" in notes and "not known: pci.device" in notes and "may set them: mine" in notes
    assert answer["pods"] == []


def test_a_custom_rule_that_leaves_the_config_takes_its_label(plan, write):
    today = worker("sources: {custom: [{name: a, labels: {mine: '1'}}]}")
    assert plan("--worker-config", write("worker.conf", ""), objects=[*FLEET, *today])["to"]["mine"] is None


def test_the_workers_flags_still_override_its_config(plan, write):
    objects = [*FLEET, *worker("", "-label-sources", "cpu")]
    assert (
        plan("--worker-config", write("worker.conf", "core: {labelSources: [all]}"), objects=objects)["pods"][0]["name"]
        == "driver"
    )


def test_a_rendered_chart(plan, write):
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "other"}}
    chart = write("chart.yaml", service, *worker("core: {featureSources: [all, -pci]}"))
    answer = plan("-f", chart)
    assert (answer["to"]["gpu"], [each["name"] for each in answer["pods"]]) == (None, ["driver"])
    everything = dict.fromkeys([*LABELS, "gpu"])
    assert plan("-f", write("chart.yaml", master("-label-whitelist=^none$")))["to"] == everything
    conf = config_map("conf", {"nfd-master.conf": "restrictions: {disableLabels: true}"})
    answer = plan("-f", write("chart.yaml", conf), objects=[*FLEET, master()])
    assert answer["to"] == everything and "dueAnyway" not in answer["changes"][0]
    assert answer["settings"] == "Deployment node-feature-discovery/nfd-master and ConfigMap conf"


def test_it_lints_what_it_is_given(plan, write):
    rule = rule_object({"labels": {"a": "1"}, "matchFeatures": [{"feature": "pci.devices"}]}, name="new")
    assert [each["suggestion"] for each in plan("-f", write("new.yaml", rule))["findings"]] == ['write "pci.device"']


def test_it_never_says_no_changes_of_a_file_that_it_did_not_use(run, write):
    dump, values = write("dump.yaml", *FLEET), write("values.yaml", "master: {replicaCount: 2}")
    for files in (["-f", values], ["-f", values, "-f", write("same.yaml", FLEET[2])]):
        status, out, err = run("plan", "--from", dump, *files)
        assert (status, out) == (2, "") and "values.yaml: there is no NodeFeatureRule or setting" in err


def test_prune_needs_no_node_features(plan):
    answer = plan("--prune", objects=[FLEET[0], FLEET[3], node("n2", {"unmanaged": "1"})])
    assert (answer["to"], [each["name"] for each in answer["pods"]]) == (dict.fromkeys([*LABELS, "gpu"]), ["driver"])


def test_the_output_of_discover_replaces_the_workers_object(plan):
    assert plan(objects=[*FLEET, features("n1", {"pci.device": []}, namespace="")])["to"] == dict.fromkeys(
        [*LABELS, "gpu"]
    )


def test_a_no_schedule_taint_names_the_daemon_sets_that_it_keeps_off(plan, write):
    def of_daemon_set(name, **spec):
        made = pod(f"{name}-x", "n1", **spec)
        made["metadata"]["ownerReferences"] = [{"kind": "DaemonSet", "name": name}]
        return made

    objects = [
        *FLEET,
        master("-enable-taints"),
        of_daemon_set("logs"),
        of_daemon_set("cni", tolerations=[{"operator": "Exists"}]),
    ]
    rule = rule_object({"taints": [{"key": "a.io/t", "effect": "NoSchedule"}]}, name="new")
    (affected,) = plan("-f", write("new.yaml", rule), objects=objects)["pods"]
    assert affected["effect"] == "it runs on, but the next pod of the DaemonSet logs is kept off"


def test_a_pod_that_requests_a_lost_resource_is_named(plan):
    with_resource = node("n2") | {"status": {"capacity": {F + "x": "1"}}}
    with_resource["metadata"]["annotations"] = {"nfd.node.kubernetes.io/extended-resources": "x"}
    user = pod("user", "n2", containers=[{"resources": {"limits": {F + "x": 1}}}])
    assert [each["name"] for each in plan("--prune", objects=[with_resource, user, pod("other", "n2")])["pods"]] == [
        "user"
    ]


def test_a_config_map_without_its_kind_is_not_taken_for_an_empty_rule(run, write):
    chart = write("chart.yaml", config_map("conf", {"nfd-master.conf": "noPublish: true"}) | {"kind": None})
    assert run("plan", "--from", write("dump.yaml", *FLEET), "-f", chart)[:2] == (2, "")
