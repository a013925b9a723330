"""Turns the new entries of a worker's history into Events on its Node."""

import hashlib
import itertools
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from nfd.api.node import Node
from nfd.engine.decide import Decision
from nfd.engine.fitness import ready_since
from nfd.engine.inputs import NodeInputs
from nfd.hardware import history
from nfd.hardware.bring_up import is_part_of_maintenance
from nfd.hardware.history import Entry
from nfd.kube.events import EventRecorder, node_subject

# A new leader records the changes that it may have missed. The API server keeps an Event for an hour by default, and
# until then refuses a second one of the same name.
_CATCH_UP = timedelta(minutes=30)
_SETTLE_SECONDS = 1800  # For a Node that no baseline selects.


def record_hardware_changes(
    events: EventRecorder, node: Node, packed: bytes, reported: bytes | None, decision: Decision, inputs: NodeInputs
) -> None:
    """`packed` is the history, and `reported` is what this leader has seen of it before."""
    entries = history.unpack(packed)
    if reported is None:
        new = [entry for entry in entries if datetime.now(UTC) - entry.time < _CATCH_UP]
    else:
        known = history.unpack(reported)
        new = [entry for entry in entries if entry not in known]
    fitness = decision.desired.baselines
    added = {change.key for change in decision.patch.changes if change.kind == "taint" and change.before is None}
    is_tainted = any(key in added for taints in fitness.taints.values() for key in taints)
    settle_seconds = max((inputs.baselines[name].settle_seconds for name in fitness.verdicts), default=_SETTLE_SECONDS)
    for _, group in itertools.groupby(new, key=_device_at_a_time):
        of_device = list(group)
        is_settling = of_device[0].time.timestamp() < ready_since(node) + settle_seconds
        is_alarming = _is_alarming(of_device, is_in_maintenance=node.spec.unschedulable or is_settling)
        message = f"{node.metadata.name} {history.describe_entry(*of_device)}"
        digest = hashlib.sha256((node.metadata.uid + history.encode(of_device)).encode()).hexdigest()[:24]
        events.record(
            node_subject(node.metadata.name, node.metadata.uid),
            "HardwareChanged",
            f"{message}, and is tainted" if is_tainted else message,
            is_warning=is_alarming or is_tainted,
            name=f"nfd-master-{digest}",
        )


def _device_at_a_time(entry: Entry) -> object:
    return entry.time, entry.feature, entry.id, entry.device.get("port")


def _is_alarming(entries: Sequence[Entry], *, is_in_maintenance: bool) -> bool:
    alarming = filter(history.is_alarming, entries)
    return any(not (is_in_maintenance and is_part_of_maintenance(entry)) for entry in alarming)
