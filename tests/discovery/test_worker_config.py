import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from lab.kubelet import certificate, configz
from nfd.daemon.config import read_layers
from nfd.discovery.worker_config import WorkerConfig, load_config
from tests.hosts import SERVER, write_tree


@pytest.fixture
def load(tmp_path):
    def run(file, options="", **flags):
        (path := tmp_path / "worker.conf").write_text(file)
        return load_config(read_layers(str(path)), read_layers("", options), **flags)

    return run


@pytest.mark.parametrize("text", ["", "# all comments", "core:\nsources:\n  pci:\n", "core: {ownerRefs: }"])
def test_empty_sections_change_nothing(load, text):
    assert load(text) == WorkerConfig()


def test_flags_beat_options_which_beat_the_file(load):
    file = "core: {labelSources: [cpu], featureSources: [cpu], noPublish: yes, klog: {v: 1}}"
    core = load(
        file, '{"CORE": {"featuresources": ["pci"], "klog": {"vmodule": ""}}}', no_publish=False, owner_refs=None
    ).core
    assert (core.label_sources, core.feature_sources, core.no_publish) == (["cpu"], ["pci"], False)
    assert (core.klog.keys(), core.owners) == ({"v", "vmodule"}, ("pod", "ds"))


@pytest.mark.parametrize(("text", "seconds"), [("1m30s", 90), ("500ms", 1), ("60", 1), ("0", None), ("-5s", None)])
def test_interval(load, text, seconds):
    assert load(f"core: {{sleepInterval: {text}}}").core.interval == seconds


def test_the_old_name_of_label_sources_counts_only_in_the_file(load):
    assert load("core: {sources: [cpu], labelSources: [pci]}").core.label_sources == ["cpu"]
    assert load("core: {sources: [cpu]}", "core: {labelSources: [usb]}").core.label_sources == ["usb"]
    assert load("", "core: {sources: [cpu]}").core.label_sources == ["all"]


def test_a_null_list_is_empty_and_source_names_keep_their_case(load):
    sources = load("sources:\n  usb: {deviceClassWhitelist: }\n  PCI: {deviceClassWhitelist: }").sources
    assert (sources.usb.device_class_whitelist, sources.pci) == ([], WorkerConfig().sources.pci)


def test_unquoted_classes_stay_as_written(load):
    assert load("sources: {pci: {deviceClassWhitelist: [03, 0200]}}").sources.pci.device_class_whitelist == [
        "03",
        "0200",
    ]


def test_rules_of_a_later_layer_inherit_nothing(load):
    (rule,) = load("sources: {custom: [{name: a, labels: {a: b}}]}", "sources: {custom: [{name: b}]}").sources.custom
    assert [key.text for key, _ in rule.pairs] == ["name"]


def worker(*arguments, **env):
    command = [Path(sys.executable).with_name("nfd-worker"), "-config=", *arguments]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert "Traceback" not in done.stderr
    return done.returncode, done.stderr


@pytest.mark.parametrize(
    ("argument", "status", "message"),
    [
        ("-owner-refs=pod,job", 2, '-owner-refs: "job" is none of node, pod, ds'),
        ("-options=core: {ownerRefs: [ds, ds]}", 1, "-options:1:19: core.ownerRefs: ds is listed twice"),
        ("-options=core: {labelWhiteList: (}", 1, "-options:1:24: core.labelWhiteList: invalid regular expression"),
        ("-options=sources: {custom: [3]}", 1, "-options:1:20: expected a map"),
        ("-oneshot", 1, "no -kubeconfig is given"),
    ],
)
def test_mistakes_are_told_with_their_place(argument, status, message):
    found, log = worker(argument)
    assert found == status and message in log


def test_no_publish_needs_no_cluster(tmp_path):
    status, log = worker("-oneshot", "-no-publish", "-v=4", f"-host-root={write_tree(tmp_path, SERVER)}", POD_NAME="p")
    assert status == 0 and '"feature.node.kubernetes.io/pci-0302_10de.present":"true"' in log


@pytest.mark.parametrize(("owners", "message"), [("node", "is not an object"), ("", "is not a NodeFeature")])
def test_a_kubeconfig_that_leads_to_some_other_server(tmp_path, owners, message):
    with configz(certificate(tmp_path / "server"), {"secret": b"<html>Sign in</html>"}) as uri:
        cluster = {"server": uri.removesuffix("/configz"), "insecure-skip-tls-verify": True}
        kubeconfig = {
            "current-context": "it",
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            "clusters": [{"name": "it", "cluster": cluster}],
            "users": [{"name": "it", "user": {"token": "secret"}}],
        }
        (path := tmp_path / "kubeconfig").write_text(json.dumps(kubeconfig))
        flags = "-oneshot", "-feature-sources=", f"-kubeconfig={path}", f"-owner-refs={owners}"
        status, log = worker(*flags, NODE_NAME="n", KUBERNETES_NAMESPACE="ns")
    assert status == 1 and message in log and "Traceback" not in log


def test_a_port_that_is_taken_ends_the_worker():
    with socket.create_server(("", 0)) as taken:
        status, log = worker("-no-publish", f"-port={taken.getsockname()[1]}")
    assert status == 1 and "cannot listen on port" in log
