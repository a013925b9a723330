"""Workers create shared objects and nfd-gc deletes them, in any order, without a reference being left broken."""

import asyncio
import gzip
import json
import threading

import pytest
from prometheus_client import CollectorRegistry

from lab.cluster import grant
from lab.control_plane import wait_for
from nfd.api import names, shared
from nfd.daemon.readiness import Readiness
from nfd.gc.collector import Collector
from nfd.kube.client import Client
from nfd.kube.config import load_in_cluster_or_file
from tests.e2e.rig import FEATURES, eventually
from tests.e2e.test_worker import PASSES, after_passes
from tests.hosts import SERVER, write_tree

CONFIG_FILE = "proc/config.gz"
KERNEL_CONFIG = "CONFIG_NO_HZ=y\n" + "".join(f"CONFIG_OPTION_{number}=m\n" for number in range(300))
LABEL = f"{names.FEATURE_PREFIX}kernel-config.NO_HZ"


@pytest.fixture
def start(cluster, proxy, tmp_path):
    write_tree(tmp_path, SERVER | {CONFIG_FILE: gzip.compress(KERNEL_CONFIG.encode())})
    cluster.account("sharing", [grant(names.GROUP, "nodefeatures", "get create update")])
    kubeconfig = proxy.kubeconfig("sharing")

    def start(*flags, node="n1", share=True):
        options = json.dumps({"core": {"shareFeatures": share, "sleepInterval": "1s"}})
        flags = ["-config=", f"-host-root={tmp_path}", f"-options={options}", *flags]
        return cluster.start("nfd-worker", *flags, kubeconfig=kubeconfig, env={"NODE_NAME": node})

    return start


@pytest.fixture
def run_gc(proxy, monkeypatch):
    """The result runs nfd-gc, with a second for its hour, until a condition holds."""
    monkeypatch.setattr("nfd.gc.shared.UNUSED_SECONDS", 1)
    monkeypatch.setattr("nfd.gc.collector.RECHECK_SECONDS", 0.1)
    monkeypatch.setattr("nfd.gc.collector._SWEEP_PAUSE_SECONDS", 0)

    async def run(condition):
        async with Client(load_in_cluster_or_file(str(proxy.kubeconfig()))) as client:
            collector = Collector(client, CollectorRegistry(), 3600, 1, ["NodeFeature"], Readiness())
            running = asyncio.create_task(collector.run())
            await asyncio.to_thread(wait_for, condition, 60, "nfd-gc")
            running.cancel()

    return lambda condition: asyncio.run(run(condition))


def once(start, **settings):
    worker = start("-oneshot", **settings)
    assert worker.process.wait(60) == 0
    return worker


def reference(cluster, node="n1"):
    stored = cluster.get(f"{FEATURES}/{node}") or {"metadata": {}}
    return shared.read_references(stored["metadata"].get("annotations", {})).get("kernel.config")


def is_inline(cluster):
    return "kernel.config" in cluster.get(f"{FEATURES}/n1")["spec"]["features"]["attributes"]


def shared_names(cluster):
    return [
        each["metadata"]["name"] for each in cluster.get(f"{FEATURES}?labelSelector={shared.SHARED_LABEL}")["items"]
    ]


def test_switching_moves_the_feature_and_nothing_else(cluster, start):
    once(start, share=False)
    inline = cluster.get(f"{FEATURES}/n1")["spec"]
    once(start)
    own, part = (cluster.get(f"{FEATURES}/{name}")["spec"] for name in ("n1", reference(cluster)))
    assert (is_inline(cluster), own["labels"]) == (False, inline["labels"])
    assert own["features"]["attributes"] | part["features"]["attributes"] == inline["features"]["attributes"]
    once(start, share=False)
    assert (cluster.get(f"{FEATURES}/n1")["spec"], reference(cluster)) == (inline, None)


