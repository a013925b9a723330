"""The client retries what client-go retries, and reports a reply that is not an API server's."""

import asyncio
from types import SimpleNamespace

import pytest

from nfd.kube import config
from nfd.kube.client import Client
from nfd.kube.errors import ApiError
from tests.kube.test_config import kubeconfig_for


@pytest.mark.parametrize(
    "reply",
    [
        b"",
        b"SSH-2.0-other\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\nshort",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n",
    ],
)
def test_a_broken_reply_counts_as_no_answer(tmp_path, monkeypatch, reply):
    monkeypatch.setattr("nfd.kube.client.RETRY_SECONDS", 0)

    async def answer(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(reply)
        writer.close()

    async def ask():
        async with await asyncio.start_server(answer, "127.0.0.1") as server:
            path = kubeconfig_for(tmp_path, f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}")
            async with Client(config.load_in_cluster_or_file(path)) as client:
                await client.get("/version")

    with pytest.raises(ApiError, match="cannot reach") as raised:
        asyncio.run(ask())
    assert raised.value.status == 0


@pytest.fixture
def waits(monkeypatch):
    """Records the client's waits between retries, and skips them."""
    waits = []

    async def sleep(seconds):
        waits.append(seconds)

    monkeypatch.setattr("nfd.kube.client.asyncio", SimpleNamespace(sleep=sleep))
    return waits


@pytest.mark.parametrize(
    ("method", "replies", "expected_waits", "status"),
    [
        ("POST", [(429, {})] * 10, [1] * 10, 200),
        ("GET", [(429, {})] * 11, [1] * 10, 429),
        ("PUT", [(503, {"Retry-After": "7"}), (429, {"Retry-After": "86400"})], [7, 60], 200),
        ("GET", [(503, {})], [], 503),
        ("GET", [(500, {"Retry-After": "tomorrow"})], [], 500),
        ("GET", [(403, {"Retry-After": "1"})], [], 403),
        ("POST", [None], [], 0),
        ("PATCH", [(302, {"Location": "/login"})], [], 302),
        ("GET", [(302, {"Location": "/"})] * 11, [], 0),
    ],
)
async def test_retries(servers, waits, method, replies, expected_waits, status):
    server = await servers.api()
    server.replies = list(replies)
    client, outcome = await servers.client(server), 200
    try:
        await client.request(method, "/")
    except ApiError as error:
        outcome = error.status
    assert (waits, outcome, len(server.requests)) == (expected_waits, status, len(replies) + (status == 200))


async def test_a_read_whose_connection_is_reset_is_retried(servers, waits):
    server = await servers.api()
    server.replies = [None] * 3
    assert await (await servers.client(server)).get("/") == b'{"code": 200}'


async def test_commands_ask_for_gzip_and_daemons_do_not(servers):
    server = await servers.api()
    daemon = await servers.enter_async_context(Client(config.load_in_cluster_or_file(servers.kubeconfig(server))))
    command, uncompressed = [await servers.client(server, cluster={"disable-compression": x}) for x in (False, True)]
    for client in (command, uncompressed, daemon):
        assert await client.get("/") == b'{"code": 200}'
    assert server.sent("Accept-Encoding") == ["gzip", "identity", "identity"]
