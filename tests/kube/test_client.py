"""What is at the other end is no API server: a proxy that fails, or another program on that port."""

import asyncio

import pytest

from nfd.kube import config
from nfd.kube.client import ApiError, Client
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
