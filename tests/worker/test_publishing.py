"""What takes too long to show on a real API server, on a driven clock."""

import asyncio
import contextlib
from types import SimpleNamespace

import msgspec
from prometheus_client import CollectorRegistry

from nfd.api.features import NodeFeatureSpec
from nfd.daemon.readiness import Readiness
from nfd.discovery.worker_config import PodInterfaces, load_config
from nfd.kube.errors import api_error
from nfd.worker.discovery_runner import DiscoveryRunner
from nfd.worker.identity import Identity
from nfd.worker.publisher import CONFIRM_SECONDS, Publisher
from nfd.worker.run import Destination, run_forever
from tests.hosts import SERVER, host_of


class Server(contextlib.nullcontext):
    """Stores one object. Its cache keeps the first version for good."""

    def __init__(self):
        super().__init__()
        self.stored = None
        self.cached = None
        self.writes = SimpleNamespace(are_refused=False, attempted=asyncio.Event())

    async def get(self, _path):
        return self.stored

    async def request(self, method, _path, body=None, *, params=None, accept):
        if method != "GET":
            self.writes.attempted.set()
            if self.writes.are_refused:
                raise api_error(500, "refused")
            self.stored = body
            self.cached = self.cached or body
        if found := self.cached if params else self.stored:
            return found
        raise api_error(404, "not found")


async def test_a_cache_that_is_stuck_puts_a_repair_off_for_an_hour_at_most():
    server = Server()
    publisher = Publisher(server, Identity("n1", "nfd").metadata(), PodInterfaces())
    spec = NodeFeatureSpec(labels={"a": "b"})
    await publisher.publish(spec, 0, {})
    server.stored = None
    await publisher.publish(spec, CONFIRM_SECONDS - 1, {})
    assert server.stored is None
    await publisher.publish(spec, CONFIRM_SECONDS, {})
    assert msgspec.json.decode(server.stored)["spec"]["labels"] == spec.labels


async def test_it_is_not_ready_after_thirty_seconds_of_failing_writes(tmp_path):
    times = [0]
    readiness = Readiness(lambda: times[-1])
    readiness.started()
    server = Server()
    server.writes.are_refused = True
    config = load_config([], device_events=False)
    runner = DiscoveryRunner(host_of(tmp_path, SERVER), config, CollectorRegistry(), readiness)
    worker = asyncio.create_task(run_forever(runner, Destination(server, Identity("n1", "nfd")), config, readiness))
    await server.writes.attempted.wait()
    times.append(29)
    assert readiness.problem() is None
    times.append(30)
    assert readiness.problem() == "publishing the NodeFeature keeps failing"
    server.writes.are_refused = False
    server.writes.attempted.clear()
    await server.writes.attempted.wait()
    assert readiness.problem() is None
    worker.cancel()
