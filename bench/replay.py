"""The master at sizes, and in bad cases, for which an API server would not fit on the machine.

The whole master runs, but its client is handed list pages, watch events and replies made up on the spot. Making them
up is left out of the CPU figures, and so are TLS and HTTP. `python -m bench.replay [CASE]...` prints the figures.
"""

import asyncio
import itertools
import json
import os
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from bench import model
from bench.process import memory_mb
from lab.cluster import NAMESPACE
from lab.merge_patch import merge_patch
from nfd.api import names
from nfd.daemon.readiness import Readiness
from nfd.engine.config import MasterSettings
from nfd.kube.client import Client
from nfd.master import group_controller
from nfd.master.main import tune_garbage_collector
from nfd.master.manager import Manager
from nfd.master.metrics import Metrics

GROUPS = names.NODE_FEATURE_GROUPS
_DISCOVERY = msgspec.json.encode(
    {"resources": [{"name": name, "verbs": ["create"]} for name in ("nodefeatures", "nodefeaturerules")]}
)


class Replay(Client):
    def __init__(
        self, nodes: int, rule_objects: int = 10, groups: int = 0, own_kernels: bool = False, shared: bool = False
    ) -> None:
        self.master = Manager(self, MasterSettings(namespace=NAMESPACE, groups=groups > 0), Metrics(), Readiness())
        self.figures: dict[str, Any] = {"nodes": nodes, "rules": 6 * rule_objects}
        parts: dict[str, model.Json] = {}
        for index in range(30 if shared else 0):
            model.share(model.node_feature(index), parts)

        def node_feature(index: int) -> model.Json:
            if index >= nodes:  # The shared objects come last, after all that refers to them.
                return list(parts.values())[index - nodes]
            whole = model.node_feature(index, own_kernel=own_kernels)
            return model.share(whole, {}) if shared else whole

        self._collections: dict[str, tuple[int, Callable[[int], model.Json]]] = {
            names.NODES: (nodes, model.node),
            names.NODE_FEATURES: (nodes + len(parts), node_feature),
            names.NODE_FEATURE_RULES: (rule_objects, model.rule_objects(rule_objects).__getitem__),
            GROUPS: (groups, model.group),
        }
        self._watches: dict[str, asyncio.Queue[bytes]] = defaultdict(asyncio.Queue)
        self._versions = itertools.count(1)
        self._own_cpu = self._longest_stall = 0.0
        self._writes = 0

    async def request(self, method: str, path: str, body: Any = None, *, params: Any = None, **_: Any) -> bytes:
        await asyncio.sleep(0)
        with self._uncounted():
            if method == "POST":  # An Event.
                return b"{}"
            if path == f"/apis/{names.API_VERSION}":
                return _DISCOVERY
            return self._page(path, params) if method == "GET" else self._patched(path, body)

    async def stream_lines(self, path: str, params: Any, _: str, __: float, opened: Any) -> AsyncIterator[bytes]:
        opened()
        end = asyncio.get_running_loop().time() + params["timeoutSeconds"]
        while True:
            try:
                async with asyncio.timeout_at(end):
                    line = await self._watches[path].get()
            except TimeoutError:
                return
            yield line

    def send(self, path: str, changed: model.Json) -> None:
        with self._uncounted():
            self._watches[path].put_nowait(msgspec.json.encode({"type": "MODIFIED", "object": self._stamped(changed)}))

    async def at_rest(self) -> None:
        def is_busy() -> bool:
            if not (controllers := self.master.controllers):
                return True
            waiting = len(self.master.handlers.uncompiled) + sum(queue.qsize() for queue in self._watches.values())
            waiting += len(controllers.nodes.controller.queue) + len(controllers.groups.controller.queue)
            return waiting > 0 or not controllers.nodes.all_nodes_decided

        calm = 0
        while calm < 10:  # An event needs a few turns of the loop to become queued work.
            began = self._counted_cpu()
            await asyncio.sleep(0.001 if is_busy() else 0)
            self._longest_stall = max(self._longest_stall, self._counted_cpu() - began)
            calm = 0 if is_busy() else calm + 1

    async def measure(self, phase: str, change: Callable[[], object] = lambda: None) -> None:
        cpu, self._writes, self._longest_stall = self._counted_cpu(), 0, 0
        change()
        await self.at_rest()
        spent, stall = round(self._counted_cpu() - cpu, 3), round(self._longest_stall * 1000)
        self.figures[phase] = {"cpu_seconds": spent, "writes": self._writes, "longest_stall_ms": stall}

    def _counted_cpu(self) -> float:
        return time.process_time() - self._own_cpu

    @contextmanager
    def _uncounted(self) -> Iterator[None]:
        began = time.process_time()
        yield
        self._own_cpu += time.process_time() - began

    def _stamped(self, item: model.Json) -> model.Json:
        return item | {"metadata": item["metadata"] | {"resourceVersion": str(next(self._versions))}}

    def _page(self, path: str, params: Any) -> bytes:
        count, make = self._collections.get(path, (0, model.node))
        first = int(params.get("continue", 0))
        end = min(count, first + params["limit"])
        items = [self._stamped(make(index)) for index in range(first, end)]
        metadata = {"resourceVersion": str(next(self._versions)), "continue": str(end) if end < count else ""}
        return msgspec.json.encode({"metadata": metadata, "items": items})

    def _patched(self, path: str, patch: model.Json) -> bytes:
        self._writes += 1
        name = path.removesuffix("/status").rpartition("/")[2]
        stored: object
        if path.startswith(names.NODES):
            stored = self.master.nodes.items[name].unpack()
        elif path.startswith(names.NODE_FEATURE_RULES):
            stored = self.master.rules.items[name]
        else:
            stored = self.master.groups.items[f"{NAMESPACE}/{name}"]
        return msgspec.json.encode(self._stamped(merge_patch(*msgspec.to_builtins([stored, patch]))))


