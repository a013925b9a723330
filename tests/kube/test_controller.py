import asyncio
import itertools

from nfd.kube.controller import Controller, Result
from nfd.kube.errors import api_error
from tests.clock import run_on_jumping_clock


def handled_in(seconds, prepare, handle=None, workers=1):
    """Returns the time and key of each reconcile."""
    starts = []

    async def main():
        loop = asyncio.get_running_loop()

        async def record(key):
            starts.append((loop.time(), key))
            return await (handle(key) if handle else asyncio.sleep(1)) or Result()

        controller = Controller("Thing", record, workers)
        prepare(controller.queue)
        running = asyncio.create_task(controller.run())
        await asyncio.sleep(seconds)
        running.cancel()

    run_on_jumping_clock(main())
    return starts


def test_bursts_merge_and_priority_keys_go_first():
    def prepare(queue):
        for key in "abcab":
            queue.add(key)
        queue.add("c", priority=True)
        queue.add("c")

    assert handled_in(10, prepare) == [(0, "c"), (1, "a"), (2, "b")]


def test_a_key_added_while_it_is_handled_runs_again_but_never_twice_at_once():
    def prepare(queue):
        queue.add("a")
        for moment in (0.2, 0.4):
            asyncio.get_running_loop().call_later(moment, queue.add, "a")

    assert handled_in(10, prepare, workers=3) == [(0, "a"), (1, "a")]


def test_the_earliest_delay_counts():
    assert handled_in(10, lambda queue: [queue.add_after("a", seconds) for seconds in (5, 2, 7)]) == [(2, "a")]


def test_failures_back_off_up_to_a_minute_and_hold_up_no_other_key():
    async def handle(key):
        if key == "bad":
            raise api_error(500, "no")

    starts = handled_in(600, lambda queue: [queue.add("bad"), queue.add("good")], handle)
    times = [time for time, key in starts if key == "bad"]
    waits = [later - earlier for earlier, later in itertools.pairwise(times)]
    assert (0, "good") in starts
    assert waits[0] <= 0.05 and all(30 <= wait <= 60 for wait in waits[11:]) and len(waits) > 15


def test_retry_after_is_obeyed():
    async def handle(key):
        raise api_error(429, "busy", retry_after=7)

    assert handled_in(20, lambda queue: queue.add("a"), handle) == [(0, "a"), (7, "a"), (14, "a")]


def test_a_result_can_ask_for_another_reconcile():
    async def handle(key):
        return Result(requeue_after=8)

    assert handled_in(20, lambda queue: queue.add("a"), handle) == [(0, "a"), (8, "a"), (16, "a")]
