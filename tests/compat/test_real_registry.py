"""Against Debian's docker-registry, with TLS and a password. It has no referrers API, so specs are found by tag."""

import json
import os
import re
import shutil
import ssl
import subprocess
import time
import urllib.request

import pytest

from nfd.compat.artifact import fetch_spec
from nfd.compat.reference import Platform, parse_reference
from nfd.compat.registry import Credentials, RegistryError
from tests.compat.images import Content

USER = Credentials("user", "secret")
HTPASSWD = "user:$2y$04$NFcLElXZyGvrqcaGfNHSeORyHi5ysQv973gDghaNlDS7C1zJFP496"


@pytest.fixture(scope="module")
def registry(tmp_path_factory, certificate):
    if not shutil.which("docker-registry"):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs `apt-get install docker-registry`")
    folder = tmp_path_factory.mktemp("registry")
    tls = {"certificate": str(certificate), "key": str(certificate.with_name("key"))}
    (folder / "htpasswd").write_text(HTPASSWD)
    config = {
        "version": "0.1",
        "storage": {"inmemory": {}},
        "http": {"addr": "127.0.0.1:0", "tls": tls},
        "auth": {"htpasswd": {"realm": "test", "path": "htpasswd"}},
    }
    (folder / "config").write_text(json.dumps(config))
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(["docker-registry", "serve", "config"], cwd=folder, stdout=log, stderr=log) as process,
    ):
        try:
            deadline = time.monotonic() + 60
            while not (listening := re.search(r"listening on ([\d.:]+)", said := (folder / "log").read_text())):
                assert process.poll() is None and time.monotonic() < deadline, said
                time.sleep(0.05)
            push(listening[1], certificate)
            yield listening[1]
        finally:
            process.kill()


def push(host, certificate):
    content = Content()
    amd64, arm64 = content.image("single"), content.image("bare", "arm64")
    newer, older = (
        content.artifact(b"newer", "2025-02-01T00:00:00Z"),
        content.artifact(b"older", "2025-01-01T00:00:00Z"),
    )
    content.attach_by_tag(amd64, newer, older)
    content.attach_by_tag(content.index("multi", arm64, amd64), content.artifact(b"of the index"))
    tls = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=certificate))
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), tls)

    def send(method, url, body=b"", content_type="application/octet-stream"):
        headers = {"Authorization": USER.basic, "Content-Type": content_type}
        with opener.open(urllib.request.Request(url, body, headers, method=method), timeout=60) as reply:
            return reply.headers

    for digest, blob in content.blobs.items():
        upload = send("POST", f"https://{host}/v2/app/blobs/uploads/")["Location"]
        send("PUT", f"{upload}&digest={digest}", blob)
    for name, manifest in content.manifests.items():
        send("PUT", f"https://{host}/v2/app/manifests/{name}", manifest, json.loads(manifest)["mediaType"])


@pytest.fixture
def fetch(registry, certificate, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    return lambda version, platform=None, credentials=USER: fetch_spec(
        parse_reference(f"{registry}/app{version}"), platform, credentials, plain_http=False
    )


@pytest.mark.parametrize(
    ("version", "platform", "spec"),
    [
        (":single", None, b"newer"),
        (":single", Platform("linux", "amd64"), b"newer"),
        ("@" + Content().image()["digest"], None, b"newer"),
        (":multi", None, b"of the index"),
        (":multi", Platform("linux", "amd64"), b"newer"),
    ],
)
async def test_the_spec_is_found(fetch, version, platform, spec):
    assert await fetch(version, platform) == spec


@pytest.mark.parametrize(
    ("version", "credentials", "cause"),
    [
        (":bare", USER, "compatibility artifact not found"),
        (":other", USER, "/app:other: not found"),
        (":single", Credentials(), "asks for --registry-username"),
        (":single", Credentials("user", "wrong"), "401 Unauthorized"),
    ],
)
async def test_failure(fetch, version, credentials, cause):
    with pytest.raises(RegistryError, match=cause):
        await fetch(version, credentials=credentials)


async def test_an_unknown_certificate_is_refused(fetch, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(RegistryError, match="the TLS certificate is not trusted"):
        await fetch(":single")
