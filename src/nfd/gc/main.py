"""Defines the flags and the entry point of nfd-gc."""

import asyncio
from typing import Any

from nfd import VERSION
from nfd.daemon import flags, log, serve, values
from nfd.daemon.memory import trim_heap_forever
from nfd.daemon.readiness import Readiness
from nfd.formats.duration import parse_duration
from nfd.formats.errors import FormatError
from nfd.gc.collector import COLLECTIONS, Collector
from nfd.kube import config
from nfd.kube.client import Client


def _interval(text: str) -> float:
    if (seconds := parse_duration(text)) <= 0:
        raise FormatError("it must be above 0")
    return seconds


def _kinds(text: str) -> list[str]:
    return list(dict.fromkeys(map(values.one_of(*COLLECTIONS), values.comma_list(text) or [""])))


@flags.command("nfd-gc")
@flags.flag("gc-interval", _interval, "Time between sweeps.", default="1h", metavar="DURATION")
@flags.flag("list-size", values.integer, "Page size of list requests.", default="200", metavar="N")
@flags.flag("kinds", _kinds, "The kinds to delete.", default=",".join(COLLECTIONS), metavar="LIST")
@flags.flag("port", values.port, "Port of /healthz, /readyz and /metrics.", default="8080", metavar="N")
@flags.flag("kubeconfig", str, "Kubeconfig to use instead of the pod's service account.", default="", metavar="FILE")
def main(gc_interval: float, list_size: int, kinds: list[str], port: int, kubeconfig: str, **_: Any) -> None:
    """Deletes the NodeFeatures and NodeResourceTopologies of Nodes that are gone."""
    client = Client(config.load_in_cluster_or_file(kubeconfig))
    registry = serve.new_registry("nfd_gc")
    readiness = Readiness()
    log.info("starting nfd-gc", version=VERSION)

    async def collect() -> None:
        async with client, asyncio.TaskGroup() as tasks:
            tasks.create_task(trim_heap_forever())
            await Collector(client, registry, gc_interval, list_size, kinds, readiness).run()

    serve.run(collect, serve.listen(port), registry, readiness)
