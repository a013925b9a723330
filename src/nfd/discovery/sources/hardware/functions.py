"""Reads sys/bus/pci and sys/module."""

import functools
import re
from collections import Counter
from collections.abc import Sequence

from nfd.discovery import element
from nfd.discovery.feature import Attributes, Feature, Instances, known
from nfd.discovery.reader import HostReader
from nfd.discovery.sources.hardware.scan import (
    EXPECTED_ERRORS,
    PCI_BUS,
    Function,
    in_numeric_order,
    link_value,
    link_width,
    new_scan,
)
from nfd.discovery.text import valid_utf8
from nfd.hardware.identity import LINK_ELEMENTS
from nfd.hardware.kinds import DEAD_LINK_WIDTH
from nfd.hardware.paths import Distance, distance

_CLASSES_THAT_SLOW_DOWN = "03", "12"  # An idle GPU lowers its link's speed to save power.
_INTEL = "8086"


def pci_functions(reader: HostReader) -> Instances | None:
    # A snapshot from before this source has the list of devices, but neither their links nor this directory.
    if not reader.exists(PCI_BUS):
        return None
    scan = new_scan(reader)
    bus = _Bus(reader, scan.functions)
    found = []
    for function in scan.functions:
        if function.address not in scan.dead:
            with reader.skip_errors():
                elements = bus.elements_of(function)
                # The kernel's events start a pass while a device is being unplugged, and its files vanish under us.
                if reader.link_target(function.directory) is not None:
                    found.append((function, elements))
    adapters = [pair for pair in found if pair[0].model.is_network_adapter and not pair[0].model.comes_and_goes]
    for function, elements in found:
        if function.model.is_accelerator:
            elements |= bus.nearest_adapter(function, elements.get("numa_node"), adapters)
    return [elements for _, elements in found]


