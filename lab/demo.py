"""`make demo`: the real worker and master label this machine's Node in a throw-away control plane."""

import re
import signal
import socket
import sys
import tempfile
from pathlib import Path

from lab.cluster import Cluster, Json
from lab.control_plane import wait_for
from nfd.api import names
from nfd.cli.output import console, text

RULES = Path(__file__).resolve().parents[1] / "examples/rules.yaml"


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    out = console()
    name = re.sub(r"[^a-z0-9]+", "-", socket.gethostname().lower())[:63].strip("-") or "this-machine"
    out.print("1. Starting etcd and kube-apiserver on loopback, with pynfd's CRDs", style="bold")
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder)) as cluster:
        out.print(
            f"2. Registering this machine as the Node {name}, and running nfd-worker and nfd-master", style="bold"
        )
        cluster.request("POST", names.NODES, {"metadata": {"name": name}})
        cluster.start("nfd-master", "-config=")
        cluster.start("nfd-worker", "-config=", "-owner-refs=node", env={"NODE_NAME": name})
        discovered = _await_node(cluster, name, "metadata", "labels")["metadata"]["labels"]
        for key, value in discovered.items():
            out.print(text(f"   {key}={value}"), soft_wrap=True)

        out.print(f"3. Applying examples/{RULES.name}", style="bold")
        cluster.kubectl("apply", "-f", str(RULES))
        node = _await_node(cluster, name, "status", "capacity")
        for key, value in sorted(node["metadata"]["labels"].items() - discovered.items()):
            out.print("   new label    ", text(f"{key}={value}", "green"), soft_wrap=True)
        for key, value in node["status"]["capacity"].items():
            out.print("   new resource ", text(f"{key}: {value}", "green"), soft_wrap=True)
    out.print(
        f"4. The Node had {len(node['metadata']['labels'])} labels. Everything is stopped and removed.", style="bold"
    )


def _await_node(cluster: Cluster, name: str, section: str, field: str) -> Json:
    def once_it_has_the_field() -> Json | None:
        node = cluster.get(f"{names.NODES}/{name}")
        return node if node[section].get(field) else None

    try:
        return wait_for(once_it_has_the_field, 60, f"the Node's {field}")
    except TimeoutError as error:
        sys.exit("\n".join([str(error), *(daemon.log for daemon in cluster.daemons)]))


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
