"""Runs one scan: it reads the kubelet and sysfs, and publishes the result."""

from prometheus_client import Counter

from nfd.daemon import log
from nfd.daemon.readiness import Readiness
from nfd.formats.errors import UserError
from nfd.host.files import Files
from nfd.topology.desired import TopologySettings, desired_topology
from nfd.topology.kubelet import MANAGER_SETTINGS, Resources, TopologyManager
from nfd.topology.sysfs import read_machine
from nfd.topology_updater.kubelet_config import KubeletConfig
from nfd.topology_updater.podresources import PodResourcesClient
from nfd.topology_updater.publish import MissingCrd, Sink
from nfd.topology_updater.triggers import ScanResult


class Scanner:
    def __init__(
        self,
        settings: TopologySettings,
        files: Files,
        kubelet: PodResourcesClient,
        config: KubeletConfig,
        sink: Sink,
        errors: Counter,
        readiness: Readiness,
        *,
        fail_fast: bool = False,
    ) -> None:
        self._settings = settings
        self._files = files
        self._kubelet = kubelet
        self._config = config
        self._sink = sink
        self._errors = errors
        self._readiness = readiness
        self._fail_fast = fail_fast
        self._manager: TopologyManager | None = None
        self._socket_identity = kubelet.socket_identity()
        self._scan_errors = log.TransitionLogger("scan failed, leaving the object unchanged", "scan error resolved")
        self._config_errors = log.TransitionLogger(
            "cannot read the kubelet's config, using the last known good one", "the kubelet's config is readable again"
        )
        self._unpinned = log.TransitionLogger(
            "the kubelet does not pin a resource, so no zone offers it", "the kubelet pins the resource now"
        )

    async def scan(self, reread_config: bool) -> ScanResult:
        socket_identity = self._kubelet.socket_identity()
        restarted = socket_identity != self._socket_identity
        try:
            manager = await self._current_manager(reread_config or restarted)
            allocatable = await self._kubelet.allocatable()
            machine = read_machine(self._files)
            self._report_unpinned(manager, allocatable)
            pods = await self._kubelet.pods()
            log.verbose(2, "scanned", zones=len(machine.nodes), pods=len(pods))
            await self._sink.publish(desired_topology(self._settings, machine, manager, allocatable, pods))
        except UserError as error:
            if not isinstance(error, MissingCrd):  # The CRD may be installed after the updater, so it waits.
                if self._fail_fast:
                    raise
                self._errors.inc()
            self._scan_errors.replace({str(error): {"err": error}})
            self._readiness.failing("scanning")
            return ScanResult.FAILED
        self._scan_errors.replace({})
        self._readiness.started()
        self._readiness.working("scanning")
        self._socket_identity = socket_identity
        return ScanResult.KUBELET_RESTARTED if restarted else ScanResult.DONE

    def _report_unpinned(self, manager: TopologyManager, allocatable: Resources) -> None:
        for resource, found in (("cpu", allocatable.cpus), ("memory", allocatable.memory)):
            if found or manager.policy == "none":
                self._unpinned.end(resource)
            else:
                self._unpinned.start(resource, resource=resource, needs=MANAGER_SETTINGS[resource])

    async def _current_manager(self, reread: bool) -> TopologyManager:
        if self._manager and not reread:
            return self._manager
        try:
            self._manager = await self._config.read()
            self._config_errors.end("config")
        except UserError as error:
            if not self._manager:
                raise
            # The settings change only when the kubelet restarts, but zones go stale with the next pod.
            self._errors.inc()
            self._config_errors.start("config", err=error)
        return self._manager
