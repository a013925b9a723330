import json
import signal
from unittest.mock import ANY

import pytest

from lab.cluster import NAMESPACE, grant
from lab.control_plane import wait_for
from nfd import VERSION
from nfd.api import names
from tests.hosts import FEATURES_D, SERVER, write_tree

FEATURES = names.in_namespace(names.NODE_FEATURES, NAMESPACE)
OBJECT = f"{FEATURES}/n1"
PODS = names.in_namespace("/api/v1/pods", NAMESPACE)
PASSES = "nfd_worker_feature_discovery_duration_seconds_count"
ROLE = [grant(names.GROUP, "nodefeatures", "get create update delete"), grant("", "pods", "get")]
EACH_SECOND = "-options=core: {sleepInterval: 1s}"


@pytest.fixture
def start(cluster, tmp_path):
    write_tree(tmp_path, SERVER | {"sys/devices/virtual/dmi/id/board_name": b"not UTF-8: \xff"})

    def run(*arguments, role=ROLE, **env):
        account = cluster.account("worker", role)
        return cluster.start(
            "nfd-worker",
            "-config=",
            f"-host-root={tmp_path}",
            *arguments,
            kubeconfig=account,
            env={"NODE_NAME": "n1"} | env,
        )

    return run


def labels(cluster):
    return (cluster.get(OBJECT) or {}).get("spec", {}).get("labels", {})


def settled(cluster):
    """The object, once its first managedFields are gone."""
    wait_for(
        lambda: "managedFields" not in (cluster.get(OBJECT) or {"metadata": ["managedFields"]})["metadata"], 60, "it"
    )
    return cluster.get(OBJECT)


def after_passes(worker, count):
    goal = worker.metric(PASSES, node="n1") + count
    wait_for(lambda: worker.metric(PASSES, node="n1") >= goal, 60, "more passes")


def test_kubectl_shows_the_machine_in_columns(cluster, start):
    start()
    vendor = settled(cluster)["spec"]["features"]["attributes"]["cpu.model"]["elements"]["vendor_id"]
    titles, row = map(str.split, cluster.kubectl("get", "nodefeatures", "-n", NAMESPACE).splitlines())
    assert titles == ["NAME", "NODE", "CPU", "KERNEL", "OS", "WORKER", "AGE"]
    assert row[:-1] == ["n1", "n1", vendor, "6.8.0-45-generic", "ubuntu", VERSION]


def test_at_rest_and_while_pods_come_nothing_is_written_or_logged(cluster, start, tmp_path):
    worker = start(EACH_SECOND).wait_until_healthy()
    stored = settled(cluster)
    assert stored["metadata"]["labels"] == {names.NODE_NAME_LABEL: "n1"}
    assert stored["metadata"]["annotations"] == {
        names.WORKER_VERSION_ANNOTATION: VERSION,
        names.WORKER_SETTINGS_ANNOTATION: ANY,
    }
    assert stored["spec"]["labels"]["feature.node.kubernetes.io/pci-0302_10de.present"] == "true"
    after_passes(worker, 1)
    log, calls = worker.log, len(cluster.calls_of_account("worker"))
    (tmp_path / "sys/class/net/veth1").mkdir()
    after_passes(worker, 3)
    assert {call["verb"] for call in cluster.calls_of_account("worker")[calls:]} == {"get"}
    assert worker.log == log
    (tmp_path / "sys/class/net/bond0").mkdir()

    def virtual():
        elements = cluster.get(OBJECT)["spec"]["features"]["instances"]["network.virtual"]["elements"]
        return [each["attributes"]["name"] for each in elements]

    wait_for(lambda: virtual() == ["bond0", "lo", "veth1"], 60, "the bond")
    worker.process.send_signal(signal.SIGTERM)
    assert worker.process.wait(60) == 0 and cluster.get(OBJECT)


def test_others_edits_are_undone_but_for_finalizers_and_a_deleted_object_returns(cluster, start):
    start(EACH_SECOND)
    before = settled(cluster)
    edit = {
        "metadata": {"labels": {"theirs": "1"}, "finalizers": ["example.com/keep"]},
        "spec": {"labels": {"rack": None}},
    }
    cluster.patch(OBJECT, edit)
    wait_for(lambda: "rack" in labels(cluster), 60, "the label")
    metadata = cluster.get(OBJECT)["metadata"]
    assert (metadata["labels"], metadata["finalizers"]) == (before["metadata"]["labels"], ["example.com/keep"])
    cluster.patch(OBJECT, {"metadata": {"finalizers": None}})
    cluster.request("DELETE", OBJECT)
    assert settled(cluster)["spec"] == before["spec"]


