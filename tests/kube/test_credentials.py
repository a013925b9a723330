"""Credentials are chosen, renewed and confined to their server as client-go does it."""

import asyncio
import base64
import json
import shutil
import time
from types import SimpleNamespace

import pytest

from nfd.kube import auth
from nfd.kube.errors import ApiError

V1 = "client.authentication.k8s.io/v1"


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=time.time())
    monkeypatch.setattr(auth, "time", SimpleNamespace(time=lambda: clock.now))
    return clock


class Plugin:
    """A credential plugin beside the kubeconfig. It records what it is given, and prints what it is told to."""

    def __init__(self, directory):
        self._directory = directory
        script = (
            '#!/bin/sh\ncd "$(dirname "$0")"\necho "$KUBERNETES_EXEC_INFO" >>runs\necho "$1 $TEAM" >given\ncat reply\n'
        )
        (directory / "plugin").write_text(script)
        (directory / "plugin").chmod(0o755)
        (directory / "runs").touch()

    def returns(self, api_version=V1, **status):
        reply = {"apiVersion": api_version, "kind": "ExecCredential", "status": status}
        (self._directory / "reply").write_text(json.dumps(reply))

    def user(self, **fields):
        return {"exec": {"apiVersion": V1, "command": "./plugin", **fields}}

    @property
    def runs(self):
        return [json.loads(line) for line in (self._directory / "runs").read_text().splitlines()]


@pytest.fixture
def plugin(tmp_path):
    return Plugin(tmp_path)


async def test_a_token_file_is_read_each_minute_and_its_last_good_token_is_kept(servers, tmp_path, clock):
    server, file = await servers.api(), tmp_path / "token"
    file.write_text("first\n")
    client = await servers.client(server, {"tokenFile": "token"})
    await client.get("/")
    for seconds, content in [(59, "second"), (2, "second"), (61, ""), (61, None), (61, "third")]:
        file.unlink(missing_ok=True)
        if content is not None:
            file.write_text(content)
        clock.now += seconds
        await client.get("/")
    assert server.sent("Authorization") == [f"Bearer {each}" for each in ["first"] * 2 + ["second"] * 3 + ["third"]]


async def test_a_token_file_that_is_empty_at_first_is_not_cached(servers, tmp_path):
    server = await servers.api()
    (tmp_path / "token").touch()
    client = await servers.client(server, {"tokenFile": "token"})
    with pytest.raises(ApiError, match=r"token: expected a bearer token"):
        await client.get("/")
    (tmp_path / "token").write_text("late")
    await client.get("/")
    assert server.sent("Authorization") == ["Bearer late"]


async def test_a_rotated_client_certificate_is_used_within_a_minute(servers, certificates, tmp_path, clock):
    def rotate(name):
        for suffix in ("crt", "key"):
            shutil.copy(certificates / f"{name}.{suffix}", tmp_path / suffix)

    server = await servers.api()
    rotate("alice")
    client = await servers.client(server, {"client-certificate": "crt", "client-key": "key"})
    await client.get("/")
    rotate("bob")
    clock.now += 61
    await client.get("/")
    assert server.common_names == ["alice", "bob"]


