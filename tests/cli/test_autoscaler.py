import json

import pytest
import yaml

from nfd.api.names import FEATURE_PREFIX as F
from tests.engine.builders import when
from tests.fleet.samples import GPU, node
from tests.hardware.samples import TAINT, baseline
from tests.hosts import SERVER, write_tree
from tests.preview.objects import HAS_GPU, config_map, features, master, pod, rule_object, template_of, worker

COUNT = "a.io/gpu_count"
TAINTS = [{"key": "a.io/gpu", "value": "yes", "effect": "NoSchedule"}]
RULE = {"labelsTemplate": COUNT + "={{ len .pci.device }}", "labels": {"unused": "1"}, "taints": TAINTS, **HAS_GPU}
RULES = rule_object(RULE | {"extendedResources": {"a.io/slots": "2", "a.io/spare": "1"}})
USER = template_of(
    "CronJob", {"nodeSelector": {COUNT: "8"}, "containers": [{"resources": {"limits": {"a.io/slots": 1}}}]}
)
MASTER = [
    master("-enable-taints", config_map={"name": "c"}),
    config_map("c", {"nfd-master.conf": "startupTaints: [a.io/new]"}),
]
LABELS = {"pool": "a", "karpenter.sh/nodepool": "gpus"}
POOL = [node("n1", LABELS), features("n1"), node("n2", LABELS), features("n2"), node("cpu", {"pool": "b"})]
CLUSTER = [*POOL, RULES, USER, pod("other", "n1"), *MASTER]


@pytest.fixture
def template(run, write):
    def template(*arguments, objects=()):
        return run("autoscaler", "template", *arguments, "--from", write("dump.yaml", *CLUSTER, *objects))

    return template


def test_it_has_the_used_keys_and_the_taints_of_rules_alone(template):
    unmet = baseline({"name": "e", "feature": "pci.device", "count": 1}, taint=TAINT, maxTainted="100%")
    status, out, _ = template("-l", "pool=a", "-ojson", objects=[unmet])
    found = json.loads(out)
    assert (status, found["labels"], found["extendedResources"]) == (0, {COUNT: "8"}, {"a.io/slots": "2"})
    assert (found["taints"], found["varying"]) == (TAINTS, [])
    found = json.loads(template("-l", "pool=a", "-ojson", "--all")[1])
    assert [*found["labels"], *found["extendedResources"]] == [COUNT, F + "unused", "a.io/slots", "a.io/spare"]


@pytest.mark.parametrize(("devices", "shown"), [([GPU] * 7, "7 on 1 node: odd"), ([], "missing on 1 node: odd")])
def test_a_key_that_varies_is_never_promised(template, devices, shown):
    odd = [node("odd", LABELS), features("odd", {"pci.device": devices})]
    status, out, err = template("-l", "pool=a", "--for=aws", objects=odd)
    assert status == 1 and COUNT not in out and shown in err


def test_a_varying_key_that_nothing_uses_is_no_finding(template):
    status, out, _ = template("-l", "pool=a", "--all", "-ojson", objects=[features("n2", labels={"own": "1"})])
    assert (status, json.loads(out)["varying"]) == (0, [F + "own"])


def test_tags(template):
    aws = "k8s.io/cluster-autoscaler/node-template/"
    assert template("-l", "pool=a", "--for=aws")[1].splitlines() == [
        aws + "label/a.io/gpu_count=8",
        aws + "taint/a.io/gpu=yes:NoSchedule",
        aws + "resources/a.io/slots=2",
    ]
    azure = "k8s.io_cluster-autoscaler_node-template_"
    assert template("-l", "pool=a", "--for=azure")[1].splitlines() == [
        azure + "label_a.io_gpu~2count=8",
        azure + "taint_a.io_gpu=yes:NoSchedule",
        azure + "resources_a.io_slots=2",
    ]


def test_cluster_api(template):
    _, out, err = template("-l", "pool=a", "--for=cluster-api", "--all")
    assert yaml.safe_load(out)["metadata"]["annotations"] == {
        "capacity.cluster-autoscaler.kubernetes.io/labels": f"{COUNT}=8,{F}unused=1",
        "capacity.cluster-autoscaler.kubernetes.io/taints": "a.io/gpu=yes:NoSchedule",
    }
    assert "extended resources; left out: a.io/slots" in err


def test_karpenter_waits_only_for_taints_that_go(template):
    _, out, err = template("-l", "pool=a", "--for=karpenter")
    patch, overlay = yaml.safe_load_all(out)
    assert patch["spec"]["template"] == {
        "metadata": {"labels": {COUNT: "8"}},
        "spec": {"startupTaints": [{"key": "a.io/new", "effect": "NoSchedule"}], "taints": TAINTS},
    }
    requirements = [{"key": key, "operator": "In", "values": [value]} for key, value in LABELS.items()]
    assert overlay["spec"] == {"requirements": requirements, "capacity": {"a.io/slots": "2"}}
    assert "replace the pool's nodes" in err


def test_karpenter_takes_a_hundred_labels(template):
    many = rule_object({"labels": {f"l{number}": "1" for number in range(99)}}, name="many")
    status, out, err = template("-l", "pool=a", "--for=karpenter", "--all", objects=[many])
    assert (status, out) == (2, "") and "these are 101" in err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [((), "name the pool"), (("-l", "pool=c"), "use --node FILE"), (("-l", "pool=b"), "no NodeFeature for cpu")],
)
def test_no_template_is_made_from_nothing(template, arguments, words):
    status, out, err = template(*arguments)
    assert (status, out) == (2, "") and words in err


def test_a_machine_in_a_file_gets_unapplied_rules_and_the_selectors_labels(template, write):
    machine = write("machine.yaml", features("n1", {"pci.device": [GPU]}, namespace="elsewhere"))
    rules = write("new.yaml", rule_object(RULE, {"labels": {"c": "1"}, **when("node.label", "pool", "In", "c")}))
    found = json.loads(template("--node", machine, "-f", rules, "-l", "pool=c", "--all", "-ojson")[1])
    assert (found["labels"], found["extendedResources"]) == ({COUNT: "1", F + "c": "1", F + "unused": "1"}, {})


def test_a_snapshot_is_examined_with_the_clusters_worker_config(template, run, tmp_path, monkeypatch):
    snapshot = tmp_path / "node.tar.gz"
    run("snapshot", snapshot, "--host-root", write_tree(tmp_path / "host", SERVER))
    objects = worker("core: {labelSources: [system]}")
    labels = json.loads(template("--node", snapshot, "--all", "-ojson", objects=objects)[1])["labels"]
    assert F + "system-os_release.ID" in labels and F + "kernel-version.major" not in labels

    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "none"))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    assert "no cluster is configured" in run("autoscaler", "template", "--node", snapshot)[2]
    assert F + "kernel-version.major" in run("autoscaler", "template", "--node", snapshot, "--all")[1]


def test_a_rule_with_a_typo_is_named(template):
    typo = rule_object({"labels": {"a": "1"}, **when("pci.devices", "vendor")}, name="typo")
    assert "of typo has an error" in template("-l", "pool=a", objects=[typo])[1]
