"""Tells whether a worker's label has lost its device. Such a loss is observed even if the worker's settings changed."""

import re
from collections.abc import Callable, Mapping

from nfd.api.names import FEATURE_PREFIX
from nfd.engine.holds.record import WORKER
from nfd.engine.inputs import NodeInputs
from nfd.rules.feature import Element

_IsItsDevice = Callable[[Element], bool]

_BY_LABEL: Mapping[str, tuple[str, _IsItsDevice]] = {
    "network-sriov.capable": ("network.device", lambda device: device.get("sriov_totalvfs", "0") != "0"),
    "network-sriov.configured": ("network.device", lambda device: device.get("sriov_numvfs", "0") != "0"),
    "storage-nonrotationaldisk": ("storage.block", lambda device: device.get("rotational") == "0"),
    "memory-nv.present": ("memory.nv", lambda device: True),
    "memory-nv.dax": ("memory.nv", lambda device: device.get("devtype") == "nd_dax"),
}
_OF_A_MODEL = re.compile(r"(pci|usb)-([0-9a-f]{2,4}(?:_.*)?)\.(present|sriov\.capable)")
_IDENTIFYING = "class", "vendor", "device", "subsystem_vendor", "subsystem_device", "serial"

DEVICE_LISTS = frozenset({"pci.device", "usb.device", "network.device", "storage.block", "memory.nv"})
"""NFD fixes what is in these features, so no setting or version of the worker changes them."""


def has_lost_its_device(label: str, inputs: NodeInputs) -> bool:
    """Returns whether the worker still publishes the list behind the label, and no device in it gives the label."""
    worker = inputs.publishers.get(WORKER)
    if not (worker and (behind := _device_behind(label.removeprefix(FEATURE_PREFIX)))):
        return False
    feature, is_its_device = behind
    devices = inputs.features.lookup(feature) if feature in worker.features else None
    return devices is not None and not any(map(is_its_device, devices.instances or ()))


def _device_behind(label: str) -> tuple[str, _IsItsDevice] | None:
    if not (match := _OF_A_MODEL.fullmatch(label)):
        return _BY_LABEL.get(label)
    bus, identity, claim = match.groups()
    fields = set(identity.split("_"))

    def is_its_device(device: Element) -> bool:
        own_fields = {part for name in _IDENTIFYING for part in device.get(name, "").split("_")}
        return fields <= own_fields and (claim == "present" or "sriov_totalvfs" in device)

    return f"{bus}.device", is_its_device
