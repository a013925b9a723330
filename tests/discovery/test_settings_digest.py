import re

import pytest

from nfd.daemon.config import read_layers
from nfd.discovery import settings_digest as module
from nfd.discovery.worker_config import load_config

RULE = "sources: {custom: [{name: r, labels: {a: %s}, matchFeatures: [{feature: cpu.cpuid, matchExpressions: %s}]}]}"


def digest(config=""):
    return module.settings_digest(load_config(read_layers("", config)))


def test_each_setting_that_decides_what_is_published_gives_another_digest():
    configs = [
        "",
        "core: {featureSources: [all, -usb]}",
        "core: {labelSources: [all, -usb]}",
        "core: {labelWhiteList: ^cpu}",
        "core: {noPublishFeatures: [kernel.config]}",
        "sources: {pci: {deviceClassWhitelist: [0200]}}",
        "sources: {kernel: {configOpts: [X86]}}",
        RULE % ("b", "[AVX]"),
        RULE % ("c", "[AVX]"),
        RULE % ("b", "[AVX2]"),
    ]
    digests = {digest(config) for config in configs}
    assert len(digests) == len(configs)
    assert all(re.fullmatch("[0-9a-f]{8}", found) for found in digests)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("", "core: {sleepInterval: 5s, shareFeatures: true, ownerRefs: [node], klog: {v: 3}}"),
        ("", "core: {labelWhiteList: '', featureSources: [cpu, all]}"),
        ("", "sources: {pci: {deviceClassWhitelist: ['03', 0b40, '12']}}"),
        (RULE % ("b", "[AVX]"), "\n\n" + RULE % ("b", "{AVX: {op: Exists}}")),
    ],
)
def test_other_settings_and_other_spellings_give_the_same(one, other):
    assert digest(one) == digest(other)


def test_another_version_gives_another_digest(monkeypatch):
    before = digest()
    monkeypatch.setattr(module, "VERSION", "v99")
    assert digest() != before