def test_features_d_is_watched_even_if_it_appears_later(cluster, start, tmp_path):
    (tmp_path / FEATURES_D).rename(tmp_path / "later")
    worker = start("-options=core: {sleepInterval: 0s}")
    assert "rack" not in settled(cluster)["spec"]["labels"]
    (tmp_path / "later").rename(tmp_path / FEATURES_D)
    wait_for(lambda: labels(cluster).get("rack") == "r7", 60, "the folder")
    with (tmp_path / FEATURES_D / "site").open("w") as half_written:
        for number in range(20):
            (tmp_path / FEATURES_D / "count").write_text(f"count={number}")
        wait_for(lambda: labels(cluster).get("count") == "19", 60, "the last write")
        assert labels(cluster)["rack"] == "r7"
        half_written.write("rack=r8")
    wait_for(lambda: labels(cluster).get("rack") == "r8", 60, "the finished file")
    assert worker.metric(PASSES) == 1


def test_owners_and_a_second_run_that_writes_nothing(cluster, start):
    node = cluster.put(names.NODES, {"metadata": {"name": "n1"}})["metadata"]
    daemon_set = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "nfd-worker", "uid": "1", "controller": True}
    owned = {"name": "p", "ownerReferences": [daemon_set | {"blockOwnerDeletion": True}]}
    pod = cluster.put(PODS, {"metadata": owned, "spec": {"containers": [{"name": "c", "image": "i"}]}})["metadata"]

    def once(*arguments):
        worker = start(
            "-oneshot", *arguments, role=[*ROLE, grant("", "nodes", "get")], POD_NAME="p", POD_UID=pod["uid"]
        )
        assert worker.process.wait(60) == 0
        return cluster.get(OBJECT)

    first = once("-owner-refs=ds,pod,node")
    expected = [
        {"apiVersion": "v1", "kind": "Node", "name": "n1", "uid": node["uid"]},
        {"apiVersion": "v1", "kind": "Pod", "name": "p", "uid": pod["uid"]},
        daemon_set,
    ]
    assert first["metadata"]["ownerReferences"] == [each | {"blockOwnerDeletion": False} for each in expected]
    assert first["metadata"]["annotations"][names.WORKER_POD_UID_ANNOTATION] == pod["uid"]
    assert first["metadata"]["annotations"][names.WORKER_OWNERS_ANNOTATION] == "node,pod,ds"
    assert once("-owner-refs=node,pod,ds") == first
    last = once("-no-owner-refs", "-no-publish-features=pci.*")
    assert "ownerReferences" not in last["metadata"] and "pci.device" not in last["spec"]["features"]["instances"]
    assert last["spec"]["labels"] == first["spec"]["labels"]
    assert names.WORKER_OWNERS_ANNOTATION not in last["metadata"]["annotations"]
    assert len({stored["metadata"]["annotations"][names.WORKER_SETTINGS_ANNOTATION] for stored in (first, last)}) == 2


@pytest.mark.parametrize(
    ("env", "message"), [({"POD_NAME": "gone"}, "not found"), ({"NODE_NAME": ""}, "NODE_NAME is not set")]
)
def test_what_needs_a_person_ends_the_worker(start, env, message):
    worker = start(**env)
    assert worker.process.wait(60) == 1 and message in worker.log and "Traceback" not in worker.log


def test_refused_writes_end_only_a_single_shot(cluster, start):
    read_only = [grant(names.GROUP, "nodefeatures", "get"), *ROLE[1:]]
    assert start("-oneshot", role=read_only).process.wait(60) == 1
    worker = start(role=read_only).wait_until_healthy()
    wait_for(lambda: "cannot publish" in worker.log, 60, "the refusal")
    cluster.account("worker", ROLE)
    wait_for(lambda: "able to publish the NodeFeature again" in worker.log, 60, "the recovery")
    assert labels(cluster) and worker.log.count("cannot publish") == 1


