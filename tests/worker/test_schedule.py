import asyncio
import itertools
import math

import pytest

from nfd.api.features import Features, FlagSet, Instance, InstanceSet, NodeFeatureSpec
from nfd.discovery.worker_config import PodInterfaces, drop_unpublished
from nfd.kube.errors import ApiError, Forbidden, api_error
from nfd.kube.retry import retry_forever
from nfd.worker.publisher import WriteDebouncer
from nfd.worker.schedule import EVERYTHING, LatestValueQueue, PassRequests, now, passes
from tests.clock import run_on_jumping_clock


def looks(*, interval, until, changes=(), takes=(), hold_ends=0, prefix="local."):
    """When full passes start, and when features.d alone is read."""
    seen = {False: [], True: []}

    async def run():
        requests = PassRequests()
        durations = iter(takes)
        for moment in changes:
            asyncio.get_running_loop().call_at(moment, requests.add, prefix)
        async with asyncio.timeout(until):
            async for prefixes in passes(interval, requests, lambda: hold_ends if now() < hold_ends else math.inf):
                seen[EVERYTHING not in prefixes].append(round(now(), 2))
                await asyncio.sleep(next(durations, 0.25))

    with pytest.raises(TimeoutError):
        run_on_jumping_clock(run())
    return seen[False], seen[True]


def test_passes_keep_a_fixed_rate():
    assert looks(interval=60, until=200, changes=[30]) == ([0, 60, 120, 180], [30.1])


def test_a_request_for_everything_starts_a_pass_at_once_and_does_not_move_the_timed_ones():
    assert looks(interval=60, until=130, changes=[30], prefix=EVERYTHING) == ([0, 30, 60, 120], [])


def test_a_slow_pass_is_not_made_up_for():
    assert looks(interval=10, until=45, takes=[25]) == ([0, 30, 40], [])


def test_without_an_interval_changes_and_the_end_of_a_hold_still_count():
    assert looks(interval=None, until=9999, changes=[5], hold_ends=305) == ([0, 305], [5.1])


def test_a_burst_is_read_once_and_a_change_during_a_read_is_read_again():
    assert looks(interval=60, until=50, changes=[1, 1.05, 1.15, 1.4])[1] == [1.3, 1.65]


def test_endless_changes_starve_neither_kind_of_pass():
    full, local = looks(interval=5, until=12, changes=[step / 20 for step in range(20, 240)])
    assert len(full) == 3 and max(later - earlier for earlier, later in itertools.pairwise(local)) < 1.2


def test_an_outage_is_retried_ever_more_slowly_and_then_the_latest_value_is_sent():
    sent = []

    async def send(value, time):
        sent.append((value, time))
        if time < 300:
            raise api_error(0, "refused")
        return 1000 if time < 1000 else None

    async def run():
        queue = LatestValueQueue()
        delivery = asyncio.create_task(queue.deliver(send))
        for value in range(100):
            await queue.put(value)
            await asyncio.sleep(1)
        assert now() == 100
        await asyncio.sleep(5000)
        delivery.cancel()

    run_on_jumping_clock(run())
    waits = [later - earlier for (_, earlier), (_, later) in itertools.pairwise(sent[:-1])]
    assert 0.5 <= waits[0] <= 1 and all(15 <= wait <= 30 for wait in waits[5:]) and len(set(waits)) == len(waits)
    assert sent[-2][0] == 99 and sent[-1] == (99, 1000)


def test_passes_do_not_run_ahead_of_a_slow_server():
    async def run():
        queue = LatestValueQueue()
        delivery = asyncio.create_task(queue.deliver(lambda value, time: asyncio.sleep(7)))
        await queue.put("spec")
        delivery.cancel()
        return now()

    assert run_on_jumping_clock(run()) == 7


def test_a_final_error_is_not_retried():
    async def refuse():
        raise api_error(403, "forbidden")

    with pytest.raises(ApiError):
        run_on_jumping_clock(retry_forever("access", refuse, fatal=(Forbidden,)))


def spec(*interfaces, **labels):
    virtual = InstanceSet([Instance({"name": name}) for name in interfaces])
    return NodeFeatureSpec(Features(instances={"network.virtual": virtual}), labels)


def test_pod_interfaces_wait_from_their_first_change():
    stored, waiting = spec("lo", "veth1"), WriteDebouncer(PodInterfaces())
    assert not waiting.needs_write(stored, spec("lo", "veth2"), 100)
    assert not waiting.needs_write(stored, spec("cali3", "lo"), 3699)
    assert waiting.due == 3700 and waiting.needs_write(stored, spec("lo"), 3700)
    assert not waiting.needs_write(stored, stored, 3701) and waiting.due is None


@pytest.mark.parametrize(
    ("settings", "desired"),
    [
        (PodInterfaces(), spec("bond0", "veth1")),
        (PodInterfaces(), spec("veth1", label="new")),
        (PodInterfaces(max_delay=0), spec("veth1")),
        (PodInterfaces(patterns=["pod*"]), spec("veth1")),
    ],
)
def test_other_changes_do_not_wait(settings, desired):
    assert WriteDebouncer(settings).needs_write(spec(), desired, 0)


def test_features_are_withheld_by_name_or_prefix():
    features = Features({name: FlagSet() for name in ("cpu.cpuid", "kernel.a", "kernel.b", "pci.device")})
    assert drop_unpublished(features, ["cpu*", "kernel.a", "pci", "*.b"]).flags.keys() == {"kernel.b", "pci.device"}
