"""HTTPS servers and proxies on loopback, with certificates like those of real clusters."""

import asyncio
import contextlib
import json
import ssl
import subprocess
from dataclasses import dataclass, field

from aiohttp import web

from nfd.kube.client import Client
from nfd.kube.config import load_kubeconfig

_CA = "basicConstraints=critical,CA:TRUE\n"
_SIGNS = "keyUsage=critical,keyCertSign\n"
_NAMES = "subjectAltName=IP:127.0.0.1,DNS:localhost,DNS:api.test\n"
_NO_IDS = "subjectKeyIdentifier=none\nauthorityKeyIdentifier=none\n"
_CERTIFICATES = [  # Each has a name, an issuer and extensions.
    ("ca", None, _CA + _SIGNS),
    ("server", "ca", _NAMES),
    ("localhost", "ca", "extendedKeyUsage=serverAuth\n"),  # Its name is only in the Common Name.
    ("alice", "ca", "extendedKeyUsage=clientAuth\n"),
    ("bob", "ca", "extendedKeyUsage=clientAuth\n"),
    ("ca-without-ids", None, _CA + _SIGNS + _NO_IDS),
    ("server-without-ids", "ca-without-ids", _NAMES + _NO_IDS),
    ("ca-without-usage", None, _CA),
    ("server-without-usage", "ca-without-usage", _NAMES),
    ("ca-intermediate", "ca", _CA + _SIGNS),
    ("server-intermediate", "ca-intermediate", _NAMES),
]


def make_certificates(directory):
    (directory / "request.cnf").write_text("[req]\ndistinguished_name=name\n[name]\n")
    for name, issuer, extensions in _CERTIFICATES:
        (directory / "extensions").write_text(extensions)
        key = f"-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key"
        signer = f"-CA {issuer}.crt -CAkey {issuer}.key" if issuer else f"-signkey {name}.key"
        for command in (
            f"req -config request.cnf -new {key} -subj /CN={name} -out request",
            f"x509 -req -in request {signer} -days 2 -extfile extensions -out {name}.crt",
        ):
            subprocess.run(["openssl", *command.split()], cwd=directory, check=True, capture_output=True)


@dataclass
class Server:
    """Answers with `replies` first, and then with 200. A reply is a status and headers, or None to hang up."""

    url: str = ""
    replies: list = field(default_factory=list)
    requests: list = field(default_factory=list)
    common_names: list = field(default_factory=list)
    """The name in each request's client certificate, or None."""

    def sent(self, header):
        return [request.headers.get(header) for request in self.requests]

    async def respond(self, request):
        await request.read()
        certificate = request.get_extra_info("peercert")
        self.requests.append(request)
        self.common_names.append(certificate["subject"][0][0][1] if certificate else None)
        reply = self.replies.pop(0) if self.replies else (200, {})
        if reply is None:
            request.transport.abort()
            return web.Response()
        response = web.json_response({"code": reply[0]}, status=reply[0], headers=reply[1])
        response.enable_compression()
        return response


@dataclass
class Proxy:
    """Speaks HTTP CONNECT or SOCKS5, and records each handshake. It connects to one port, whatever it is asked for."""

    scheme: str
    target_port: int
    address: str = ""
    refuses: bool = False
    handshakes: list = field(default_factory=list)

    async def serve(self, reader, writer):
        with contextlib.closing(writer):
            await (self._socks if self.scheme == "socks5" else self._connect)(reader, writer)
            if not self.refuses:
                far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self.target_port)
                await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))

    async def _connect(self, reader, writer):
        self.handshakes.append(await reader.readuntil(b"\r\n\r\n"))
        writer.write(b"HTTP/1.1 403 Forbidden\r\n\r\n" if self.refuses else b"HTTP/1.1 200 OK\r\n\r\n")

    async def _socks(self, reader, writer):
        has_password = 2 in (await reader.read(300))[2:]
        writer.write(b"\5\2" if has_password else b"\5\0")
        login = b""
        if has_password:
            login = await reader.read(600)
            writer.write(b"\1\0")
        self.handshakes.append(login + await reader.read(300))
        writer.write(bytes([5, 2 if self.refuses else 0, 0, 1]) + bytes(6))


async def _copy(reader, writer):
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)


class Servers(contextlib.AsyncExitStack):
    """Starts servers, proxies and clients, and closes them all at its exit."""

    def __init__(self, certificates, directory):
        super().__init__()
        self.certificates, self.directory = certificates, directory

    async def api(self, certificate="server"):
        """Returns a new server, which speaks plain HTTP if there is no certificate."""
        server = Server()
        runner = web.ServerRunner(web.Server(server.respond), shutdown_timeout=0.1)
        await runner.setup()
        self.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=self._tls(certificate) if certificate else None).start()
        server.url = f"{'https' if certificate else 'http'}://127.0.0.1:{runner.addresses[0][1]}"
        return server

    async def proxy(self, scheme, target):
        proxy = Proxy(scheme, int(target.url.rpartition(":")[2]))
        listener = await asyncio.start_server(
            proxy.serve, "127.0.0.1", ssl=self._tls("server") if scheme == "https" else None
        )
        self.callback(listener.close)
        proxy.address = f"127.0.0.1:{listener.sockets[0].getsockname()[1]}"
        return proxy

    def kubeconfig(self, server, user=None, cluster=None):
        trust = {"server": server.url, "certificate-authority": str(self.certificates / "ca.crt")}
        content = {
            "current-context": "x",
            "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": trust | (cluster or {})}],
            "users": [{"name": "u", "user": user or {"token": "secret"}}],
        }
        (path := self.directory / "kubeconfig").write_text(json.dumps(content))
        return str(path)

    async def client(self, server, user=None, cluster=None):
        return await self.enter_async_context(Client(load_kubeconfig(self.kubeconfig(server, user, cluster))))

    def _tls(self, name):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificates / f"{name}.crt", self.certificates / f"{name}.key")
        context.verify_mode = ssl.CERT_OPTIONAL
        context.load_verify_locations(self.certificates / "ca.crt")
        return context
