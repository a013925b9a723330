"""The client and the nodes against a real API server."""

import asyncio
import json

import pytest

from lab.cluster import NAMESPACE, grant
from lab.control_plane import wait_for
from nfd.api.names import NAMESPACES, NODES
from nfd.kube import client as client_module
from nfd.kube import config, informer
from nfd.kube.client import Client
from nfd.kube.errors import ApiError
from nfd.master.cache import decode_node


def connect(kubeconfig):
    return Client(config.load_in_cluster_or_file(str(kubeconfig)))


def edited_kubeconfig(cluster, tmp_path, user=None, **cluster_fields):
    content = json.loads(cluster.kubeconfig().read_text())
    content["users"][0]["user"] = user or content["users"][0]["user"]
    content["clusters"][0]["cluster"] |= cluster_fields
    (tmp_path / "config").write_text(json.dumps(content))
    return tmp_path / "config"


async def test_a_watch_that_goes_silent_is_replaced_and_misses_nothing(rig, proxy, monkeypatch):
    monkeypatch.setattr(informer, "_WATCH_SECONDS", (2, 2))
    arrived = asyncio.Queue()
    async with connect(proxy.kubeconfig()) as client:
        nodes = informer.Informer(client, NODES, decode_node, lambda _, new: arrived.put_nowait(new.key), lambda: None)
        running = asyncio.create_task(nodes.run())
        await asyncio.to_thread(wait_for, proxy.watched, 60, "the watch")
        proxy.starve_watches()
        rig.node("n1")
        assert await asyncio.wait_for(arrived.get(), 60) == "n1"
        running.cancel()
    assert nodes.error is None
    # There is one list. A request for one item checks before each later watch that versions have not gone back.
    kinds = ["watch" if "watch=true" in target else target.partition("?")[2] for _, target in proxy.seen]
    assert kinds[:4] == ["limit=500", "watch", "limit=1", "watch"] and kinds.count("limit=500") == 1


async def test_429_is_waited_out_as_long_as_the_server_asks(proxy, monkeypatch):
    waits, sleep = [], asyncio.sleep
    monkeypatch.setattr(client_module.asyncio, "sleep", lambda seconds: waits.append(seconds) or sleep(0))
    async with connect(proxy.kubeconfig()) as client:
        proxy.refuse = lambda method, target: len(proxy.refused) < 2 and 429
        assert b"NodeList" in await client.request("GET", NODES)
        assert list(filter(None, waits)) == [2, 2]
        proxy.refuse = lambda method, target: 429
        with pytest.raises(ApiError, match="HTTP 429"):
            await client.request("GET", NODES)


async def test_a_rotated_token_is_read_again(cluster, tmp_path):
    def issue(name):
        cluster.account(name, [grant("", "nodes", "list")])
        (tmp_path / "token").write_text(cluster.tokens[name])

    issue("first")
    async with connect(edited_kubeconfig(cluster, tmp_path, {"tokenFile": "token"})) as client:
        await client.request("GET", NODES)
        issue("second")
        cluster.request("DELETE", f"{NAMESPACES}/{NAMESPACE}/serviceaccounts/first")
        async with asyncio.timeout(60):  # The API server remembers a good token for ten seconds.
            while b"serviceaccount:node-feature-discovery:second" not in await client.request(
                "POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {}
            ):
                await asyncio.sleep(0.5)
        assert b"NodeList" in await client.request("GET", NODES)


async def test_the_tls_server_name_is_the_one_that_is_verified(cluster, tmp_path):
    async with connect(edited_kubeconfig(cluster, tmp_path, **{"tls-server-name": "localhost"})) as client:
        assert await client.get(f"{NODES}/missing") is None
    async with connect(edited_kubeconfig(cluster, tmp_path, **{"tls-server-name": "wrong.example"})) as client:
        with pytest.raises(ApiError, match="cannot reach"):
            await client.get(NODES)
