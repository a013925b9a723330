"""A proxy on loopback in front of the real API server, which can refuse requests and starve or expire watches."""

import http.client
import json
import socket
import ssl
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Proxy(ThreadingHTTPServer):
    """`refuse(method, target)` may return a status to answer with. `seen` and `refused` list (method, target)."""

    def __init__(self, cluster):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.cluster, self.seen, self.refused = cluster, [], []
        self.refuse = lambda method, target: None
        self._watches, self._starved, self._expired = {}, set(), set()
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(cluster.folder / "tls.crt", cluster.folder / "tls.key")
        self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.expire_watches()
        self.server_close()

    def kubeconfig(self, user="admin"):
        config = json.loads(self.cluster.kubeconfig(user).read_text())
        config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{self.server_port}"
        (path := self.cluster.folder / f"proxy-{self.server_port}-{user}").write_text(json.dumps(config))
        return path

    def heal(self):
        self.refuse = lambda method, target: None

    def watched(self):
        return set(self._watches.values())

    def starve_watches(self):
        """The open watches stay open, and carry nothing more."""
        self._starved.update(self._watches)

    def expire_watches(self):
        """The open watches end, and cannot be resumed until their collection has been listed again."""
        for upstream, path in list(self._watches.items()):
            self._expired.add(path)
            with suppress(OSError):
                socket.socket.shutdown(upstream, socket.SHUT_RDWR)

    def handle_error(self, *_):
        """Clients get killed in mid-request on purpose."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _serve(self):
        proxy, path, is_watch = self.server, self.path.partition("?")[0], "watch=true" in self.path
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        proxy.seen.append((self.command, self.path))
        if status := proxy.refuse(self.command, self.path):
            proxy.refused.append((self.command, self.path))
            self._answer(status, {"kind": "Status", "code": status, "message": "refused by the test"})
        elif is_watch and path in proxy._expired:
            self._answer(200, {"type": "ERROR", "object": {"kind": "Status", "code": 410}})
        else:
            proxy._expired.discard(path)
            self._relay(body, path if is_watch else None)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve

    def _answer(self, status, body):
        payload = json.dumps(body).encode() + b"\n"
        self.send_response(status)
        self.send_header("Content-Length", str(len(payload)))
        if status == 429:
            self.send_header("Retry-After", "2")
        self.end_headers()
        self.wfile.write(payload)

    def _relay(self, body, watched):
        proxy = self.server
        tls = ssl.create_default_context(cafile=proxy.cluster.folder / "tls.crt")
        connection = http.client.HTTPSConnection("127.0.0.1", proxy.cluster.port, context=tls)
        connection.request(self.command, self.path, body or None, dict(self.headers))
        upstream, reply = connection.sock, connection.getresponse()
        if watched:
            proxy._watches[upstream] = watched
        try:
            self.send_response(reply.status)
            self.send_header("Transfer-Encoding", "chunked")
            self.end_headers()
            with suppress(OSError, http.client.HTTPException):
                while chunk := reply.read1(65536):
                    if upstream not in proxy._starved:
                        self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
            self.wfile.write(b"0\r\n\r\n")
        finally:
            proxy._watches.pop(upstream, None)
            connection.close()

    def log_message(self, *_):
        pass