class _Bus:
    """Reads the elements of functions in one pass, and only once what several of them share."""

    def __init__(self, reader: HostReader, functions: Sequence[Function]) -> None:
        self._reader = reader
        self._paths = Counter(function.path.without_buses for function in functions)
        self._last = {last.get("address"): last for last in reader.last_value or ()}
        self._drivers: dict[str, Attributes] = {}
        self._bridge_widths: dict[str, str | None] = {}

    def elements_of(self, function: Function) -> Attributes:
        model = function.model
        ids = {"address": function.address, "class": model.class_code, "vendor": model.vendor, "device": model.device}
        link = self._last_link(function) if function.is_suspended else self._link(function)
        interfaces = known(interface=valid_utf8(",".join(function.interfaces)))
        return ids | self._driver(function) | self._location(function) | link | interfaces

    def _driver(self, function: Function) -> Attributes:
        driver = self._linked_name(f"{function.directory}/driver")
        if not driver:
            return {"driver": "none"} if driver is None else {}
        if driver not in self._drivers:
            # A driver can be named unlike its module, and one that is built in may have no link to a module.
            module = self._linked_name(f"{function.directory}/driver/module") or driver.replace("-", "_")
            version = self._reader.optional_text(f"sys/module/{module}/version")
            self._drivers[driver] = known(driver=driver, driver_version=version)
        return self._drivers[driver]

    def _linked_name(self, path: str) -> str | None:
        target = self._reader.link_target(path)
        return target and target.rstrip("/").rpartition("/")[2]

    def _location(self, function: Function) -> Attributes:
        upwards = [address.rpartition(".")[0] for address in (function.address, *reversed(function.path.bridges))]
        numa_node = self._reader.optional_text(f"{function.directory}/numa_node")
        path = function.path.without_buses
        return known(
            numa_node=None if numa_node == "-1" else numa_node,
            pcie_root=function.path.root,
            path=path if self._paths[path] == 1 else None,  # Where it identifies nothing, the address has to do.
            slot=next((self._slots[address] for address in upwards if address in self._slots), None),
        )

    @functools.cached_property
    def _slots(self) -> dict[str, str]:
        """The names of the slots by their address, which has no function number."""
        slots: dict[str, str] = {}
        for name in self._reader.optional_entries(f"{PCI_BUS}/slots"):
            if address := self._reader.optional_text(f"{PCI_BUS}/slots/{name}/address", EXPECTED_ERRORS):
                slots.setdefault(address, valid_utf8(name))
        return slots

    def _last_link(self, function: Function) -> Attributes:
        last = self._last.get(function.address, {})
        # The values can be from before a reboot, which may have given the address to another device.
        if last.get("device") != function.model.device or last.get("link_width") == DEAD_LINK_WIDTH:
            return {}
        return {name: last[name] for name in LINK_ELEMENTS if name in last}

    def _link(self, function: Function) -> Attributes:
        def read(name: str) -> str | None:
            return link_value(self._reader, f"{function.directory}/{name}")

        slows_down = function.model.class_code.startswith(_CLASSES_THAT_SLOW_DOWN)
        return known(
            link_width=function.link_width,
            max_link_width=read("max_link_width"),
            path_width=function.link_width and self._path_width(function),
            link_speed=None if slows_down else read("current_link_speed"),
            max_link_speed=read("max_link_speed"),
        )

    def _path_width(self, function: Function) -> str | None:
        """Returns the narrowest link. The bridges above a device that is awake are awake too."""
        bridges = function.bridge_directories
        widths = [function.link_width]
        if self._is_behind_its_own_switch(function):
            bridges = bridges[:-1]
            widths = []
        for bridge in bridges:
            if bridge not in self._bridge_widths:
                width = link_width(self._reader, bridge)
                if width is None and not self._reader.exists(bridge):  # A snapshot of 0.1 has no bridges.
                    return None
                self._bridge_widths[bridge] = width
            widths.append(self._bridge_widths[bridge])
        return min(filter(None, widths), key=in_numeric_order, default=None)

    def _is_behind_its_own_switch(self, function: Function) -> bool:
        """Returns whether it is an Intel card, whose inner link reads x1. That of an AMD card reads x16, at no harm."""
        switch = function.bridge_directories[-2:]
        if function.model.vendor != _INTEL or not function.model.class_code.startswith("03") or len(switch) < 2:
            return False
        return all(self._reader.optional_text(f"{port}/vendor") == f"0x{_INTEL}" for port in switch)

    def nearest_adapter(
        self, accelerator: Function, numa_node: str | None, adapters: Sequence[tuple[Function, Attributes]]
    ) -> Attributes:
        distances = {}
        for adapter, elements in adapters:
            if accelerator.path.root and adapter.path.root:
                share = self._is_one_numa_node(numa_node, elements.get("numa_node"))
                distances[adapter.address] = distance(accelerator.path, adapter.path, share_numa_node=share)
        if not distances:
            return {}
        nearest = min(distances, key=distances.__getitem__)  # In a tie the first, which has the lowest address.
        return {"nearest_nic": nearest, "nic_distance": distances[nearest].name}

    def _is_one_numa_node(self, one: str | None, other: str | None) -> bool:
        return one == other if one and other else self._numa_nodes <= 1

    @functools.cached_property
    def _numa_nodes(self) -> int:
        with self._reader.skip_errors():
            return sum(bool(re.fullmatch("node[0-9]+", name)) for name in self._reader.entries("sys/bus/node/devices"))
        return 0


ADDRESS_ELEMENT = element.text("address", "The PCI address, such as `0000:4b:00.0`")

FEATURES = (
    Feature(
        "hardware.pci",
        "instance",
        "Each physical PCI function of the base class 01, 02, 03 or 12, or of the class 0680, 0b40, 0c04 or 0c06, "
        "in the order of the addresses. One that is unresponsive is left out.",
        pci_functions,
        [
            ADDRESS_ELEMENT,
            element.hex4("class", "As in `pci.device`"),
            element.hex4("vendor", "As in `pci.device`"),
            element.hex4("device", "As in `pci.device`"),
            element.text("driver", "The driver that is bound, or `none`"),
            element.text("driver_version", "The version of the driver's module, if it states one"),
            element.integer("numa_node", "The NUMA node, if the firmware names one"),
            element.text("pcie_root", "The root complex, such as `pci0000:3a`"),
            element.text("path", "The root and each device number down to this one, such as `pci0000:3a/01.0/00.0`"),
            element.text("slot", "The firmware's name for the slot of the device, or of the nearest bridge above it"),
            element.integer("link_width", "The lanes in use"),
            element.integer("max_link_width", "The lanes that the device has"),
            element.integer("path_width", "The lanes of the narrowest link between the root port and the card"),
            element.text("link_speed", "In GT/s, such as `2.5` or `32`. Left out for the base classes 03 and 12"),
            element.text("max_link_speed", "The highest speed of the device, in GT/s"),
            element.text("interface", "Its network interfaces, joined by commas"),
            element.text("nearest_nic", "Of an accelerator: the address of the closest network adapter"),
            element.choice(
                "nic_distance", "How far that is, as `nvidia-smi topo` puts it", tuple(Distance.__members__)
            ),
        ],
    ),
)
