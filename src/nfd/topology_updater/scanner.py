"""One scan: read the kubelet and sysfs, account, publish."""

import asyncio

from prometheus_client import Counter

from nfd.daemon import log
from nfd.formats.errors import UserError
from nfd.host.files import Files
from nfd.topology.kubelet import TopologyManager
from nfd.topology.report import ReportSettings, report
from nfd.topology.sysfs import read_machine
from nfd.topology_updater.kubelet_config import KubeletConfig
from nfd.topology_updater.podresources import PodResources
from nfd.topology_updater.publish import MissingCrd, Outlet
from nfd.topology_updater.schedule import Outcome


class Scanner:
    def __init__(
        self,
        settings: ReportSettings,
        files: Files,
        kubelet: PodResources,
        config: KubeletConfig,
        outlet: Outlet,
        errors: Counter,
        ready: asyncio.Event,
        *,
        fail_fast: bool = False,
    ) -> None:
        self._settings, self._files, self._kubelet, self._config = settings, files, kubelet, config
        self._outlet, self._errors, self._ready, self._fail_fast = outlet, errors, ready, fail_fast
        self._manager: TopologyManager | None = None
        self._incarnation = kubelet.incarnation()
        self._failures = log.TransitionLogger("the scan failed, so the object stays as it is", "that failure has ended")
        self._old_config = log.TransitionLogger(
            "cannot read the kubelet's config, so the last stays in force", "read it again"
        )

    async def scan(self, reread_config: bool) -> Outcome:
        incarnation = self._kubelet.incarnation()
        restarted = incarnation != self._incarnation
        try:
            manager = await self._current_manager(reread_config or restarted)
            allocatable, machine = await self._kubelet.allocatable(), read_machine(self._files)
            pods = await self._kubelet.pods()
            log.verbose(2, "scanned", zones=len(machine.nodes), pods=len(pods))
            await self._outlet.publish(report(self._settings, machine, manager, allocatable, pods))
        except UserError as error:
            if not isinstance(error, MissingCrd):  # That is waited for, since it may be installed after us.
                if self._fail_fast:
                    raise
                self._errors.inc()
            self._failures.replace({str(error): {"err": error}})
            return Outcome.FAILED
        self._failures.replace({})
        self._ready.set()
        self._incarnation = incarnation
        return Outcome.KUBELET_IS_NEW if restarted else Outcome.DONE

    async def _current_manager(self, reread: bool) -> TopologyManager:
        if self._manager and not reread:
            return self._manager
        try:
            self._manager = await self._config.read()
            self._old_config.end("config")
        except UserError as error:
            if not self._manager:
                raise
            # The settings change only when the kubelet restarts, but zones go stale with the next pod.
            self._errors.inc()
            self._old_config.start("config", err=error)
        return self._manager
