"""The program nfd-master."""

import asyncio
import gc
import os
import uuid
from typing import Any

from nfd import VERSION
from nfd.api.names import LEASE_NAME
from nfd.daemon import klog, log, serve
from nfd.daemon.config import read_layers
from nfd.daemon.memory import trim_heap_forever
from nfd.daemon.readiness import Readiness
from nfd.engine.config import MasterSettings
from nfd.engine.flags import master_command, settings_from
from nfd.formats.errors import UserError
from nfd.kube import config
from nfd.kube.client import Client
from nfd.kube.errors import ApiError
from nfd.kube.leaderelection import LeaderElectionConfig, LeaderElector
from nfd.master.manager import Manager
from nfd.master.metrics import Metrics
from nfd.master.prune import prune


@master_command
def main(**given: Any) -> None:
    """Turns NodeFeatures and NodeFeatureRules into the labels, annotations, taints and extended resources of Nodes."""
    settings = settings_from(given, read_layers(given["config"], given["options"]), config.own_namespace())
    klog.configure(given["logging_flags"], settings.config.klog)
    client = Client(config.load_in_cluster_or_file(given["kubeconfig"]))
    log.info("starting nfd-master", version=VERSION, namespace=settings.namespace, instance=settings.instance)
    if given["prune"]:
        serve.run(lambda: _prune(client, settings, force=bool(given["force"])))
        return
    if given["force"]:
        raise UserError("-force goes with -prune")
    if not settings.namespace:
        log.warning(
            "cannot determine the pod's namespace, so no NodeFeature counts as a worker's: set KUBERNETES_NAMESPACE"
        )
    readiness = Readiness()
    election = _election(client, settings, readiness) if given["enable_leader_election"] else None
    metrics = Metrics()
    tune_garbage_collector()
    listener = serve.listen(given["port"])

    async def run() -> None:
        await _run(client, Manager(client, settings, metrics, readiness), election, readiness)

    serve.run(run, listener, metrics.registry, readiness)


def tune_garbage_collector() -> None:
    """Makes garbage collection rare. The caches have no cycles, so scanning them would only block the event loop."""
    gc.freeze()
    gc.set_threshold(5000, 2, 5000)  # A full collection comes after some 100 million objects, not as the caches fill.


async def _prune(client: Client, settings: MasterSettings, *, force: bool) -> None:
    async with client:
        try:
            await prune(client, settings, force=force)
        except asyncio.CancelledError:
            raise UserError("a signal came before all Nodes were pruned") from None


async def _run(client: Client, manager: Manager, election: LeaderElector | None, readiness: Readiness) -> None:
    async def lead() -> None:
        log.info("acquired the Lease")
        try:
            await manager.confirm_caches()
            await manager.run_controllers()
        finally:
            log.info("stopped leading")

    async with client, asyncio.TaskGroup() as tasks:
        tasks.create_task(manager.run_informers())
        tasks.create_task(trim_heap_forever())
        await manager.wait_for_cache_sync()
        readiness.started()
        await (election.run(lead) if election else manager.run_controllers())


def _election(client: Client, settings: MasterSettings, readiness: Readiness) -> LeaderElector:
    given = settings.config.leader_election
    if not given.lease_duration > given.renew_deadline > 1.2 * given.retry_period > 0 or given.lease_duration < 1:
        raise UserError(
            "leaderElection needs leaseDuration > renewDeadline > 1.2 x retryPeriod > 0, and a lease of 1s or more"
        )
    if not settings.namespace:
        raise UserError("leader election needs the pod's namespace: set KUBERNETES_NAMESPACE")
    errors = log.TransitionLogger("cannot read or write the Lease", "the Lease can be read and written again")

    def on_error(error: ApiError | None) -> None:
        errors.replace({LEASE_NAME: {"err": error}} if error else {})
        if error:
            readiness.failing("taking part in the election")
        else:
            readiness.working("taking part in the election")

    identity = f"{os.environ.get('NODE_NAME', '')}_{uuid.uuid4()}"
    durations = LeaderElectionConfig(given.lease_duration, given.renew_deadline, given.retry_period)
    return LeaderElector(client, settings.namespace, LEASE_NAME, identity, durations, on_error)
