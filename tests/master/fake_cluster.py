"""The whole master, on a clock that the test drives and an API server in memory.

These quick tests cover orders of events and lengths of time. tests/e2e runs the master against a real API server.
"""

import asyncio
import contextlib
import copy
import random
from collections import defaultdict
from unittest import mock

import msgspec

from lab.merge_patch import merge_patch
from nfd.api import names
from nfd.api.meta import timestamp
from nfd.api.node import Node
from nfd.daemon.readiness import Readiness
from nfd.engine.patch import outputs_on
from nfd.kube.client import Client
from nfd.kube.errors import api_error
from nfd.master.manager import Manager
from nfd.master.metrics import Metrics
from nfd.preview.holds import HoldFinder
from nfd.reader.daemons import Daemon
from nfd.reader.master_inputs import MasterOptions, read_master
from nfd.reader.reader import ClusterReader
from tests.clock import JumpingLoop
from tests.engine.builders import TRACK, F, feature_object, node, rules, settings_with

EPOCH = 1_800_000_000
GROUPS = names.NODE_FEATURE_GROUPS
DISCOVERY = f"/apis/{names.API_VERSION}"
_WITH_STATUS = names.NODE_FEATURE_RULES, names.NODE_BASELINES


class _Reader(ClusterReader):
    name = "the fake cluster"

    def __init__(self, objects):
        super().__init__(progress=lambda text: None)
        self._objects = objects

    def items(self, resource, selector="", **_):
        return map(msgspec.json.encode, self._objects[resource.path].values())

    def get(self, resource, name, namespace=""):
        return None

    def allows(self, *_):
        return True

    def close(self):
        pass