def test_a_new_worker_takes_nothing_out_when_sys_is_empty(cluster, start, tmp_path):
    assert start("-oneshot").process.wait(60) == 0
    before = cluster.get(OBJECT)
    (tmp_path / "sys").rename(tmp_path / "away")
    (tmp_path / "sys").mkdir()
    worker = start("-oneshot")
    assert worker.process.wait(60) == 0 and "its mount is lost" in worker.log
    assert cluster.get(OBJECT) == before


def test_without_sys_and_a_stored_object_nothing_is_published_until_sys_returns(cluster, start, tmp_path):
    (tmp_path / "sys").rename(tmp_path / "away")
    (tmp_path / "sys").mkdir()
    single_shot = start("-oneshot")
    assert single_shot.process.wait(60) == 1 and "there is no NodeFeature" in single_shot.log
    worker = start(EACH_SECOND).wait_until_healthy()
    after_passes(worker, 2)
    assert cluster.get(OBJECT) is None and worker.get("/readyz") is None
    (tmp_path / "away").rename(tmp_path / "sys")
    wait_for(lambda: worker.get("/readyz") == "", 60, "readiness")
    assert labels(cluster)["feature.node.kubernetes.io/pci-0302_10de.present"] == "true"


def test_at_rest_it_reads_from_the_cache_and_a_write_follows_a_read_from_etcd(cluster, proxy, tmp_path):
    flags = ["-config=", f"-host-root={write_tree(tmp_path, SERVER)}", EACH_SECOND]
    worker = cluster.start("nfd-worker", *flags, kubeconfig=proxy.kubeconfig(), env={"NODE_NAME": "n1"})
    settled(cluster)
    after_passes(worker, 1)
    proxy.seen.clear()
    after_passes(worker, 2)
    assert set(proxy.seen) == {("GET", f"{OBJECT}?resourceVersion=0")}
    proxy.refuse = lambda method, target: "resourceVersion=0" in target and 404  # A cache that is behind.
    wait_for(lambda: ("GET", OBJECT) in proxy.seen, 60, "a read from etcd")
    (tmp_path / FEATURES_D / "new").write_text("new")
    wait_for(lambda: "new" in labels(cluster), 60, "the label")
    (write,) = (index for index, (method, _) in enumerate(proxy.seen) if method != "GET")
    assert proxy.seen[write - 1 : write + 1] == [("GET", OBJECT), ("PUT", OBJECT)]


def test_the_api_server_stores_the_largest_object_that_the_worker_makes(cluster, start, tmp_path):
    lines = {n: "".join(f"# +no-label\nf{n}-{k}={'&' * 20}\n" for k in range(200)) for n in range(70)}
    write_tree(tmp_path, {f"{FEATURES_D}/big-{n}": text for n, text in lines.items()})
    worker = start("-oneshot")
    assert worker.process.wait(60) == 0 and "big-69: the file is left out" in worker.log
    assert labels(cluster)["rack"] == "r7"
    assert len(cluster.get(OBJECT)["spec"]["features"]["attributes"]["local.feature"]["elements"]) > 10_000


def test_the_history_spans_restarts_and_a_deletion_and_recovers_from_damage(cluster, start, tmp_path):
    def kernels():
        annotations = (cluster.get(OBJECT) or {"metadata": {"annotations": {}}})["metadata"]["annotations"]
        entries = json.loads(annotations.get(names.HISTORY_ANNOTATION, "[]"))
        return [each["to"] for each in entries if each["element"] == "full"]

    assert start("-oneshot").process.wait(60) == 0
    write_tree(tmp_path, {"proc/sys/kernel/osrelease": "6.9.0"})
    worker = start(EACH_SECOND)
    wait_for(lambda: kernels() == ["6.9.0"], 60, "the change across the restart")
    cluster.request("DELETE", OBJECT)
    settled(cluster)
    assert kernels() == ["6.9.0"]
    cluster.patch(OBJECT, {"metadata": {"annotations": {names.HISTORY_ANNOTATION: "[{"}}})
    wait_for(lambda: names.HISTORY_ANNOTATION not in cluster.get(OBJECT)["metadata"]["annotations"], 60, "a new start")
    assert worker.log.count("starting the history afresh") == 1
