"""Every command finds a daemon's config in the same places."""

import json

import pytest

from nfd.formats import yaml
from nfd.formats.errors import InputError
from nfd.reader.configs import daemon_from_file
from nfd.reader.daemons import MASTER, WORKER

CONFIG = {"sources": {"pci": {"deviceLabelFields": ["vendor"], "typo": 1}}}
VALUES = {"image": {"tag": "1"}, "worker": {"config": CONFIG}, "master": {"enableTaints": True}}
CONFIG_MAP = {"kind": "ConfigMap", "metadata": {"name": "c"}, "data": {"nfd-worker.conf": yaml.dump(CONFIG)}}
FORMS = {
    "bare": CONFIG,
    "ConfigMap": CONFIG_MAP,
    "List": {"kind": "List", "items": [{"kind": "Service"}, CONFIG_MAP]},
    "values": VALUES,
    "parent": {"startupTaints": [], "sources": {"a": 1}, "node-feature-discovery": VALUES},
    "alias": {"platform": {"labeller": VALUES}, "celery": {"worker": {"config": {"queues": 2}}}},
    "Flux": {"kind": "HelmRelease", "spec": {"values": VALUES}},
    "Argo": {"kind": "Application", "spec": {"sources": [{"helm": {"values": yaml.dump(VALUES)}}]}},
    "operator": {"kind": "NodeFeatureDiscovery", "spec": {"workerConfig": {"configData": yaml.dump(CONFIG)}}},
}


@pytest.mark.parametrize("form", FORMS)
def test_the_config_is_found_and_linted(form, write, run):
    text = yaml.dump(FORMS[form])
    path = write("file.yaml", "\ufeff" + text.replace("\n", "\r\n"))
    [finding] = json.loads(run("lint", path, "-ojson")[1])["findings"]
    assert "typo" in text.split("\n")[finding["line"] - 1]
    assert daemon_from_file(path, WORKER).worker_config().sources.pci.device_label_fields == ["vendor"]


def test_the_values_that_become_flags_count(write):
    values = {"master": {"enableTaints": True, "denyLabelNs": ["a.io", "b.io"], "config": {"labelWhiteList": "x"}}}
    config = daemon_from_file(write("values.yaml", values), MASTER).master_settings("").config
    assert (config.enable_taints, list(config.deny_label_ns), config.label_white_list) == (True, ["a.io", "b.io"], "x")


def test_a_rendered_chart_gives_its_flags(write):
    pod = {"spec": {"containers": [{"command": ["nfd-master"], "args": ["-enable-taints"]}]}}
    path = write("all.yaml", CONFIG_MAP, {"kind": "Deployment", "metadata": {"name": "m"}, "spec": {"template": pod}})
    assert daemon_from_file(path, MASTER).master_settings("").config.enable_taints


@pytest.mark.parametrize("content", [CONFIG, CONFIG_MAP, {"worker": {"config": CONFIG}}, {"replicas": 2}])
def test_a_file_without_the_config_is_not_taken_for_the_defaults(content, write):
    with pytest.raises(InputError, match="there is no config of nfd-master in it"):
        daemon_from_file(write("file.yaml", content), MASTER)


def test_two_different_configs_are_refused(write):
    other = CONFIG_MAP | {"data": {"nfd-worker.conf": "core: {}"}}
    with pytest.raises(InputError, match="several settings"):
        daemon_from_file(write("file.yaml", CONFIG_MAP, other), WORKER)
