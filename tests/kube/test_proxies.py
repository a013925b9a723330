"""Proxies are chosen and used as kubectl does it."""

import pytest
from yarl import URL

from nfd.kube.errors import ApiError
from nfd.kube.proxy import proxy_from_environment

SCHEMES = ["http", "https", "socks5"]


@pytest.mark.parametrize("scheme", SCHEMES)
async def test_the_proxy_gets_its_password_and_resolves_the_servers_name(servers, scheme):
    server = await servers.api()
    proxy = await servers.proxy(scheme, server)
    cluster = {
        "server": server.url.replace("127.0.0.1", "localhost"),
        "proxy-url": f"{scheme}://me:pw@{proxy.address}",
        "tls-server-name": "api.test",
    }
    assert await (await servers.client(server, cluster=cluster)).get("/")
    [handshake] = proxy.handshakes
    assert b"localhost" in handshake
    assert (b"\2me\2pw" if scheme == "socks5" else b"Proxy-Authorization: Basic bWU6cHc=") in handshake
    assert b"secret" not in handshake
    assert (server.sent("Authorization"), server.sent("Proxy-Authorization")) == (["Bearer secret"], [None])


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("refuses", [True, False], ids=["refused", "untrusted"])
async def test_an_error_names_the_proxy_without_its_password(servers, scheme, refuses):
    server = await servers.api("server-without-ids")
    proxy = await servers.proxy(scheme, server)
    proxy.refuses = refuses
    client = await servers.client(server, cluster={"proxy-url": f"{scheme}://me:hidden@{proxy.address}"})
    with pytest.raises(ApiError, match=f"through the proxy {scheme}://{proxy.address}") as raised:
        await client.get("/")
    assert "hidden" not in str(raised.value)
    assert refuses or "the TLS certificate is not trusted" in str(raised.value)
    assert not server.requests


@pytest.mark.parametrize(
    ("url", "environment", "is_proxied"),
    [
        ("https://api.test", {}, True),
        ("https://api.test", {"HTTPS_PROXY": "", "https_proxy": "proxy.test:3128"}, True),
        ("https://api.test", {"HTTPS_PROXY": "", "ALL_PROXY": "proxy.test:3128"}, False),
        ("http://api.test", {}, False),
        ("http://api.test", {"HTTP_PROXY": "proxy.test:3128"}, True),
        ("https://localhost", {}, False),
        ("https://127.0.0.2", {}, False),
        ("https://[::1]", {}, False),
        ("https://api.test", {"NO_PROXY": "*"}, False),
        ("https://api.test", {"no_proxy": "other.test, API.test"}, False),
        ("https://a.api.test", {"NO_PROXY": "api.test"}, False),
        ("https://myapi.test", {"NO_PROXY": "api.test"}, True),
        ("https://api.test", {"NO_PROXY": ".api.test"}, True),
        ("https://a.api.test", {"NO_PROXY": "*.api.test"}, False),
        ("https://api.test", {"NO_PROXY": "api.test:443"}, False),
        ("https://api.test:6443", {"NO_PROXY": "api.test:443"}, True),
        ("https://192.0.2.7", {"NO_PROXY": "192.0.2.0/24"}, False),
        ("https://192.0.2.7", {"NO_PROXY": "192.0.2.128/25,bad/mask,,2.7"}, True),
        ("https://[2001:db8::1]", {"NO_PROXY": "[2001:db8:0::1]:443"}, False),
    ],
)
def test_the_environment_is_read_as_go_reads_it(url, environment, is_proxied):
    proxy = proxy_from_environment(URL(url), {"HTTPS_PROXY": "proxy.test:3128"} | environment)
    assert proxy == (URL("http://proxy.test:3128") if is_proxied else None)