class FakeCluster(Client):
    def __init__(self):
        random.seed(0)  # The jitter of watches and retries must be the same in every run.
        self.loop = JumpingLoop()
        self.objects = defaultdict(dict)
        self.history = []
        self.events, self.writes, self.status_writes = [], [], []
        self.unreachable = set()
        """The collections for which every request fails."""
        self.forbidden_lists = set()
        self.reads = []
        self.deleted_crds = {}
        self.silent_watches = set()
        """The watches that are open, and deliver nothing."""
        self._watches = []
        self.before_write = lambda path, patch: None
        self._changed = asyncio.Event()
        self._masters = []

    def now(self):
        return EPOCH + self.loop.time()

    def silence_watches(self, collection):
        """Makes the open watches of a collection half-open: they deliver nothing, and never end."""
        self.silent_watches.update(watch for path, watch in self._watches if path == collection)

    def wait(self, seconds=1):
        self.loop.run_until_complete(asyncio.sleep(seconds))
        for master in self._masters:
            assert not master.task.done(), master.task.exception()

    def start(self, config="", is_standby=False, **settings):
        """Starts a master, and returns it after it has reconciled every Node."""
        metrics = Metrics()
        readiness = Readiness(self.loop.time)
        master = Manager(self, settings_with(config, **settings), metrics, readiness, self.now)
        master.readiness = readiness
        master.metric = lambda name, **labels: metrics.registry.get_sample_value(f"nfd_master_{name}", labels)

        master.is_elected = asyncio.Event()
        if not is_standby:
            master.is_elected.set()

        async def run():
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(master.run_informers())
                await master.wait_for_cache_sync()
                readiness.started()
                await master.is_elected.wait()
                if is_standby:
                    await master.confirm_caches()
                await master.run_controllers()

        master.task = self.loop.create_task(run())
        self._masters.append(master)
        self.wait(2)
        return master

    @property
    def leader(self):
        return self._masters[0]

    def fail_over(self, to=-1):
        """Stops all masters but one, by default the newest, and makes that the leader."""
        self._masters.append(self._masters.pop(to))
        self.stop(keep=1)
        self._masters[0].is_elected.set()
        self.wait(3)

    def stop(self, keep=0):
        while len(self._masters) > keep:
            task = self._masters.pop(0).task
            task.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                self.loop.run_until_complete(task)

    def restart(self, config="", **settings):
        self.stop()
        return self.start(config, **settings)

    def close(self):
        self.stop()
        self.loop.run_until_complete(self.loop.shutdown_asyncgens())
        self.loop.close()

    def put(self, collection, item):
        item = copy.deepcopy(item)
        metadata = item["metadata"]
        key = _key(metadata)
        stored = self.objects[collection].get(key, {})
        old = stored.get("metadata", {})
        metadata["generation"] = old.get("generation", 0) + (stored.get("spec") != item.get("spec"))
        metadata["uid"] = metadata.get("uid") or old.get("uid") or f"uid-{len(self.history)}"
        metadata["creationTimestamp"] = old.get("creationTimestamp") or timestamp(self.now())
        self.objects[collection][key] = item
        return self._record(collection, "MODIFIED", item)

    def delete(self, collection, key):
        self._record(collection, "DELETED", copy.deepcopy(self.objects[collection].pop(key)))

    def set_unreachable(self, *collections):
        self.unreachable = set(collections)
        self._changed.set()

    def put_node(self, *arguments, **options):
        self.put(names.NODES, msgspec.to_builtins(node(*arguments, **options)))

    def put_feature(self, *arguments, **options):
        self.put(names.NODE_FEATURES, feature_object(*arguments, **options))

    def delete_feature(self, name="n1", namespace="nfd"):
        self.delete(names.NODE_FEATURES, f"{namespace}/{name}")

    def put_rules(self, *listed, **metadata):
        new = msgspec.to_builtins(rules(*listed, **metadata))
        old = self.objects[names.NODE_FEATURE_RULES].get(new["metadata"]["name"], {})
        self.put(names.NODE_FEATURE_RULES, new | {"status": old.get("status")})

    def delete_crd(self, collection):
        """Deletes the objects as the API server does: first the discovery document changes, and last comes 404."""
        self.deleted_crds[collection] = "terminating"
        for key in list(self.objects[collection]):
            self.delete(collection, key)
        self.wait()
        self.deleted_crds[collection] = "gone"
        self._changed.set()
        self.wait()

    def restore_crds(self):
        self.deleted_crds.clear()

    def edit_node(self, patch, name="n1"):
        self.put(names.NODES, merge_patch(self.objects[names.NODES][name], patch))

    def delete_rules(self, name="r"):
        self.delete(names.NODE_FEATURE_RULES, name)

    def node(self, name="n1"):
        return msgspec.convert(self.objects[names.NODES][name], Node)

    def held_keys(self, config):
        """Returns what `nfd holds` lists."""
        reader = _Reader(self.objects)
        master = read_master(reader, MasterOptions("nfd"))
        master = master.with_settings(reader, Daemon(config_source="the test"), settings_with(config))
        with mock.patch("time.time", self.now):
            return HoldFinder(reader, master).held_keys()

    def labels(self, name="n1"):
        """Returns the Node's labels a second from now, and checks that exactly these are recorded as owned."""
        self.wait()
        metadata = self.node(name).metadata
        found = {key.removeprefix(F): value for key, value in metadata.labels.items()}
        assert metadata.annotations.get(TRACK + "feature-labels", "") == ",".join(sorted(found))
        return found

    def taints(self, name="n1"):
        self.wait()
        return list(outputs_on(self.node(name))["taint"])

    async def request(self, method, path, body=None, *, params=None, **_):
        await asyncio.sleep(0.001)
        if method == "POST":
            self.events.append(body)
            return b"{}"
        if path in (DISCOVERY, f"/apis/{names.BASELINE_API_VERSION}"):
            self._check(names.NODES)
            served = {names.NODE_FEATURES, names.NODE_FEATURE_RULES, names.NODE_BASELINES} - self.deleted_crds.keys()
            return msgspec.json.encode(
                {"resources": [{"name": each.split("/")[-1], "verbs": ["create"]} for each in served]}
            )
        if "/namespaces/nfd/" in path:
            base, _, rest = path.partition("/namespaces/nfd/")
            path = f"{base}/{rest.replace('/', '/nfd:', 1)}"
        collection, key = (path, None) if params is not None else path.removesuffix("/status").rsplit("/", 1)
        self._check(collection)
        if key is None and path in self.forbidden_lists:
            raise api_error(403, "forbidden")
        if key is None:
            version = {"resourceVersion": str(len(self.history))}
            items = list(self.objects[path].values())
            if node_name := params.get("fieldSelector", "").removeprefix("spec.nodeName="):
                items = [item for item in items if item["spec"]["nodeName"] == node_name]
            self.reads.append((path, params.get("limit")))
            return msgspec.json.encode({"metadata": version, "items": items})
        if method == "PATCH":
            self.before_write(path, body)
        if not (item := self.objects[collection].get(key.replace(":", "/"))):
            raise api_error(404, "not found")
        if method == "PATCH":
            version = item["metadata"]["resourceVersion"]
            if body.get("metadata", {}).get("resourceVersion", version) != version:
                raise api_error(409, "the object has been modified")
            (self.status_writes if collection in _WITH_STATUS else self.writes).append((self.loop.time(), path))
            item = self.put(
                collection,
                _patched(item, msgspec.to_builtins(body))
                if collection == names.NODES
                else merge_patch(item, msgspec.to_builtins(body)),
            )
        return msgspec.json.encode(item)

    async def stream_lines(self, path, params, accept, idle_seconds, opened):
        self._check(path)
        opened()
        version = int(params["resourceVersion"])
        end = self.loop.time() + params["timeoutSeconds"]
        self._watches.append(watch := (path, object()))
        try:
            while watch[1] not in self.silent_watches:
                self._check(path)
                if version < len(self.history):
                    collection, line = self.history[version]
                    version += 1
                    if collection == path:
                        yield line
                elif not await self._wait_for_change(end) and watch[1] not in self.silent_watches:
                    return
            await asyncio.Event().wait()
        finally:
            self._watches.remove(watch)

    async def _wait_for_change(self, end):
        self._changed.clear()
        try:
            async with asyncio.timeout_at(end):
                return await self._changed.wait()
        except TimeoutError:
            return False

    def _check(self, collection):
        if collection in self.unreachable:
            raise api_error(0, "connection refused")
        if self.deleted_crds.get(collection) == "gone":
            raise api_error(404, "not found")

    def _record(self, collection, kind, item):
        item["metadata"]["resourceVersion"] = str(len(self.history) + 1)
        self.history.append((collection, msgspec.json.encode({"type": kind, "object": item})))
        self._changed.set()
        return item


def _patched(stored, patch):
    """Merges a Node's conditions by their type, as a strategic merge patch does."""
    result = merge_patch(stored, patch)
    if changed := patch.get("status", {}).get("conditions"):
        by_type = {condition["type"]: condition for condition in (*stored["status"].get("conditions", ()), *changed)}
        result["status"]["conditions"] = [condition for condition in by_type.values() if "$patch" not in condition]
    return result


def _key(metadata):
    return f"{metadata['namespace']}/{metadata['name']}" if metadata.get("namespace") else metadata["name"]
