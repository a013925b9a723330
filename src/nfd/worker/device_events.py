"""Asks for a pass when the kernel announces a change of a device. An event is only a hint to look."""

import asyncio
import contextlib
import errno
import re
import socket
from collections.abc import Callable, Collection
from typing import NamedTuple

from nfd.daemon import log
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
_VOLUME_IDS = frozenset({"1d0f:8061", "1af4:1001", "1af4:1042"})  # Amazon EBS and virtio-blk.


class DeviceEvent(NamedTuple):
    address: str = ""
    """The nearest PCI function at or above the device, if there is one."""
    pci_id: str = ""
    """Its vendor and device, if the event is about the function itself."""


def parse_event(message: bytes) -> DeviceEvent | None:
    """Returns the event, or None if it cannot change a feature. A message is `ACTION@DEVPATH` and variables."""
    variables = dict(field.partition(b"=")[::2] for field in message.split(b"\0")[1:])
    path = variables.get(b"DEVPATH", b"")
    if variables.get(b"SUBSYSTEM") not in _SUBSYSTEMS or path.startswith(_NETWORK_VOLUMES):
        return None
    addresses = _PCI_ADDRESS.findall(path)
    if not addresses:
        return DeviceEvent()
    return DeviceEvent(addresses[-1].decode(), variables.get(b"PCI_ID", b"").decode(errors="replace").lower())


class EventFilter:
    """Tells the events of virtual functions and volumes, which come and go with pods, from all others.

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
        self._ignored.update(event.address for event in burst if event.pci_id in _VOLUME_IDS)
        return not addresses <= self._ignored

    def _look_at(self, address: str) -> None:
        directory = f"{_PCI_DEVICES}/{address}"
        with contextlib.suppress(OSError):  # A function that is gone stays what it was.
            if "physfn" in self._files.entries(directory) or self._pci_id(directory) in _VOLUME_IDS:
                self._ignored.add(address)
            else:
                self._ignored.discard(address)

    def _pci_id(self, directory: str) -> str:
        numbers = (self._files.read(f"{directory}/{name}").strip().removeprefix(b"0x") for name in ("vendor", "device"))
        return b":".join(numbers).decode(errors="replace")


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
