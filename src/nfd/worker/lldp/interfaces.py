"""Finds the interfaces to listen on, and reads their frames. It needs the host's network and CAP_NET_RAW."""

import contextlib
import fcntl
import re
import socket
import struct
from collections.abc import Container, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from nfd.discovery.text import decode, trim
from nfd.host.files import Files
from nfd.worker.lldp import frames
from nfd.worker.lldp.table import Reading

MAX_FRAMES_PER_READING = 100

_NET = "sys/class/net"
_ARPHRD_ETHER = "1"
_PCI_ADDRESS = re.compile(r"(?<=/)[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]")
_REPRESENTOR = re.compile(r".*pf[0-9]+[vs]f[0-9]+")

# From linux/if_packet.h, linux/sockios.h and linux/if.h.
_SOL_PACKET = 263
_PACKET_ADD_MEMBERSHIP = 1
_PACKET_MR_MULTICAST = 0
_PACKET_STATISTICS = 6
_SIOCGIFFLAGS = 0x8913
_IFF_RUNNING = 0x40
_PACKET_MREQ = struct.Struct("iHH8s")
_TPACKET_STATS = struct.Struct("II")
_IFREQ_FLAGS = struct.Struct("16sH22x")


class Link(NamedTuple):
    number: int
    """The interface's index, which tells it from an earlier one of its name."""
    name: str


class Survey(NamedTuple):
    present: set[Link]
    selected: dict[Link, str]
    """The interfaces to listen on, each with its PCI address or an empty text."""
    own_addresses: set[str]
    """The MAC addresses of the physical interfaces, from which the host and its adapters' firmware speak."""


def is_named(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def survey(files: Files, patterns: Sequence[str]) -> Survey:
    """Without patterns, it selects every physical Ethernet interface. It may block while a driver resets."""
    found = Survey({Link(*link) for link in socket.if_nameindex()}, {}, set())
    for link in found.present:
        directory = f"{_NET}/{link.name}"
        is_physical = _is_physical_ethernet(files, directory)
        if is_physical:
            # A bond gives all its members one address, and the firmware goes on using the original.
            for file in ("address", "bonding_slave/perm_hwaddr"):
                found.own_addresses.add(_text(files, f"{directory}/{file}"))
        if link.name.isprintable() and (is_named(link.name, patterns) if patterns else is_physical):
            found.selected[link] = _pci_address(files, directory)
    return found


def _is_physical_ethernet(files: Files, directory: str) -> bool:
    """A virtual function and its representor do not count, because a pod can send to them."""
    try:
        is_virtual_function = "physfn" in files.entries(f"{directory}/device")
    except OSError:
        return False
    is_representor = _REPRESENTOR.fullmatch(_text(files, f"{directory}/phys_port_name"))
    return _text(files, f"{directory}/type") == _ARPHRD_ETHER and not is_virtual_function and not is_representor


def _pci_address(files: Files, directory: str) -> str:
    for path in (f"{directory}/device", directory):
        with contextlib.suppress(OSError):
            if addresses := _PCI_ADDRESS.findall(files.link_target(path)):
                return str(addresses[-1])
    return ""


def _text(files: Files, path: str) -> str:
    try:
        return trim(decode(files.read(path)))
    except OSError:
        return ""


class Receiver:
    """A packet socket for the LLDP frames of one interface. Nothing is ever sent on it."""

    def __init__(self, link: Link, pci_address: str) -> None:
        """Raises OSError."""
        self._link = link
        self._pci_address = pci_address
        self._socket = socket.socket(socket.AF_PACKET, socket.SOCK_RAW | socket.SOCK_NONBLOCK, 0)
        try:
            self._socket.bind((link.name, frames.ETHER_TYPE))
            # Without the membership, the adapter's filter drops the frames.
            group = _PACKET_MREQ.pack(link.number, _PACKET_MR_MULTICAST, 6, frames.NEAREST_BRIDGE)
            self._socket.setsockopt(_SOL_PACKET, _PACKET_ADD_MEMBERSHIP, group)
        except OSError:
            self.close()
            raise

    def close(self) -> None:
        self._socket.close()

    def mac_address(self) -> str:
        return bytes(self._socket.getsockname()[4]).hex(":")

    def read(self, own_addresses: Container[str]) -> Reading:
        """Takes the frames that wait in the socket. The kernel drops what a flood brings beyond them."""
        statistics = self._socket.getsockopt(_SOL_PACKET, _PACKET_STATISTICS, _TPACKET_STATS.size)
        arrived, dropped = _TPACKET_STATS.unpack(statistics)
        waiting = self._receive()
        if dropped or max(arrived, len(waiting)) > MAX_FRAMES_PER_READING:
            return Reading(self._is_up(), self._pci_address, is_flooded=True)
        announcements = [
            announcement
            for announcement in map(frames.parse_frame, waiting)
            if announcement
            and announcement.sender not in own_addresses
            and announcement.neighbor.chassis not in own_addresses
        ]
        return Reading(self._is_up(), self._pci_address, announcements)

    def _receive(self) -> list[bytes]:
        waiting = []
        with contextlib.suppress(OSError):  # None is left, or the interface has gone down.
            for _ in range(3 * MAX_FRAMES_PER_READING):
                waiting.append(self._socket.recv(frames.MAX_FRAME_BYTES + 1))
        return waiting

    def _is_up(self) -> bool:
        try:
            reply = fcntl.ioctl(self._socket, _SIOCGIFFLAGS, _IFREQ_FLAGS.pack(self._link.name.encode(), 0))
        except OSError:
            return False
        return bool(_IFREQ_FLAGS.unpack(reply)[1] & _IFF_RUNNING)
