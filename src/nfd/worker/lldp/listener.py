"""Keeps the feature hardware.neighbor up to date. Frames are read once a second, so a flood cannot keep us busy."""

import asyncio
import itertools
from collections.abc import Callable, Sequence
from functools import partial

from nfd.daemon import log
from nfd.discovery.feature import FeatureResult
from nfd.discovery.sources.hardware.neighbors import FEATURE, SWITCH_LABEL
from nfd.host.files import Files
from nfd.worker.lldp.interfaces import Link, Receiver, is_named, survey
from nfd.worker.lldp.table import NeighborTable
from nfd.worker.schedule import now
from nfd.worker.timed_reads import in_daemon_thread

READING_SECONDS = 1.0
_READINGS_PER_SURVEY = 5


class LldpListener:
    def __init__(self, files: Files, patterns: Sequence[str], stored: FeatureResult | None) -> None:
        self._files = files
        self._patterns = patterns
        self._receivers: dict[Link, Receiver] = {}
        self._own_addresses: set[str] = set()
        self._errors = log.TransitionLogger(
            "cannot listen to LLDP, which needs the host's network and the capability NET_RAW", "listening to LLDP"
        )
        self._floods = log.TransitionLogger("ignoring a flood of LLDP frames", "the flood of LLDP frames has ended")
        stored = stored or FeatureResult(*FEATURE.key)
        neighbors = stored.value or []
        kept = [found for found in neighbors if not patterns or is_named(found.get("interface", ""), patterns)]
        self._table = NeighborTable(kept, stored.labels.get(SWITCH_LABEL), now())
        if kept != neighbors:  # The label follows new settings in the write that brings their digest.
            self._table.settle_label()
        self._result = self._to_result()

    def result(self) -> FeatureResult:
        """Any thread may call it."""
        return self._result

    async def run(self, on_change: Callable[[], object]) -> None:
        try:
            for count in itertools.count():
                if count % _READINGS_PER_SURVEY == 0:
                    await self._follow_interfaces()
                self._read()
                if (result := self._to_result()) != self._result:
                    self._result = result
                    on_change()
                await asyncio.sleep(READING_SECONDS)
        finally:
            for receiver in self._receivers.values():
                receiver.close()

    async def _follow_interfaces(self) -> None:
        try:
            found = await in_daemon_thread(partial(survey, self._files, self._patterns))
        except OSError as error:
            self._errors.replace({"": {"err": error.strerror}})
            return
        for link in self._receivers.keys() - found.present:
            self._receivers.pop(link).close()
        errors = {}
        for link in found.selected.keys() - self._receivers.keys():
            try:
                self._receivers[link] = Receiver(link, found.selected[link])
            except OSError as error:
                errors[link.name] = {"interface": link.name, "err": error.strerror}
        if not found.selected and not self._receivers:
            errors[""] = {"err": "no interface is selected"}
        self._errors.replace(errors)
        self._own_addresses = found.own_addresses | {receiver.mac_address() for receiver in self._receivers.values()}

    def _read(self) -> None:
        readings = {link.name: receiver.read(self._own_addresses) for link, receiver in self._receivers.items()}
        self._floods.replace({name: {"interface": name} for name, reading in readings.items() if reading.is_flooded})
        if readings or not self._errors:  # A worker that cannot listen at all knows nothing about the links.
            self._table.update(readings, now())

    def _to_result(self) -> FeatureResult:
        labels = {SWITCH_LABEL: self._table.label} if self._table.label else {}
        return FeatureResult(*FEATURE.key, self._table.instances(), labels)
