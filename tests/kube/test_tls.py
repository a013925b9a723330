"""The API server, registry and kubelet clients accept and refuse the certificates that Go does."""

import base64
from pathlib import Path

import pytest

from nfd.compat.reference import parse_reference
from nfd.compat.registry import Credentials, RegistryError, Repository
from nfd.formats.errors import UserError
from nfd.kube.errors import ApiError
from nfd.kube.kubelet import KubeletIdentity, get_from_kubelet

VARIANTS = ["", "-without-ids", "-without-usage", "-intermediate"]


async def ask_registry(server):
    image = parse_reference(f"{server.url.removeprefix('https://')}/app:v1")
    async with Repository(image, Credentials(), plain_http=False) as repository:
        return (await repository.request("GET", "tags")).response.status


@pytest.mark.parametrize("variant", VARIANTS)
async def test_the_authorities_of_old_clusters_are_accepted(servers, certificates, monkeypatch, variant):
    server, ca = await servers.api(f"server{variant}"), str(certificates / f"ca{variant}.crt")
    assert await (await servers.client(server, cluster={"certificate-authority": ca})).get("/")
    monkeypatch.setenv("SSL_CERT_FILE", ca)
    assert await ask_registry(server) == 200
    assert await get_from_kubelet(server.url, "kubelet", KubeletIdentity(cluster_ca=Path(ca).read_bytes()))
    assert server.sent("Authorization") == ["Bearer secret", None, "Bearer kubelet"]


@pytest.mark.parametrize(
    ("certificate", "cluster"),
    [
        ("server-without-ids", {}),
        ("server", {"tls-server-name": "other.test"}),
        ("localhost", {"tls-server-name": "localhost"}),
        ("server", {"certificate-authority": None}),
    ],
)
async def test_a_wrong_authority_or_name_is_refused_before_the_token_is_sent(servers, certificate, cluster):
    server = await servers.api(certificate)
    with pytest.raises(ApiError, match=f"cannot reach {server.url}: the TLS certificate is not trusted"):
        await (await servers.client(server, cluster=cluster)).get("/")
    assert not server.requests


async def test_a_registry_with_a_wrong_authority_is_refused(servers, certificates, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificates / "ca-without-ids.crt"))
    with pytest.raises(RegistryError, match="the TLS certificate is not trusted"):
        await ask_registry(await servers.api())


async def test_verification_can_be_switched_off(servers):
    cluster = {"certificate-authority": None, "insecure-skip-tls-verify": True}
    assert await (await servers.client(await servers.api("server-without-ids"), cluster=cluster)).get("/")


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
async def test_data_fields_work_without_shared_memory_and_leave_no_file(servers, certificates, monkeypatch, newline):
    def data(name):
        return base64.b64encode((certificates / name).read_bytes().replace(b"\n", newline)).decode()

    (temporary := servers.directory / "temporary").mkdir()
    monkeypatch.setattr("nfd.kube.tls._SHARED_MEMORY", str(temporary / "missing"))
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    server = await servers.api()
    user = {"client-certificate-data": data("alice.crt"), "client-key-data": data("alice.key")}
    cluster = {"certificate-authority": None, "certificate-authority-data": data("ca.crt")}
    await (await servers.client(server, user, cluster)).get("/")
    assert (server.common_names, list(temporary.iterdir())) == (["alice"], [])


async def test_a_key_of_another_certificate_is_named(servers, certificates):
    user = {"client-certificate": str(certificates / "alice.crt"), "client-key": str(certificates / "bob.key")}
    with pytest.raises(UserError, match=r"kubeconfig: .*not a matching, unencrypted PEM pair"):
        await servers.client(await servers.api(), user)
