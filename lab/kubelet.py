"""A node for the updater to look at: sysfs in a folder, and a stand-in kubelet that speaks real gRPC."""

import contextlib
import http.server
import os
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

from google.protobuf.json_format import ParseDict

from nfd.topology_updater import podresources_pb2 as wire

os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")  # The updater is started by fork and exec.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")

import grpc

GIB = 2**30
KUBELET_CONFIG = """\
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
topologyManagerPolicy: single-numa-node
"""


def write(path, text):
    """As the kubelet saves a file: beside it, then renamed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_name(".new").write_text(text)
    path.with_name(".new").rename(path)


def write_sysfs(root, cpus_by_node, gibibytes=8):
    """Each node has that much memory, 512 huge pages of 2 MiB among it."""
    system = root / "sys/devices/system"
    for node, cpus in cpus_by_node.items():
        folder = system / f"node/node{node}"
        write(folder / "distance", " ".join("10" if other == node else "21" for other in sorted(cpus_by_node)) + "\n")
        write(folder / "meminfo", f"Node {node} MemTotal:       {gibibytes * 2**20} kB\nNode {node} MemFree: 1 kB\n")
        write(folder / "hugepages/hugepages-2048kB/nr_hugepages", "512\n")
        for cpu in cpus:
            write(system / f"cpu/cpu{cpu}/online", "1\n")
            (folder / f"cpu{cpu}").symlink_to(f"../../cpu/cpu{cpu}")


def memory(size, *nodes, kind="memory"):
    return {"memory_type": kind, "size": size, "topology": {"nodes": [{"ID": node} for node in nodes]}}


def device(resource, id, *nodes):
    return {"resource_name": resource, "device_ids": [id], "topology": {"nodes": [{"ID": node} for node in nodes]}}


def pod(name, namespace="default", **held):
    return {"namespace": namespace, "name": name, "containers": [held]}


class Machine:
    """Set `allocatable` and `pods` at any time, or `list_reply` to bytes or a gRPC status that List answers with."""

    def __init__(self, root, cpus_by_node=None, gibibytes=8):
        cpus_by_node = cpus_by_node or {0: range(4), 1: range(4, 8)}
        write_sysfs(root, cpus_by_node, gibibytes)
        self.root, self.state = root, root / "var/lib/kubelet"
        self.config, self.socket = self.state / "config.yaml", root / "k.sock"
        write(self.config, KUBELET_CONFIG)
        self.allocatable = {
            "cpu_ids": [cpu for cpus in cpus_by_node.values() for cpu in cpus if cpu],
            "memory": [memory((gibibytes - 2) * GIB, node) for node in cpus_by_node],
            "devices": [],
        }
        self.pods, self.list_reply, self.lists = [], None, 0
        self._server = None

    def __enter__(self):
        self.start_kubelet()
        return self

    def __exit__(self, *_):
        self.stop_kubelet()

    @property
    def flags(self):
        paths = {"host-root": self.root, "podresources-socket": self.socket, "config": self.root / "updater.conf"}
        return [f"-kubelet-config-uri=file://{self.config}", *(f"-{name}={path}" for name, path in paths.items())]

    def start_kubelet(self):
        methods = {"List": self._list, "GetAllocatableResources": self._allocatable}
        handlers = {name: grpc.unary_unary_rpc_method_handler(method) for name, method in methods.items()}
        service = grpc.method_handlers_generic_handler("v1.PodResourcesLister", handlers)
        self._server = grpc.server(ThreadPoolExecutor(1), [service])
        self._server.add_insecure_port(f"unix:{self.socket}")
        self._server.start()

    def stop_kubelet(self):
        self._server.stop(None).wait()

    def _allocatable(self, *_):
        return ParseDict(self.allocatable, wire.AllocatableResourcesResponse()).SerializeToString()

    def _list(self, _, context):
        reply = self.list_reply
        if reply is None:
            reply = ParseDict({"pod_resources": self.pods}, wire.ListPodResourcesResponse()).SerializeToString()
        self.lists += 1
        return reply if isinstance(reply, bytes) else context.abort(reply, "not now")


def certificate(stem, signed_by=None, address="127.0.0.1"):
    """Writes STEM.crt and STEM.key. The certificate signs itself, unless another stem is given."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    request = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={stem.name}".split()
    request += ["-addext", f"subjectAltName=IP:{address}", "-keyout", f"{stem}.key", "-out", f"{stem}.crt"]
    if signed_by:
        request += ["-CA", f"{signed_by}.crt", "-CAkey", f"{signed_by}.key"]
    subprocess.run(request, check=True, capture_output=True)
    return stem


@contextlib.contextmanager
def configz(stem, pages, received=None):
    """The kubelet's HTTPS port with that certificate, as a URI.

    `pages` has the reply, or an HTTP status, for each token that it knows. The list `received` collects the tokens.
    """

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            token = self.headers["Authorization"].removeprefix("Bearer ")
            if received is not None:
                received.append(token)
            page = pages.get(token, 401)
            is_refused = isinstance(page, int)
            self.send_response(page if is_refused else 200)
            self.end_headers()
            self.wfile.write(b"" if is_refused else page)

        def log_message(self, *_):
            pass

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(f"{stem}.crt", f"{stem}.key")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"https://127.0.0.1:{server.server_port}/configz"
        finally:
            server.shutdown()
