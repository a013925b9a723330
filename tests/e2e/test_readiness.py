"""A daemon that cannot do its work is healthy, so that it is not restarted, but it is not ready."""

import pytest

from lab.control_plane import wait_for
from lab.kubelet import Machine
from tests.hosts import SERVER, write_tree


@pytest.mark.parametrize(
    ("program", "refused_method"),
    [("nfd-master", "GET"), ("nfd-gc", "GET"), ("nfd-worker", "POST"), ("nfd-topology-updater", "POST")],
)
def test_a_daemon_is_ready_after_its_first_list_or_publication(
    cluster, proxy, tmp_path_factory, program, refused_method
):
    write_tree(host := tmp_path_factory.mktemp("host"), SERVER)
    proxy.refuse = lambda method, target: method == refused_method and 403
    with Machine(tmp_path_factory.mktemp("m")) as machine:
        flags = {
            "nfd-master": ["-config="],
            "nfd-gc": [],
            "nfd-worker": ["-config=", f"-host-root={host}"],
            "nfd-topology-updater": machine.flags,
        }
        daemon = cluster.start(program, *flags[program], kubeconfig=proxy.kubeconfig(), env={"NODE_NAME": "n1"})
        wait_for(lambda: len(proxy.refused) >= 2, 60, "refused requests")
        assert (daemon.get("/healthz"), daemon.get("/readyz")) == ("", None)
        proxy.heal()
        wait_for(lambda: daemon.get("/readyz") == "", 60, "/readyz")