@pytest.mark.parametrize("share", [True, False])
def test_a_new_worker_that_cannot_read_a_feature_takes_it_from_the_shared_object(cluster, start, tmp_path, share):
    once(start)
    name = reference(cluster)
    (tmp_path / CONFIG_FILE).unlink()
    (tmp_path / CONFIG_FILE).mkdir()
    once(start, share=share)
    assert (reference(cluster), is_inline(cluster)) == ((name, False) if share else (None, True))
    assert LABEL in cluster.get(f"{FEATURES}/n1")["spec"]["labels"]


def test_two_workers_create_one_object_at_once(cluster, proxy, start):
    both = threading.Barrier(2)

    def hold_the_first_two_creations(method, _):
        if method == "POST" and not shared_names(cluster):
            both.wait(60)

    proxy.refuse = hold_the_first_two_creations
    workers = [start("-oneshot", node=node) for node in ("n1", "n2")]
    assert [each.process.wait(90) for each in workers] == [0, 0]
    assert [reference(cluster, "n1")] == [reference(cluster, "n2")] == shared_names(cluster)
    assert sum("created a shared" in each.log for each in workers) == 1


def test_an_object_that_is_deleted_just_before_the_reference_is_written_is_put_back(cluster, proxy, start):
    deleted = []

    def delete_before_the_nodes_object(method, _):
        if method == "POST" and not deleted and (found := shared_names(cluster)):
            deleted.append(cluster.request("DELETE", f"{FEATURES}/{found[0]}"))

    proxy.refuse = delete_before_the_nodes_object
    once(start)
    assert (len(deleted), shared_names(cluster)) == (1, [reference(cluster)])


def test_gc_deletes_only_unused_objects_and_one_that_it_takes_too_late_comes_back(
    cluster, rig, proxy, start, run_gc, tmp_path
):
    rig.node("n1", "n2")
    once(start, node="n2")
    write_tree(tmp_path, {CONFIG_FILE: gzip.compress(f"{KERNEL_CONFIG}CONFIG_NEW=y\n".encode())})
    once(start)
    used, unused = reference(cluster, "n2"), reference(cluster)
    uid = cluster.get(f"{FEATURES}/{unused}")["metadata"]["uid"]
    once(start, share=False)

    def let_a_worker_refer_to_it_first(method, _):
        if method == "DELETE":
            worker = start()
            wait_for(lambda: worker.get("/readyz") == "", 60, "the worker")

    proxy.refuse = let_a_worker_refer_to_it_first
    run_gc(lambda: (cluster.get(f"{FEATURES}/{unused}") or {"metadata": {"uid": uid}})["metadata"]["uid"] != uid)
    assert [target for method, target in proxy.seen if method == "DELETE"] == [f"{FEATURES}/{unused}"]
    assert (reference(cluster), set(shared_names(cluster))) == (unused, {used, unused})


def test_the_feature_is_inline_while_its_object_is_edited_or_cannot_be_created(cluster, proxy, start):
    worker = start()
    name = wait_for(lambda: reference(cluster), 60, "the reference")
    cluster.patch(
        f"{FEATURES}/{name}", {"spec": {"features": {"attributes": {"kernel.config": {"elements": {"A": "y"}}}}}}
    )
    eventually(lambda: (reference(cluster), is_inline(cluster)), (None, True))
    proxy.refuse = lambda method, _: method == "POST" and 403
    cluster.request("DELETE", f"{FEATURES}/{name}")
    wait_for(lambda: proxy.refused, 60, "a refused creation")
    assert is_inline(cluster)
    proxy.heal()
    eventually(lambda: (reference(cluster), is_inline(cluster)), (name, False))
    assert worker.log.count("cannot share a feature") == 1


def test_at_rest_a_pass_makes_at_most_two_reads_and_a_failed_one_changes_nothing(cluster, proxy, start):
    worker = start()
    wait_for(lambda: worker.get("/readyz") == "", 60, "the first publication")
    proxy.refuse = lambda _, target: "/shared-" in target and 500
    passes, seen = worker.metric(PASSES), len(proxy.seen)
    after_passes(worker, 4)
    requests = proxy.seen[seen:]
    assert len(requests) <= 2 * (worker.metric(PASSES) - passes)
    assert ({method for method, _ in requests}, bool(proxy.refused)) == ({"GET"}, True)