async def test_impersonation_is_sent(servers):
    server = await servers.api()
    user = {"token": "t", "as": "viewer", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": {"x.io/y": ["z"]}}
    await (await servers.client(server, user)).get("/")
    assert [pair for pair in server.requests[0].headers.items() if pair[0].startswith("Impersonate")] == [
        ("Impersonate-User", "viewer"),
        ("Impersonate-Uid", "7"),
        ("Impersonate-Group", "a"),
        ("Impersonate-Group", "b"),
        ("Impersonate-Extra-x.io%2Fy", "z"),
    ]


async def test_credentials_follow_a_redirect_only_on_their_own_server(servers, certificates):
    server, other = await servers.api(), await servers.api()
    server.replies = [(307, {"Location": "/moved"}), (302, {"Location": other.url})]
    pair = {"client-certificate": str(certificates / "alice.crt"), "client-key": str(certificates / "alice.key")}
    await (await servers.client(server, {"token": "t", "as": "viewer", **pair})).get("/")
    assert (server.sent("Authorization"), server.common_names) == (["Bearer t"] * 2, ["alice"] * 2)
    assert other.sent("Authorization") == other.sent("Impersonate-User") == other.common_names == [None]


async def test_no_token_is_sent_in_the_clear(servers):
    server = await servers.api(None)
    await (await servers.client(server)).get("/")
    assert server.sent("Authorization") == [None]


async def test_concurrent_requests_share_one_run_of_a_plugin_until_its_token_expires(servers, plugin, clock):
    server = await servers.api()
    clock.now = 0
    plugin.returns(token="first", expirationTimestamp="1970-01-01T01:00:00Z")
    client = await servers.client(server, plugin.user())
    await asyncio.gather(*(client.get("/") for _ in range(5)))
    plugin.returns(token="second")
    for clock.now in (3599, 3600, 10**10):
        await client.get("/")
    assert server.sent("Authorization") == ["Bearer first"] * 6 + ["Bearer second"] * 2
    assert len(plugin.runs) == 2


async def test_a_401_renews_the_credentials_once(servers, plugin):
    server = await servers.api()
    plugin.returns(token="revoked")
    client = await servers.client(server, plugin.user())
    await client.get("/")
    plugin.returns(token="new")
    server.replies = [(401, {})] * 2
    with pytest.raises(ApiError, match="HTTP 401"):
        await client.get("/")
    assert server.sent("Authorization") == ["Bearer revoked"] * 2 + ["Bearer new"]


async def test_a_plugin_gets_the_cluster_and_may_return_a_certificate(servers, certificates, plugin, tmp_path):
    server = await servers.api()
    certificate, key = ((certificates / f"bob.{suffix}").read_text() for suffix in ("crt", "key"))
    plugin.returns(clientCertificateData=certificate, clientKeyData=key)
    user = plugin.user(provideClusterInfo=True, args=["login"], env=[{"name": "TEAM", "value": "gpu"}])
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}
    await (await servers.client(server, user, {"extensions": [extension]})).get("/")
    ca = base64.b64encode((certificates / "ca.crt").read_bytes()).decode()
    cluster = {"server": server.url, "certificate-authority-data": ca, "config": {"audience": "a"}}
    spec = {"interactive": False, "cluster": cluster}
    assert plugin.runs == [{"apiVersion": V1, "kind": "ExecCredential", "spec": spec}]
    assert (server.common_names, (tmp_path / "given").read_text()) == (["bob"], "login gpu\n")


@pytest.mark.parametrize(("mode", "interactive"), [("Never", False), ("IfAvailable", True), ("Always", True)])
async def test_a_plugin_is_told_whether_it_may_use_the_terminal(servers, plugin, monkeypatch, mode, interactive):
    monkeypatch.setattr("sys.stdin", SimpleNamespace(isatty=lambda: True))
    plugin.returns(token="t")
    await (await servers.client(await servers.api(), plugin.user(interactiveMode=mode))).get("/")
    assert plugin.runs[0]["spec"] == {"interactive": interactive}


async def test_a_token_takes_precedence_over_a_plugin(servers, plugin):
    server = await servers.api()
    await (await servers.client(server, plugin.user() | {"token": "static"})).get("/")
    assert (server.sent("Authorization"), plugin.runs) == (["Bearer static"], [])


@pytest.mark.parametrize(
    ("fields", "status", "message"),
    [
        ({"command": "./missing", "installHint": "ask the\nplatform team"}, {}, "not found: ask the platform team"),
        ({"interactiveMode": "Always"}, {"token": "t"}, "standard input is not a terminal"),
        ({}, None, "it exited with status 1"),
        ({}, {}, "neither a token nor a client certificate"),
        ({}, {"token": "t", "api_version": f"{V1}beta1"}, "it returned the apiVersion"),
        ({}, {"clientKeyData": "k"}, "only one of clientCertificateData and clientKeyData"),
        ({}, {"token": "t", "expirationTimestamp": "soon"}, "not an ExecCredential"),
        ({}, {"token": "a\nb"}, "line break"),
    ],
)
async def test_a_plugins_failure_is_named(servers, plugin, fields, status, message):
    server = await servers.api()
    if status is not None:
        plugin.returns(**status)
    with pytest.raises(ApiError, match=f"the credential plugin .*{message}"):
        await (await servers.client(server, plugin.user(**fields))).get("/")
    assert not server.requests


async def test_an_oidc_token_is_used_until_it_expires(servers, clock):
    server = await servers.api()
    clock.now = 990
    token = "e30." + base64.urlsafe_b64encode(b'{"exp": 1000}').decode().rstrip("=") + ".signature"
    client = await servers.client(server, {"auth-provider": {"name": "oidc", "config": {"id-token": token}}})
    await client.get("/")
    clock.now = 1000
    with pytest.raises(ApiError, match="has expired; run any kubectl command"):
        await client.get("/")
    assert server.sent("Authorization") == [f"Bearer {token}"]
