import json
import textwrap

import pytest


@pytest.fixture
def lint(run, write):
    def lint(text, name="some.yaml"):
        status, out, err = run("lint", write(name, text), "-o", "json")
        findings = json.loads(out)["findings"]
        assert (status, err) == (1 if findings else 0, "")
        return findings

    return lint


def custom(rule):
    return f"sources: {{custom: [{{name: r, labels: {{a: true}}, {rule}}}]}}"


@pytest.mark.parametrize(
    ("config", "message", "advice"),
    [
        ("core: {sleepIntervall: 1m}", "unknown key", "write sleepInterval"),
        ("core: {sleepInterval: 60}", "nanoseconds", 'write "60s"'),
        ("core: {sleepInterval: soon}", "core.sleepInterval", None),
        ("core: {labelBlackList: a}", "unknown key", "there is no blacklist"),
        ("core: {deviceClassWhitelist: []}", "unknown key", "under sources.pci or under sources.usb"),
        ("core: {labelSources: [all, -pic]}", "unknown source", 'write "-pci"'),
        ("core: {labelSources: [-usb]}", "every source off", 'put "all" first'),
        ("core: {noPublishFeatures: [pci.devices]}", "matches no feature", 'write "pci.device"'),
        ("core: {sources: [cpu]}", "deprecated", "labelSources"),
        ("sources: {local: {hooksEnabled: true}}", "unknown key", "removed hooks"),
        ("sources: {PCI: {}}", "is ignored", 'write "pci"'),
        ("sources: {pci: {deviceClassBlacklist: []}}", "unknown key", "there is no blacklist"),
        ("sources: {pci: {deviceClassWhitelist: ['03', '0x02']}}", "hex digits", 'write "02"'),
        ("sources: {pci: {deviceClassWhitelist: [3]}}", "no PCI base class", 'write "03"'),
        ("sources: {pci: {deviceLabelFields: [vendors]}}", "unknown field", 'write "vendor"'),
        ("sources: {kernel: {configOpts: [CONFIG_KVM]}}", "never spells", 'write "KVM"'),
        ("sources: {cpu: {cpuid: {attributeWhitelist: [avx2]}}}", "no element", 'write "AVX2"'),
        (custom("matchOn: []"), "unknown field", "old format"),
        (custom("taints: []"), "only in a NodeFeatureRule", None),
        (custom("matchFeatures: [{feature: pci.device, matchExpressions: {vendor: 10DE}}]"), "never", 'write "10de"'),
        ("{enableTaints: true, disableTaints: true}", "unknown key", None),
        ("resourceLabels: [a]", "unknown key", "extendedResources"),
        ("{noPublish: false, allowLabelNs: [a.io]}", "unknown key", "write extraLabelNs"),
        ("denyLabelNs: ['a.io,b.io']", "matches no namespace", "one namespace in each item"),
        ("labelWhiteList: '('", "regular expression", None),
        ("worker: {config: {core: {sleep: 1m}}}", "unknown key", None),
        ("[{name: r, matchOn: []}]", "unknown field", "old format"),
    ],
)
def test_one_error_gives_one_finding(config, message, advice, lint):
    (finding,) = lint(config)
    assert message in finding["message"]
    assert advice in finding["suggestion"] if advice else finding["suggestion"] is None


@pytest.mark.parametrize(
    "config",
    [
        "core: {labelSources: [all, -usb], sleepInterval: 0, noPublishFeatures: ['kernel.*']}",
        "sources: {pci: {deviceClassWhitelist: [0200, '0B40', '12']}, usb: {deviceClassWhitelist: [ff]}}",
        custom("matchFeatures: [{feature: kernel.loadedmodule, matchExpressions: [kvm]}]"),
        "{denyLabelNs: ['*.a.io'], resyncPeriod: 1h}",
    ],
)
def test_valid_configs_give_none(config, lint):
    assert lint(config) == []


def test_a_finding_in_a_config_map_has_the_files_line(lint):
    config = textwrap.indent("core:\n  noPublish: true\n  labelSource: [cpu]\n", "    ")
    (finding,) = lint(f"kind: ConfigMap\ndata:\n  nfd-worker.conf: |\n{config}")
    assert (finding["line"], finding["suggestion"]) == (6, "write labelSources")


def test_the_files_name_tells_whose_config_it_is(lint):
    assert "under core" in lint("noPublish: true", "nfd-worker.conf")[0]["suggestion"]
