"""A registry stub on loopback, for what Debian's registry lacks: the referrers API, tokens, and failures."""

import json
import os
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.compat.images import Content, digest_of

INDEX = {"Content-Type": "application/vnd.oci.image.index.v1+json"}


class Stub(Content):
    def __init__(self, tls=None):
        super().__init__()
        self.referrers = {}
        self.requests = []
        self.intercept = lambda request: None
        """May answer a request, with its status, headers and body."""
        stub = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                stub.requests.append(self)
                status, headers, body = stub.intercept(self) or stub.serve(self.path)
                self.send_response(status)
                for name, value in {"Content-Length": len(body), **headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body if self.command == "GET" else b"")

            do_HEAD = do_GET

            def log_message(self, *arguments):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.handle_error = lambda *request: None  # A client that has had enough hangs up.
        if tls:
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        self.host = f"127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def serve(self, path):
        """Referrers come two to a page, and unfiltered."""
        path, _, query = path.partition("?")
        store, name = path.split("/")[-2:]
        if store == "referrers" and name in self.referrers:
            start, entries = int(query) if query.isdigit() else 0, self.referrers[name]
            link = {"Link": f'<{path}?{start + 2}>; rel="next"'} if entries[start + 2 :] else {}
            return 200, INDEX | link, json.dumps({"manifests": entries[start : start + 2]}).encode()
        content = {"blobs": self.blobs, "manifests": self.manifests}.get(store, {}).get(name)
        return (404, {}, b"") if content is None else (200, {"Docker-Content-Digest": digest_of(content)}, content)

    def publish(self, *artifacts):
        self.referrers[self.image("v1")["digest"]] = artifacts

    @property
    def authorizations(self):
        return [request.headers["Authorization"] for request in self.requests]


def serving(made):
    yield made
    made.server.shutdown()
    made.server.server_close()


@pytest.fixture
def stub():
    yield from serving(Stub())


@pytest.fixture
def elsewhere():
    yield from serving(Stub())


@pytest.fixture
def secure_stub(certificate, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, certificate.with_name("key"))
    yield from serving(Stub(tls))


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """For 127.0.0.1. The file `key` is beside it."""
    folder = tmp_path_factory.mktemp("tls")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out certificate"
    command += " -subj /CN=registry -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder / "certificate"


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith(("_proxy", "_color")) or name == "NODE_NAME":
            monkeypatch.delenv(name)
