"""When two instances are the same device, and which of their elements can be compared.

Bus numbers shift when a card is added or gone, and interfaces are named in many ways. So a device is identified by
its `path` of bridges, and only shown by its address. Where a worker publishes no path, the address has to do.
"""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Self

from nfd.hardware.kinds import Element

PCI = "hardware.pci"
PCI_MODELS = "pci.device"
NVME = "hardware.nvme"
RDMA = "hardware.rdma"
FAULT = "hardware.fault"
NEIGHBOR = "hardware.neighbor"
MEMORY = "hardware.memory"
INTERFACES = "network.device"

ON_THE_BUS = PCI, NVME, RDMA, NEIGHBOR, INTERFACES
"""The features whose instances are PCI functions or belong to one."""
IDENTITY = "class", "vendor", "device", "model", "name", "port", "slot", "path"
"""The elements that say which device an instance is, as opposed to the state that it is in."""
LINK_ELEMENTS = "link_width", "max_link_width", "link_speed", "max_link_speed", "path_width"

_NAMES_AND_NUMBERS = "address", "path", "pcie_root", "name", "interface", "nearest_nic"
# Hyper-V gives each device a PCI domain of its own, and a guest has other domains than its twin, or after a move.
_ALONE_IN_ITS_DOMAIN = re.compile(r"pci(?!0000)[0-9a-f]{4}:00/([^/]+)")
_PART_OF_A_FUNCTION = {FAULT: "kind", NEIGHBOR: ""}  # Otherwise the port. That of a neighbour is the switch's.
_IDENTITY_OF = {FAULT: ("kind", "severity"), NEIGHBOR: ("interface", "path")}

Pair = tuple[Element | None, Element | None]


@dataclass(frozen=True)
class Device:
    """One instance as a value. On two machines it is equal if it is the same model in the same place."""

    feature: str
    key: tuple[str | None, ...]
    elements: Element = field(compare=False, repr=False)

    @classmethod
    def of(cls, feature: str, instance: Element) -> Self:
        place = path_of(feature, instance) or id_of(instance)
        model = [instance.get(name) for name in ("class", "vendor", "device", "model", "severity")]
        return cls(feature, (place, _part(feature, instance), *model), instance)


def id_of(instance: Element) -> str | None:
    """Returns what a person finds the instance by."""
    return instance.get("address") or _name(instance)


def _name(instance: Element) -> str | None:
    return instance.get("name") or instance.get("interface") or None


def path_of(feature: str, instance: Element) -> str | None:
    return instance.get("path") if feature in ON_THE_BUS else None


def _part(feature: str, instance: Element) -> str | None:
    """Returns what tells the instances of one PCI function apart."""
    return instance.get(_PART_OF_A_FUNCTION.get(feature, "port"))


def identity_of(feature: str, instance: Element) -> dict[str, str]:
    """Returns the elements from which the device can be named and found again."""
    return {name: instance[name] for name in _IDENTITY_OF.get(feature, IDENTITY) if name in instance}


def is_in_the_same_place(feature: str, one: Element, other: Element) -> bool:
    if path_of(feature, one) and path_of(feature, other):
        return one["path"] == other["path"]
    return id_of(one) == id_of(other)


def pair(feature: str, old: Sequence[Element], new: Sequence[Element]) -> list[Pair]:
    """Returns each old instance with the new one in its place or None, and then the new ones that are left."""

    def by_path(instance: Element) -> Hashable:
        path = path_of(feature, instance)
        return path and (path, _part(feature, instance))

    def by_path_and_name(instance: Element) -> Hashable:  # One function can have several interfaces.
        return by_path(instance) and (by_path(instance), _name(instance))

    def by_id(instance: Element) -> Hashable:
        return (id_of(instance), _part(feature, instance)) if id_of(instance) else (frozenset(instance.items()),)

    def by_model_in_any_domain(instance: Element) -> Hashable:
        alone = _ALONE_IN_ITS_DOMAIN.fullmatch(path_of(feature, instance) or "")
        return alone and (alone[1], _part(feature, instance), instance.get("vendor"), instance.get("device"))

    partners: dict[int, Element] = {}
    unpaired = dict(enumerate(new))
    keys: list[Callable[[Element], Hashable]] = [by_path_and_name, by_path, by_id, by_model_in_any_domain]
    for key in keys:
        waiting: dict[Hashable, deque[int]] = defaultdict(deque)
        for position, instance in unpaired.items():
            if found := key(instance):
                waiting[found].append(position)
        for position, instance in enumerate(old):
            candidates = None if position in partners else waiting.get(key(instance))
            if candidates and not (key is by_id and _has_only_its_address(feature, instance, unpaired[candidates[0]])):
                partners[position] = unpaired.pop(candidates.popleft())
    pairs: list[Pair] = [(instance, partners.get(position)) for position, instance in enumerate(old)]
    return [*pairs, *((None, instance) for instance in unpaired.values())]


def _has_only_its_address(feature: str, old: Element, new: Element) -> bool:
    """Returns whether a device in another place has been given the old one's address."""
    return "address" in old and not is_in_the_same_place(feature, old, new)


def is_only_a_name(feature: str, element: str) -> bool:
    """Returns whether the element can differ although the hardware is the same."""
    return feature in ON_THE_BUS and element in _NAMES_AND_NUMBERS


def is_unread(feature: str, elements: Element, name: str) -> bool:
    """Returns whether an element is absent because the worker did not read it, which says nothing of the hardware.

    The link of a suspended device is left unread, and an earlier worker does not know all the elements.
    """
    if name in elements:
        return False
    if feature == MEMORY:
        return name == "cpu_attached_gib"
    if feature != PCI:
        return False
    if name in ("path", "nearest_nic", "nic_distance"):
        return "path" not in elements
    if name == "path_width" and "link_width" in elements:
        return True
    return name in LINK_ELEMENTS and elements.keys().isdisjoint(LINK_ELEMENTS)


def is_drift(feature: str, element: str, one: object, other: object) -> bool:
    """Returns whether two sizes of memory are within 1 GiB. The kernel's share varies, and the size is rounded."""
    if feature != MEMORY or not element.endswith("_gib"):
        return False
    sizes = [int(size) for size in (one, other) if isinstance(size, str) and size.isdecimal() and len(size) < 10]
    return len(sizes) == 2 and abs(sizes[0] - sizes[1]) <= 1
