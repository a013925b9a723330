"""Tells the facts that software brings up from those that are there as soon as a machine has power."""

from typing import Literal

from nfd.api.names import NODE_ALLOCATABLE_FEATURE, NODE_DEVICE_FEATURE
from nfd.hardware.changes import Change
from nfd.hardware.identity import FAULT, INTERFACES, NEIGHBOR, NVME, PCI, RDMA

Facts = Literal["physical", "software", "advertised"]
"""Software facts need a driver. Advertised ones also need a device plugin or a DRA driver."""

_OF_DRIVERS = RDMA, INTERFACES, NEIGHBOR
_ELEMENTS_OF_DRIVERS = frozenset({"driver", "driver_version", "interface", "link_speed"})


def facts_of(feature: str, element: str | None = None) -> Facts:
    if feature in (NODE_ALLOCATABLE_FEATURE, NODE_DEVICE_FEATURE):
        return "advertised"
    is_of_a_driver = feature in _OF_DRIVERS or (feature in (PCI, NVME) and element in _ELEMENTS_OF_DRIVERS)
    return "software" if is_of_a_driver else "physical"


def is_part_of_maintenance(change: Change) -> bool:
    """Returns whether unloading a driver, or loading it again, explains the change."""
    is_flapping_link = change.feature == FAULT and change.device.get("kind") == "link_flapping"
    return is_flapping_link or facts_of(change.feature, change.element) != "physical"
