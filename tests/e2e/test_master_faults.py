"""The master while the API server, or the way to it, misbehaves."""

import re
import subprocess

from lab.cluster import NAMESPACE, Cluster
from lab.control_plane import wait_for
from lab.programs import program
from nfd.api.names import LEASE_NAME, NODE_FEATURE_RULES, NODE_FEATURES, NODES
from tests.e2e.rig import ALL_MARKS, FEATURES, HAS_GPU, LEASE, NFD_MASTER_ROLE, Rig, eventually

ELECTION = (
    "-enable-leader-election",
    "-options=leaderElection: {leaseDuration: 5s, renewDeadline: 4s, retryPeriod: 0.5s}",
)


def test_the_master_outlives_the_api_server(tmp_path):
    with Cluster(tmp_path) as cluster:
        rig = Rig(cluster)
        rig.gpu_node()
        master = rig.master()
        rig.expect("n1", ALL_MARKS)
        version = cluster.get(f"{NODES}/n1")["metadata"]["resourceVersion"]
        cluster.kill_apiserver()
        wait_for(lambda: "watch failed, retrying" in master.log, 60, "the outage to be noticed")
        assert master.get("/healthz") == ""
        cluster.start_apiserver()
        rig.settle()
        assert cluster.get(f"{NODES}/n1")["metadata"]["resourceVersion"] == version
        cluster.request("DELETE", f"{NODE_FEATURE_RULES}/r")
        rig.expect("n1", {})
        failed_kinds = re.findall(r'watch failed, retrying" kind="(\w+)"', master.log)
        assert len(failed_kinds) == len(set(failed_kinds))
        assert "Traceback" not in master.log


def test_nothing_is_written_on_a_partial_list(rig, proxy):
    rig.gpu_node()
    rig.feature("n1", name="second")
    proxy.refuse = lambda method, target: target.startswith(NODE_FEATURES) and "continue=" in target and 500
    rig.master("-informer-page-size=1", kubeconfig=proxy.kubeconfig())
    wait_for(lambda: len(proxy.refused) >= 3, 60, "three attempts")
    assert {method for method, _ in proxy.seen} == {"GET"}
    proxy.heal()
    rig.expect("n1", ALL_MARKS)


def test_changes_in_the_gap_of_an_expired_watch_are_found_and_nothing_goes_while_the_view_is_stale(cluster, rig, proxy):
    rig.gpu_node()
    rig.node("n2")
    rig.feature("n2", {"a": "1"})
    master = rig.master(kubeconfig=proxy.kubeconfig())
    rig.expect("n1", ALL_MARKS)
    rig.expect("n2", {"label a": "1"})
    wait_for(lambda: {NODE_FEATURES, NODE_FEATURE_RULES} <= proxy.watched(), 60, "the watches")
    proxy.refuse = lambda method, target: 500
    proxy.expire_watches()
    cluster.request("DELETE", f"{NODE_FEATURE_RULES}/r")
    cluster.request("DELETE", f"{FEATURES}/n2")
    wait_for(lambda: 'kind="NodeFeatureRule"' in master.log, 60, "the failure to be noticed")
    proxy.refuse = lambda method, target: target.startswith(NODE_FEATURE_RULES) and 500
    eventually(lambda: master.metric("nfd_master_marks_held", reason="stale_view"), 1)
    assert rig.marks("n2") == {"label a": "1"}
    proxy.heal()
    rig.expect("n1", {})
    rig.expect("n2", {})


def test_a_watch_that_opens_only_to_expire_does_not_end_the_stale_view(cluster, rig, proxy):
    def lists_refused():
        return sum(target.startswith(f"{NODE_FEATURE_RULES}?limit") for _, target in proxy.refused)

    rig.node("n1")
    rig.feature("n1", {"a": "1"})
    master = rig.master(kubeconfig=proxy.kubeconfig())
    rig.expect("n1", {"label a": "1"})
    wait_for(lambda: NODE_FEATURE_RULES in proxy.watched(), 60, "the watch")
    proxy.refuse = lambda method, target: target.startswith(NODE_FEATURE_RULES) and 500
    proxy.expire_watches()
    wait_for(lambda: 'kind="NodeFeatureRule"' in master.log, 60, "the failure to be noticed")
    cluster.request("DELETE", f"{FEATURES}/n1")
    eventually(lambda: master.metric("nfd_master_marks_held", reason="stale_view"), 1)
    proxy.refuse = lambda method, target: target.startswith(f"{NODE_FEATURE_RULES}?limit") and 500
    wait_for(lambda: lists_refused() >= 2, 60, "the list that follows the 410")
    assert 'watch succeeds again" kind="NodeFeatureRule"' not in master.log
    assert rig.marks("n1") == {"label a": "1"}
    proxy.heal()
    rig.expect("n1", {})


