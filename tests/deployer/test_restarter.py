"""The restarter's timing, on a clock that jumps. Timestamps are stood in for by numbers of equal width."""

import asyncio
import itertools

from nfd.deployer.objects import make
from nfd.deployer.restarter import Restarter
from nfd.kube.errors import ApiError
from tests.clock import run_on_jumping_clock

CREATED = "0100"


class FakeCluster:
    def __init__(self, joins, outage=()):
        self.joins = joins
        self.outage = outage
        self.restarts = []
        self.template = {"metadata": {}}
        self.start = asyncio.get_running_loop().time()

    @property
    def now(self):
        return int(CREATED) + int(asyncio.get_running_loop().time() - self.start)

    async def read(self, _):
        if self.now in self.outage:
            raise ApiError(0, "no answer")
        return {"metadata": {"creationTimestamp": CREATED}, "spec": {"template": self.template}}

    async def items(self, *_, **__):
        return [{"metadata": {"creationTimestamp": f"{time:04}"}} for time in self.joins if time <= self.now]

    async def patch(self, _, patch):
        self.template = patch["spec"]["template"]
        self.restarts.append(self.now)


def restarts(joins, outage=()):
    """The times of the restarts. The restarter itself is replaced half-way."""

    async def run():
        cluster = FakeCluster(joins, outage)
        for _ in range(2):
            task = asyncio.create_task(Restarter(cluster, make("Deployment", "s", "n"), 5).run())
            await asyncio.sleep(1000)
            task.cancel()
        return cluster.restarts

    return run_on_jumping_clock(run())


def test_nodes_from_before_the_scheduler_restart_nothing():
    assert restarts([]) == restarts([1, 99]) == []


def test_a_pool_that_joins_together_restarts_it_once():
    assert restarts([201, 203, 209]) == [211]


def test_nodes_that_keep_joining_restart_it_once_a_minute_and_the_last_is_not_missed():
    times = restarts(range(200, 500, 3))
    assert min(later - earlier for earlier, later in itertools.pairwise(times)) >= 60
    assert 498 < times[-1] < 570


def test_an_outage_only_delays_it():
    assert restarts([201], outage=range(150, 300)) == [306]
