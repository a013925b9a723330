"""Chart, overlays, deployer and code say the same things in different languages. These tests keep them in step."""

import importlib
import re
import tomllib

import pytest
import yaml

import nfd
from deployment.generate import generated_files
from nfd.daemon.flags import read_arguments
from nfd.deployer.install import render
from nfd.deployer.platforms import KUBERNETES, Platform
from nfd.deployer.settings import DeployerSettings
from tests.manifests import (
    CHART,
    DEPLOYMENT,
    EVERY_VALUE,
    OVERLAYS,
    WITH_UPDATER,
    chart,
    container,
    load,
    of_kind,
    one,
    overlay,
    pod,
    rights,
    workloads,
)

PROGRAMS = tomllib.loads((DEPLOYMENT.parent / "pyproject.toml").read_text())["project"]["scripts"]
ROLES = ("master", "worker", "topology-updater", "gc")


def deployer():
    settings = DeployerSettings(Platform(KUBERNETES, "v1.34"), updater_type="NFD", pull_if_not_present=True)
    return render(settings, ["topology-updater"])


def every_workload():
    renderings = [chart(WITH_UPDATER), chart(EVERY_VALUE), deployer(), *map(overlay, OVERLAYS)]
    return [workload for objects in renderings for workload in workloads(objects)]


def test_generated_files_are_current():
    stale = [str(path) for path, text in generated_files().items() if path.read_text() != text]
    assert not stale, "run: python -m deployment.generate"


def test_everything_names_this_version():
    about = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert (about["version"], about["appVersion"]) == (nfd.__version__, nfd.VERSION)
    assert {container(each)["image"] for each in every_workload()} == {f"localhost/pynfd:{nfd.VERSION}"}


def test_the_image_links_every_program():
    [linked] = re.findall(r"for name in (.*); do", (DEPLOYMENT.parent / "Dockerfile").read_text())
    assert sorted(linked.split()) == sorted(PROGRAMS)


def test_the_daemons_accept_every_argument():
    for workload in every_workload():
        [name], arguments = container(workload)["command"], container(workload).get("args", [])
        module, _, function = PROGRAMS[name].partition(":")
        given = read_arguments(getattr(importlib.import_module(module), function), arguments)
        assert given["port"] == container(workload).get("ports", [{"containerPort": 8080}])[0]["containerPort"]


def test_the_overlays_grant_what_the_chart_grants():
    def by_name(objects):
        return {
            (each["kind"], each["metadata"]["name"]): rights(each) for each in of_kind(objects, "Role", "ClusterRole")
        }

    of_chart = by_name(chart(WITH_UPDATER | {"fullnameOverride": "nfd", "postDeleteCleanup": False}))
    of_chart["ClusterRole", "nfd-master"] = of_chart.pop(("ClusterRole", "nfd"))
    objects = overlay("master-worker-topologyupdater")
    configs = sorted(config["metadata"]["name"] for config in of_kind(objects, "ConfigMap"))
    readable = one(objects, "ClusterRole", "reader")["rules"][-1]
    assert sorted(readable["resourceNames"]) == configs
    readable["resourceNames"] = [name.rpartition("-")[0] for name in configs]  # kustomize appends a hash.
    assert by_name(objects) == of_chart


def test_the_overlays_worker_has_the_owners_of_the_charts():
    [config] = load((DEPLOYMENT / "base/worker/nfd-worker.conf").read_text())
    assert f"-owner-refs={','.join(config['core']['ownerRefs'])}" in container(one(chart(), "DaemonSet"))["args"]


@pytest.mark.parametrize("role", ROLES)
def test_the_overlays_run_the_pods_of_the_chart(role):
    def essence(objects):
        [workload] = [each for each in workloads(objects) if each["metadata"]["name"].endswith(f"-{role}")]
        own = {"name", "args", "env", "volumeMounts", "startupProbe"}
        sources = {each["name"]: each.get("hostPath") for each in pod(workload).get("volumes", [])}
        mounts = {each["name"]: (sources[each["name"]], each) for each in container(workload).get("volumeMounts", [])}
        mounts.pop("kubelet-podresources-sock", None)  # The overlay finds the socket in the kubelet's folder.
        return {
            "kind": workload["kind"],
            "container": {key: value for key, value in container(workload).items() if key not in own},
            "mounts": mounts,
            **{key: pod(workload).get(key) for key in ("securityContext", "tolerations", "affinity")},
        }, container(workload)["env"]

    of_chart, chart_env = essence(chart(WITH_UPDATER))
    of_overlay, overlay_env = essence(overlay("master-worker-topologyupdater"))
    assert of_overlay == of_chart
    assert all(variable in overlay_env for variable in chart_env)


def test_the_deployer_runs_the_updater_of_the_overlay():
    def essence(objects):
        updater = one(objects, "DaemonSet")
        socket = container(updater).pop("args")[0].lstrip("-")
        config = pod(updater)["volumes"][-1]["configMap"]
        del config["name"]  # kustomize appends a hash
        config.setdefault("optional", True)  # Only the deployer's can go before its pods.
        pod(updater).setdefault("priorityClassName", "system-node-critical")  # Only the deployer's has a scheduler.
        return updater, socket, rights(one(objects, "ClusterRole", "updater"))

    assert essence(deployer()) == essence(overlay("topologyupdater"))
