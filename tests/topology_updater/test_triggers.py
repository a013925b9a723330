import asyncio
import contextlib
import itertools

from nfd.topology_updater.triggers import ScanResult, scan_on_triggers
from tests.clock import run_on_jumping_clock


def scans(interval, *, events=(), results=(), takes=0, until=200):
    """When each scan started, and whether the timer was due."""

    async def run():
        loop, changed, started, script = asyncio.get_running_loop(), asyncio.Event(), [], iter(results)

        async def scan(is_due):
            started.append((round(loop.time(), 2), is_due))
            await asyncio.sleep(takes)
            return next(script, ScanResult.DONE)

        for deadline in events:
            loop.call_at(deadline, changed.set)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(scan_on_triggers(changed, scan, interval), until)
        return started

    return run_on_jumping_clock(run())


def test_the_first_scan_is_at_start_and_events_do_not_delay_the_timer():
    assert scans(60, events=[50], until=130) == [(0, True), (50, False), (60, True), (120, True)]


def test_without_a_timer_only_events_count():
    assert scans(0, events=[7]) == scans(-1, events=[7]) == [(0, True), (7, False)]


def test_a_burst_merges_but_a_scan_starts_after_its_last_event():
    assert scans(0, events=[5, 5.1, 5.2, 5.9], takes=1) == [(0, True), (5, False), (6.05, False)]


def test_a_storm_of_events_stays_below_the_kubelets_rate_limit():
    assert len(scans(0, events=[step / 1000 for step in range(1000)])) <= 22


def test_a_failure_is_retried_soon_and_ever_more_slowly_until_it_ends():
    moments = [deadline for deadline, _ in scans(3600, results=[ScanResult.FAILED] * 9)]
    waits = [later - earlier for earlier, later in itertools.pairwise(moments)]
    assert len(waits) == 9
    assert waits[0] <= 0.5 < 7 < waits[-1] <= 15.01


def test_a_new_kubelet_is_asked_again_while_it_learns_of_its_pods():
    assert [deadline for deadline, _ in scans(0, results=[ScanResult.KUBELET_RESTARTED])] == [0, 1, 2, 4, 8, 16, 32, 64]
