"""Asks for a pass when the kernel announces a change of a device. An event is only a hint to look."""

import asyncio
import contextlib
import errno
import re
import socket
from collections.abc import Callable, Collection
from typing import NamedTuple

from nfd.daemon import log
from nfd.hardware.kinds import PciModel
from nfd.host.files import Files
from nfd.worker.schedule import wait_for_quiet

STORM_SECONDS = 5.0

_NETLINK_KOBJECT_UEVENT = 15
_KERNEL_GROUP = 1  # udev repeats each event in group 2.
_MAX_EVENT_BYTES = 8192
_MAX_BATCH = 256
_MAX_PENDING = 4096

_PCI_DEVICES = "sys/bus/pci/devices"
_SUBSYSTEMS = frozenset({b"pci", b"usb", b"nvme", b"infiniband", b"module", b"cpu", b"memory"})
_PCI_ADDRESS = re.compile(rb"/([0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7])(?=/|$)")
_NETWORK_VOLUMES = b"/devices/virtual/nvme-fabrics/"


class DeviceEvent(NamedTuple):
    address: str = ""
    """The nearest PCI function at or above the device, if there is one."""
    comes_and_goes: bool = False
    """Whether the event names a model that a cloud attaches and detaches at will."""


def parse_event(message: bytes) -> DeviceEvent | None:
    """Returns the event, or None if it cannot change a feature. A message is `ACTION@DEVPATH` and variables."""
    variables = dict(field.partition(b"=")[::2] for field in message.split(b"\0")[1:])
    path = variables.get(b"DEVPATH", b"")
    if variables.get(b"SUBSYSTEM") not in _SUBSYSTEMS or path.startswith(_NETWORK_VOLUMES):
        return None
    addresses = _PCI_ADDRESS.findall(path)
    if not addresses:
        return DeviceEvent()
    vendor, _, device = variables.get(b"PCI_ID", b"").partition(b":")
    return DeviceEvent(addresses[-1].decode(), _comes_and_goes(variables.get(b"PCI_CLASS", b""), vendor, device))


def _comes_and_goes(*numbers: bytes) -> bool:
    """Takes a function's class, vendor and device, as an event or as sysfs writes them."""
    try:
        class_code, vendor, device = (int(number, 16) for number in numbers)
    except ValueError:
        return False
    return PciModel(f"{class_code >> 8:04x}", f"{vendor:04x}", f"{vendor:04x}:{device:04x}").comes_and_goes


class EventFilter:
    """Picks out the events of virtual functions and of a cloud's volumes and interfaces, which come and go with pods.

    By the time of its event a removed function has left sysfs, so their addresses are remembered.
    """

    def __init__(self, files: Files) -> None:
        self._files = files
        self._ignored: set[str] = set()
        with contextlib.suppress(OSError):
            for address in files.entries(_PCI_DEVICES):
                self._look_at(address)

    def needs_pass(self, burst: Collection[DeviceEvent]) -> bool:
        """Call it after the burst, because the kernel announces a virtual function before it makes its link."""
        addresses = {event.address for event in burst}
        for address in addresses - {""}:
            self._look_at(address)
        self._ignored.update(event.address for event in burst if event.comes_and_goes)
        return not addresses <= self._ignored

    def _look_at(self, address: str) -> None:
        directory = f"{_PCI_DEVICES}/{address}"
        with contextlib.suppress(OSError):  # A function that is gone stays what it was.
            if "physfn" in self._files.entries(directory) or self._comes_and_goes(directory):
                self._ignored.add(address)
            else:
                self._ignored.discard(address)

    def _comes_and_goes(self, directory: str) -> bool:
        return _comes_and_goes(*(self._files.read(f"{directory}/{name}") for name in ("class", "vendor", "device")))


async def watch_devices(files: Files, request_pass: Callable[[], object]) -> None:
    """Listens forever, or returns at once if the kernel's events are not to be had."""
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_KOBJECT_UEVENT) as kernel:
            kernel.bind((0, _KERNEL_GROUP))
            await listen(kernel, EventFilter(files), request_pass)
    except OSError as error:
        log.warning("cannot listen to the kernel's device events; changes are seen at the next pass", err=error)


async def listen(kernel: socket.socket, event_filter: EventFilter, request_pass: Callable[[], object]) -> None:
    """Asks for one pass after a burst of events, and for no more than one in STORM_SECONDS."""
    pending: set[DeviceEvent] = set()
    arrived = asyncio.Event()

    def receive() -> None:
        for event in _waiting_events(kernel):
            pending.add(event if len(pending) < _MAX_PENDING else DeviceEvent())
            arrived.set()

    loop = asyncio.get_running_loop()
    kernel.setblocking(False)
    loop.add_reader(kernel, receive)
    try:
        while True:
            await arrived.wait()
            await wait_for_quiet(arrived)
            needs_pass = event_filter.needs_pass(pending)
            pending.clear()
            if needs_pass:
                log.verbose(2, "the kernel has announced a change of a device")
                request_pass()
                await asyncio.sleep(STORM_SECONDS)
    finally:
        loop.remove_reader(kernel)


def _waiting_events(kernel: socket.socket) -> list[DeviceEvent]:
    events = []
    try:
        for _ in range(_MAX_BATCH):
            if event := parse_event(kernel.recv(_MAX_EVENT_BYTES)):
                events.append(event)
    except OSError as error:
        if error.errno == errno.ENOBUFS:  # The kernel has dropped events, and any of them may have mattered.
            events.append(DeviceEvent())
    return events
