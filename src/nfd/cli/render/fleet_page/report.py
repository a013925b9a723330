"""Collects what the fleet page shows, node by node, so that a search can narrow all of it."""

from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from nfd.api.baseline import NodeBaseline
from nfd.cli.output import warn
from nfd.cli.render.facts import describe_differences, describe_hardware
from nfd.engine.baselines import ActiveBaseline
from nfd.engine.desired import requested_labels
from nfd.engine.holds.reasons import WHY_HELD
from nfd.fleet.fleet import read_history, read_zones
from nfd.fleet.machine import Machine
from nfd.fleet.outliers import comparable, find_outliers, grouped
from nfd.fleet.summary import hardware_of
from nfd.formats.errors import quote
from nfd.hardware.names import describe_change
from nfd.preview.holds import HoldFinder
from nfd.preview.verdicts import BaselineJudge
from nfd.reader.master_inputs import ClusterMaster
from nfd.reader.reader import BASELINES, ClusterReader, Unavailable

RECENT_DAYS = 30

_ROLES = {"03": "GPU", "0b": "co-processor", "12": "accelerator"}  # A search finds these, whatever a device is named.

Json = dict[str, Any]


class FleetReport:
    """The page's data. A section that cannot be read stays empty, and a note says why."""

    def __init__(self, cluster: ClusterReader, master: ClusterMaster, machines: Sequence[Machine]) -> None:
        self._cluster, self._master, self._machines = cluster, master, machines
        self._names = {each.name for each in machines}
        self._notes: dict[str, list[str]] = {}
        self._labels: dict[tuple[str, str], int] = {}
        self._history = read_history(cluster, "", warn)
        self._flag_sets: dict[tuple[str, ...], int] = {}

    def as_json(self) -> Json:
        outliers = [
            [{"node": each.node, "feature": each.feature, "differences": describe_differences(each)} for each in group]
            for group in grouped(find_outliers(self._machines))
        ]
        return {
            "nodes": list(self._nodes()),
            "labels": list(self._labels),
            "flagSets": list(self._flag_sets),
            "outliers": outliers,
            "baselines": self._optional("baselines", self._baselines),
            "holds": self._optional("holds", self._holds),
            "changes": list(self._changes()),
            "notes": {section: " ".join(notes) for section, notes in self._notes.items()},
        }

    def _note(self, section: str, message: str) -> None:
        self._notes.setdefault(section, []).append(f"{message[0].upper()}{message[1:]}.")

    def _optional(self, section: str, read: Callable[[], Iterator[Json]]) -> list[Json]:
        try:
            return list(read())
        except Unavailable as error:
            self._note(section, f"the {section} are not known: {error}")
            return []

    def _nodes(self) -> Iterator[Json]:
        try:
            zones = read_zones(self._cluster)
        except Unavailable as error:
            zones = {}
            self._note("zones", f"how full the zones are is not known: {error}")
        compared = {each.name for peers in comparable(self._machines).values() for each in peers}
        has_owned = any(each.owned_labels & each.labels.keys() for each in self._machines)
        if not has_owned:
            self._note(
                "labels", "no Node was found to carry NFD's labels. These are the ones that NodeFeatures ask for"
            )
        for machine in self._machines:
            owned = {key: value for key, value in machine.labels.items() if key in machine.owned_labels}
            for source in () if has_owned else machine.features.objects:
                owned.update(requested_labels(source, self._master.settings))
            hardware, is_known = hardware_of(machine), bool(machine.features.sets)
            flags = tuple(sorted(machine.feature("cpu.cpuid").flags or ()))
            yield {
                "name": machine.name,
                "hasFeatures": is_known,
                "isCompared": machine.name in compared,
                "isHistoryUnknown": machine.name in self._history.unknown,
                "bios": machine.attributes("system.dmiid").get("bios_version", ""),
                "type": machine.machine_type,
                "kernel": machine.kernel if is_known else "",
                "os": machine.os if is_known else "",
                "switch": machine.switch,
                "faults": machine.faults,
                "hardware": describe_hardware(hardware),
                "devices": sorted(
                    {f"{each.id} {_ROLES.get(each.class_code[:2], '')}" for each in hardware.accelerators}
                ),
                "flags": self._flag_sets.setdefault(flags, len(self._flag_sets)),
                "labels": self._indexes(owned),
                "otherLabels": self._indexes({key: value for key, value in machine.labels.items() if key not in owned}),
                "zones": [{"name": name, "resources": usage} for name, usage in zones.get(machine.name, {}).items()],
            }

    def _indexes(self, labels: dict[str, str]) -> list[int]:
        return [self._labels.setdefault(pair, len(self._labels)) for pair in labels.items()]

    def _baselines(self) -> Iterator[Json]:
        baselines = list(self._cluster.objects(BASELINES, NodeBaseline))
        for baseline in baselines:
            if problem := ActiveBaseline(baseline).problem:
                self._note("baselines", f"the baseline {quote(baseline.metadata.name)} is invalid: {problem}")
        if not baselines:
            return
        judge = BaselineJudge(self._cluster, self._master, baselines)
        for found in sorted(judge.of_fleet(), key=lambda found: found.baseline):
            if found.node in self._names:
                verdict = found.verdict
                deviations = [f"{failed.expectation}: {failed.message}" for failed in verdict.result.deviations]
                messages = [found.why_unknown] if verdict.status == "Unknown" else deviations
                yield {"node": found.node, "baseline": found.baseline, "status": verdict.status, "messages": messages}
        for note in judge.notes:
            self._note("baselines", note)

    def _holds(self) -> Iterator[Json]:
        finder = HoldFinder(self._cluster, self._master)
        holds = finder.held_keys()
        for note in finder.notes:
            self._note("holds", note)
        for each in holds:
            if nodes := [name for name in each.nodes if name in self._names]:
                yield {"key": each.key, "reason": each.reason, "why": WHY_HELD[each.reason], "nodes": nodes}

    def _changes(self) -> Iterator[Json]:
        start = datetime.now(UTC) - timedelta(days=RECENT_DAYS)
        for node, entry in sorted(self._history.changes, key=lambda pair: pair[1].time, reverse=True):
            if node in self._names and entry.time >= start:
                yield {"node": node, "time": f"{entry.time:%Y-%m-%d %H:%M}", "text": describe_change(entry)}
