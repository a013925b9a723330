"""A real API server accepts every rendering of the chart and the overlays."""

import json

import pytest

from lab.control_plane import ApiError
from tests.manifests import CHART, EVERY_VALUE, OVERLAYS, WITH_UPDATER, chart, helm_on, overlay, pod, workloads


def try_out(cluster, objects):
    """Leaves out the Prometheus operator's kinds, whose CRDs are not ours to test against."""
    known = [each for each in objects if each["apiVersion"] != "monitoring.coreos.com/v1"]
    options = ["--server-side", "--force-conflicts", "--dry-run=server", "--validate=strict", "--output=name"]
    accepted = cluster.kubectl("apply", *options, "-f", "-", stdin="\n".join(map(json.dumps, known)))
    assert len(accepted.split()) == len(known)


@pytest.mark.parametrize("values", [{}, WITH_UPDATER, EVERY_VALUE], ids=["default", "updater", "everything"])
def test_the_chart(cluster, values):
    try_out(cluster, chart(values, "--include-crds"))


@pytest.mark.parametrize("name", [name for name in OVERLAYS if not name.startswith("prometheus")])
def test_the_overlays(cluster, name):
    try_out(cluster, overlay(name))


def test_an_upgrade_can_change_every_value_and_be_rolled_back(cluster):
    def uids():
        listed = json.loads(cluster.kubectl("get", "deployments,daemonsets", "-A", "-o", "json"))
        return {each["metadata"]["uid"] for each in listed["items"]}

    values = EVERY_VALUE | {"prometheus": {}, "topologyUpdater": EVERY_VALUE["topologyUpdater"] | {"createCRDs": False}}
    helm_on(cluster, "install", "upgraded", CHART, "--skip-crds")
    try:
        first = uids()
        helm_on(cluster, "upgrade", "upgraded", CHART, values=values)
        assert uids() > first
        helm_on(cluster, "rollback", "upgraded")
        assert uids() == first
    finally:
        helm_on(cluster, "uninstall", "upgraded", "--no-hooks")


def test_all_pods_without_host_folders_meet_the_restricted_pod_security_level(cluster):
    namespace = {"name": "restricted", "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
    cluster.put("/api/v1/namespaces", {"metadata": namespace})

    def is_admitted(workload):
        body = {"metadata": {"name": "trial"}, "spec": pod(workload)}
        try:
            return bool(cluster.request("POST", "/api/v1/namespaces/restricted/pods?dryRun=All", body))
        except ApiError as error:
            assert "hostPath" in str(error)
            return False

    every = workloads(chart() + overlay("default") + overlay("prune"))
    assert [each["kind"] for each in every if not is_admitted(each)] == ["DaemonSet", "DaemonSet"]