def test_a_node_or_group_that_fails_is_retried_and_holds_up_no_other(rig, proxy):
    rig.gpu_node()
    rig.group(HAS_GPU)
    proxy.refuse = lambda method, target: (target.startswith(f"{NODES}/n1") or target.endswith("/g/status")) and 500
    master = rig.master("-nfd-api-parallelism=1", kubeconfig=proxy.kubeconfig())
    wait_for(lambda: len(proxy.refused) >= 8, 60, "some attempts")
    rig.settle()
    proxy.heal()
    rig.expect("n1", ALL_MARKS)
    rig.expect_members("n1")
    assert [master.log.count(f'retrying" kind="{kind}"') for kind in ("Node", "NodeFeatureGroup")] == [1, 1]


def test_a_master_killed_between_its_two_writes_leaks_nothing(cluster, rig, proxy):
    rig.gpu_node()
    proxy.refuse = lambda method, target: target.endswith("/n1/status") and 500
    master = rig.master(kubeconfig=proxy.kubeconfig())
    wait_for(lambda: proxy.refused, 60, "the second write")
    master.kill()
    assert len(rig.marks("n1")) == 3
    cluster.request("DELETE", f"{NODE_FEATURE_RULES}/r")
    rig.master()
    rig.expect("n1", {})


def holder(cluster):
    return ((cluster.get(LEASE) or {}).get("spec", {}).get("holderIdentity") or "").partition("_")[0]


def test_a_leader_that_is_cut_off_stops_writing_and_one_that_is_stopped_hands_over(cluster, rig, proxy):
    cluster.account("nfd-master", NFD_MASTER_ROLE)
    first = rig.master(*ELECTION, kubeconfig=proxy.kubeconfig("nfd-master"), NODE_NAME="first")
    rig.settle()
    second = rig.master(*ELECTION, NODE_NAME="second")
    proxy.refuse = lambda method, target: "/leases" in target and 500
    eventually(lambda: holder(cluster), "second")
    assert "stopped leading" in first.log
    updates = first.metric("nfd_master_node_updates_total")
    rig.settle()
    assert first.metric("nfd_master_node_updates_total") == updates
    second.process.terminate()
    assert (second.process.wait(30), holder(cluster)) == (0, "")
    proxy.heal()
    rig.settle()
    assert holder(cluster) == "first"


def test_the_lease_is_shared_with_client_go(cluster, rig):
    """kube-scheduler stands in for NFD's master: both elect through client-go."""
    options = [f"--kubeconfig={cluster.kubeconfig()}", "--secure-port=0", "--leader-elect-retry-period=0.5s"]
    options += [f"--leader-elect-resource-name={LEASE_NAME}", f"--leader-elect-resource-namespace={NAMESPACE}"]
    options += ["--leader-elect-lease-duration=5s", "--leader-elect-renew-deadline=4s"]
    first = rig.master(*ELECTION, NODE_NAME="first")
    eventually(lambda: holder(cluster), "first")
    log = cluster.folder / "scheduler.log"
    with log.open("w") as sink, subprocess.Popen([program("kube-scheduler"), *options, "-v=4"], stderr=sink) as other:
        try:
            wait_for(lambda: "lock is held by first_" in log.read_text(), 60, "client-go to respect our Lease")
            first.kill()
            wait_for(lambda: holder(cluster) != "first", 60, "client-go to take over")
            rig.master(*ELECTION, NODE_NAME="second")
            renewals = set()
            wait_for(
                lambda: renewals.add(cluster.get(LEASE)["spec"]["renewTime"]) or len(renewals) > 14, 60, "renewals"
            )
            assert holder(cluster) != "second"
        finally:
            other.kill()
    eventually(lambda: holder(cluster), "second")
    assert cluster.get(LEASE)["spec"]["leaseTransitions"] == 2
