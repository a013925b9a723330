"""explain follows the chain to a cause that the user can act on."""

import json

import pytest

from nfd.api.names import FEATURE_PREFIX as F
from tests.engine.builders import when
from tests.fleet.samples import GPU, link, node
from tests.preview.objects import config_map, features, master, rule_object, worker


@pytest.fixture
def explain(run, write):
    def explain(key, *objects, config=None, changes=None, labels=None):
        objects = [node("n1"), features("n1", changes, labels), *objects]
        if config is not None:
            objects += worker(config)
        status, out, _ = run("explain", "n1", key, "--from", write("dump.yaml", *objects))
        assert status == 0
        return " ".join(out.split())

    return explain


def gives_a(conditions):
    return rule_object({"labels": {"a": "1"}, **conditions})


def other(changes, **more):
    return features("n1", changes, base=lambda _: {}, **more)


@pytest.mark.parametrize(
    ("key", "changes", "config", "cause"),
    [
        ("a.io/b", {"local.label": {"a.io/b": "A-(B)"}}, None, 'its value "A-(B)"'),
        ("b", {"local.feature": {"b": "1"}}, None, '"# +no-label"'),
        (
            "b",
            {"local.label": {"b": "1"}},
            "core: {labelWhiteList: ^cpu}",
            "core.labelWhiteList (ConfigMap worker-conf)",
        ),
        (
            "pci-0200_15b3.present",
            {},
            None,
            "class 0200, but the worker's sources.pci.deviceClassWhitelist (by default",
        ),
        ("pci-15b3.present", {}, "", "deviceClassWhitelist (ConfigMap worker-conf) is [03, 0b40, 12]"),
        ("pci-10de.present", {}, "", "names its label pci-0302_10de.present"),
        ("pci-0302_1002.present", {}, "", "no device in pci.device has the ids 0302 and 1002"),
        (
            "pci-0302_10de.present",
            {},
            "core: {labelSources: [all, -pci]}",
            "pci is off in the worker's core.labelSources",
        ),
        ("usb-09_0403_6001.present", {"usb.device": None}, "core: {featureSources: [cpu]}", "core.featureSources"),
        ("kernel-config.KVM", {}, "", "the kernel has KVM, but the worker's sources.kernel.configOpts"),
        ("kernel-config.PREEMPT", {}, "", "built without PREEMPT"),
        ("kernel-config.PREEMPT", {"kernel.config": None}, "", "found no kernel config"),
        ("cpu-cpuid.SSE4", {"cpu.cpuid": {"SSE4"}}, "", "attributeBlacklist"),
        ("cpu-cpuid.SHA", {}, "", "the CPU lacks the flag SHA"),
        ("cpu-cpuid.avx_vnni", {"cpu.cpuid": {"AVXVNNI"}}, "", "has it, but spells it AVXVNNI"),
        ("cpu-cpuid.sse4_1", {"cpu.cpuid": {"SSE4"}}, "", "has it, but spells it SSE4"),
        ("cpu-cpuid.aes", {"cpu.cpuid": {"AESNI"}}, "", "has it, but spells it AESNI"),
        ("cpu-cpuid.sha_ni", {}, "", 'no element "sha_ni"; write "SHA"'),
        ("kernel-config.CONFIG_NO_HZ", {}, "", "has it, but spells it NO_HZ"),
        ("kernel-config.CONFIG_PREEMPT", {}, "", 'write "PREEMPT"'),
        ("pci-0302_10DE.present", {}, "", "as in pci-0302_10de.present"),
        (
            "b",
            {},
            "sources: {custom: [{name: c, labels: {b: '1'}, "
            "matchFeatures: [{feature: cpu.cpuid, matchExpressions: [SHA]}]}]}",
            "does not match: cpu.cpuid SHA: expected present, found nothing",
        ),
    ],
)
def test_why_the_worker_does_not_ask_for_a_label(key, changes, config, cause, explain):
    assert cause in explain(key, changes=changes, config=config)


@pytest.mark.parametrize(
    ("conditions", "changes", "cause"),
    [
        (when("network.device", "name", "In", "ens1.20"), {"network.virtual": [link("ens1.20")]}, "in network.virtual"),
        (when("kernel.loadedmodule", "kvm"), {"kernel.enabledmodule": {"kvm"}}, "in kernel.enabledmodule"),
        (when("gpu.card", "vendor", "In", "10de"), {}, "would match in pci.device"),
        (when("gpu.card", "maker", "In", "10de"), {}, 'pci.device has "10de" in vendor'),
        (when("pci.device", "class", "In", "2330"), {}, 'pci.device has "2330" in device'),
        (when("acme.gadgets", "a"), {"acme.gadget": {"b"}}, "the node has acme.gadget"),
        (when("pci.device", "vendor", "In", "10DE"), {}, 'write "10de"'),
    ],
)
def test_where_the_sought_fact_is(conditions, changes, cause, explain):
    assert cause in explain("a", gives_a(conditions), changes=changes)