def _new_rule(replay: Replay, label: str, terms: list[model.Json]) -> None:
    rule = {"name": "new", "labels": {label: "true"}, "matchFeatures": terms}
    replay.send(names.NODE_FEATURE_RULES, model.rule_object("new", [rule]))


async def _rule_and_node_change(replay: Replay) -> None:
    terms = [model.term("kernel.config", HZ="Ge 250"), *model.of_kind(9)]
    await replay.measure("new_rule", lambda: _new_rule(replay, "new", terms))
    changed = model.node_feature(1, labels={"probe": "true"})
    await replay.measure("one_node", lambda: replay.send(names.NODE_FEATURES, changed))


async def _one_node_among_groups(replay: Replay) -> None:
    def record(features: Any, *more: Any) -> Any:
        evaluated.append(features.objects[0].node)
        return evaluate_group(features, *more)

    evaluated: list[str] = []
    evaluate_group, group_controller.evaluate_group = group_controller.evaluate_group, record
    changed = model.node_feature(1, labels={"probe": "true"})
    await replay.measure("one_node", lambda: replay.send(names.NODE_FEATURES, changed))
    replay.figures["one_node"] |= {"group_evaluations": len(evaluated), "nodes_evaluated": len(set(evaluated))}


async def _rule_edits(replay: Replay) -> None:
    for edit in range(1, 1001):
        terms = [*model.of_kind(edit), model.term("kernel.version", full=f"InRegexp .|{edit}")]
        _new_rule(replay, f"edit-{edit}", terms)
        await replay.at_rest()
        if edit in (1, 250, 500, 750, 1000):
            replay.figures[f"rss_mb_after_{edit}"] = memory_mb(os.getpid(), "VmRSS")


CASES: dict[str, tuple[dict[str, Any], Callable[[Replay], Awaitable[None]]]] = {
    "1000-nodes": ({"nodes": 1000}, _rule_and_node_change),
    "10000-shared": ({"nodes": 10_000, "shared": True}, _rule_and_node_change),
    "100000-shared": ({"nodes": 100_000, "shared": True}, _rule_and_node_change),
    "own-kernels": ({"nodes": 1000, "own_kernels": True}, _rule_and_node_change),
    "600-rules": ({"nodes": 1000, "rule_objects": 100}, _rule_and_node_change),
    "20-groups": ({"nodes": 1000, "groups": 20}, _one_node_among_groups),
    "1000-edits": ({"nodes": 100}, _rule_edits),
}


async def _run(case: str) -> dict[str, Any]:
    fleet, scenario = CASES[case]
    replay = Replay(**fleet)
    tune_garbage_collector()

    async def lead() -> None:
        await replay.master.wait_for_cache_sync()
        await replay.master.run_controllers()

    async with asyncio.TaskGroup() as tasks:
        running = [tasks.create_task(replay.master.run_informers()), tasks.create_task(lead())]
        await replay.measure("cold_start")
        await scenario(replay)
        for task in running:
            task.cancel()
    return replay.figures | {"peak_rss_mb": memory_mb(os.getpid())}


if __name__ == "__main__":
    if len(sys.argv) == 2:
        print(sys.argv[1], json.dumps(asyncio.run(_run(sys.argv[1]))), flush=True)
    else:
        for name in sys.argv[1:] or CASES:  # Each in a process of its own, for the sake of its peak RSS.
            subprocess.run([sys.executable, "-m", "bench.replay", name], check=True)
