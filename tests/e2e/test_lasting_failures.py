"""nfd-gc and the updater stop being ready when their work keeps failing. They run in-process, on a fast clock."""

import asyncio
import time

import pytest
from prometheus_client import CollectorRegistry, Counter

from lab.cluster import NAMESPACE
from lab.kubelet import Machine
from nfd.api import names
from nfd.daemon.readiness import Readiness
from nfd.gc.collector import Collector
from nfd.host.locate import open_host
from nfd.kube.client import Client
from nfd.kube.config import load_in_cluster_or_file
from nfd.kube.kubelet import KubeletIdentity
from nfd.topology.desired import TopologySettings
from nfd.topology_updater.kubelet_config import KubeletConfig
from nfd.topology_updater.podresources import PodResourcesClient
from nfd.topology_updater.publish import Publisher
from nfd.topology_updater.scanner import Scanner


@pytest.fixture
def readiness():
    return Readiness(lambda: time.monotonic() * 1000)


@pytest.fixture
async def client(proxy):
    async with Client(load_in_cluster_or_file(str(proxy.kubeconfig()))) as client:
        yield client


async def until_problem(readiness, expected):
    for _ in range(1200):
        if readiness.problem() == expected:
            break
        await asyncio.sleep(0.05)
    assert readiness.problem() == expected


@pytest.mark.parametrize(
    ("refused", "problem"),
    [
        ("watch=true", "watching Nodes keeps failing"),
        ("DELETE", "deleting orphans of the kind NodeFeature keeps failing"),
    ],
)
async def test_gc(rig, proxy, client, readiness, refused, problem):
    rig.feature("gone")
    proxy.refuse = lambda method, target: refused in f"{method} {target}" and 403
    running = asyncio.create_task(Collector(client, CollectorRegistry(), 3600, 200, ["NodeFeature"], readiness).run())
    try:
        await until_problem(readiness, problem)
        proxy.heal()
        await until_problem(readiness, None)
    finally:
        running.cancel()
        await asyncio.wait([running])


async def test_the_updater(cluster, proxy, client, readiness, tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("m")) as machine:
        scanner = Scanner(
            TopologySettings("n1"),
            open_host(str(machine.root)).files,
            PodResourcesClient(str(machine.socket)),
            KubeletConfig(f"file://{machine.config}", "", "", KubeletIdentity()),
            Publisher(client, NAMESPACE),
            Counter("errors", "", registry=None),
            readiness,
        )
        await scanner.scan(True)
        assert readiness.problem() is None
        cluster.request("DELETE", f"{names.TOPOLOGIES}/n1")
        proxy.refuse = lambda method, target: method != "GET" and 403
        machine.allocatable["cpu_ids"].pop()
        await scanner.scan(True)
        await until_problem(readiness, "scanning keeps failing")
        proxy.heal()
        await scanner.scan(True)
        assert readiness.problem() is None