def test_a_feature_that_the_worker_does_not_publish(explain):
    rule, config = gives_a(when("kernel.config", "KVM")), "core: {noPublishFeatures: ['kernel.c*']}"
    assert "leaves kernel.config out" in explain("a", rule, changes={"kernel.config": None}, config=config)


def test_objects_that_override_or_double_a_fact_are_named(explain):
    stale = other({"kernel.version": {"major": "4"}, "pci.device": [GPU]}, namespace="former")
    out = explain("a", gives_a(when("kernel.version", "major", "Ge", "5")), stale)
    assert (
        'found 4 └── from NodeFeature former/n1, which overrides "6" from NodeFeature node-feature-discovery/n1' in out
    )
    out = explain("a", gives_a(when("pci.device", "vendor", "In", "10de")), stale)
    assert "add up: 10 from NodeFeature node-feature-discovery/n1, 1 from NodeFeature former/n1" in out


def test_objects_that_the_master_ignores_are_named(explain):
    selector = "restrictions: {nodeFeatureNamespaceSelector: {matchLabels: {nfd: 'yes'}}}"
    space = {
        "apiVersion": "v1",
        "kind": "Namespace",
        "metadata": {"name": "node-feature-discovery", "labels": {"nfd": "yes"}},
    }
    objects = [space, master(config_map={"name": "conf"}), config_map("conf", {"nfd-master.conf": selector})]
    objects += [other({"acme.x": {"a"}}, labels={"b": "1"}, namespace="vendor"), gives_a(when("acme.x", "a"))]
    unlabelled = other({}, name="n1-extra")
    unlabelled["metadata"]["labels"] = {}
    assert "vendor/n1 has acme.x, but the master does not serve its namespace" in explain("a", *objects)
    out = explain("b", *objects, unlabelled)
    assert "vendor/n1 asks for it" in out and "node-name is missing: node-feature-discovery/n1-extra" in out


def amd(device):
    expressions = {"device": {"op": "In", "value": [device]}, "vendor": {"op": "In", "value": ["1002"]}}
    return {"matchFeatures": [{"feature": "pci.device", "matchExpressions": expressions}]}


@pytest.mark.parametrize("as_rules", [False, True])
def test_thirty_alternatives_that_fail_alike_are_one_line(as_rules, run, write):
    branches = [amd(f"74{number:02}") for number in range(30)]
    rules = [{"labels": {"a": "1"}, **each} for each in (branches if as_rules else [{"matchAny": branches}])]
    dump = write("dump.yaml", node("n1"), features("n1"), rule_object(*rules))
    lines = run("explain", "n1", "a", "--from", dump)[1].splitlines()
    assert len(lines) <= 5 and lines[-2].endswith("✗ pci.device vendor: expected 1002, found 1a03, 15b3, 10de")


def test_causes_are_in_the_json(run, write):
    dump = write("dump.yaml", node("n1"), features("n1"))
    (missing,) = json.loads(run("explain", "n1", "cpu-cpuid.SHA", "--from", dump, "-ojson")[1])["missing"]
    assert missing == {
        "kind": "label",
        "key": F + "cpu-cpuid.SHA",
        "rules": [],
        "causes": ["the CPU lacks the flag SHA"],
    }


@pytest.mark.parametrize(
    ("conditions", "cause"),
    [
        (when("kernel.enabledmodule", "vfio_pci"), "kernel.enabledmodule has it, but spells it vfio-pci"),
        (when("kernel.loadedmodule", "vfio_pci"), "kernel.enabledmodule has it, but spells it vfio-pci"),
        (when("cluster.member", "id", "In", "n1"), "nodename of system.name"),
    ],
)
def test_what_a_rule_seeks_under_another_name(conditions, cause, explain):
    assert cause in explain("a", gives_a(conditions), changes={"kernel.enabledmodule": {"vfio-pci"}})


def test_the_taint_that_keeps_the_worker_off_is_named(run, write):
    tainted = node("n2") | {"spec": {"taints": [{"key": "a.io/gpu", "effect": "NoSchedule"}]}}
    _, out, _ = run("explain", "n2", "--from", write("dump.yaml", tainted, features("n1"), *worker("")))
    assert "does not tolerate the taint a.io/gpu:NoSchedule" in out
