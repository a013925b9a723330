import pytest

from lab.cluster import grant
from lab.control_plane import wait_for
from nfd.api import names
from tests.e2e.rig import eventually

NFD_GC_ROLE = [
    grant("", "nodes", "list watch"),
    grant(names.GROUP, "nodefeatures", "list delete"),
    grant(names.TOPOLOGY_GROUP, "noderesourcetopologies", "list delete"),
]


@pytest.fixture
def start(cluster, proxy):
    cluster.account("nfd-gc", NFD_GC_ROLE)
    return lambda *arguments: cluster.start("nfd-gc", *arguments, kubeconfig=proxy.kubeconfig("nfd-gc"))


def populate(rig, *nodes):
    for node in nodes:
        rig.feature(node)
        topology = {"apiVersion": names.TOPOLOGY_API_VERSION, "kind": "NodeResourceTopology", "zones": []}
        rig.cluster.put(names.TOPOLOGIES, topology | {"metadata": {"name": node}})


def remaining(cluster):
    lists = (cluster.get(collection)["items"] for collection in (names.NODE_FEATURES, names.TOPOLOGIES))
    return [[item["metadata"]["name"] for item in items] for items in lists]


def test_orphans_go_at_start_and_with_their_node_although_deletions_fail_at_first(cluster, rig, proxy, start):
    rig.node("n1", "n2")
    populate(rig, "n1", "n2", "gone")
    gc = start("-list-size=1")
    eventually(lambda: remaining(cluster), [["n1", "n2"]] * 2)
    proxy.refuse = lambda method, target: method == "DELETE" and len(proxy.refused) < 2 and 500
    cluster.request("DELETE", f"{names.NODES}/n1")
    eventually(lambda: remaining(cluster), [["n2"]] * 2)
    eventually(lambda: gc.metric("nfd_gc_objects_deleted_total"), 4)
    assert gc.metric("nfd_gc_object_delete_failures_total") == len(proxy.refused)
    gc.process.terminate()
    assert gc.process.wait(30) == 0


def test_a_stale_view_deletes_nothing_and_a_gap_in_the_watch_loses_nothing(cluster, rig, proxy, start):
    rig.node("old")
    populate(rig, "old")
    start("-gc-interval=1s")
    wait_for(proxy.watched, 60, "the watch")
    proxy.refuse = lambda method, target: target.startswith(names.NODES) and 500
    proxy.expire_watches()
    # A list of Nodes that had passed the proxy already could still see the deletion, and rightly act on it.
    # Sweeps of one kind never overlap, so the start of a new one shows that no such list is in flight.
    seen = len(proxy.seen)
    for path in (names.NODE_FEATURES, names.TOPOLOGIES):
        wait_for(lambda path=path: any(path in target for _, target in proxy.seen[seen:]), 60, "a new sweep")
    cluster.request("DELETE", f"{names.NODES}/old")
    rig.node("new")
    populate(rig, "new")
    attempts = len(proxy.refused)
    wait_for(lambda: len(proxy.refused) > attempts + 8, 60, "some sweeps")
    assert remaining(cluster) == [["new", "old"]] * 2
    proxy.heal()
    eventually(lambda: remaining(cluster), [["new"]] * 2)
