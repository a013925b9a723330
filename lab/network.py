"""Network namespaces, cables between them, and the kernel's device events inside one. It needs root and iproute2."""

import ctypes
import os
import socket
import struct
import subprocess
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Self, TypeVar

T = TypeVar("T")

_CLONE_NEWNET = 0x40000000
_NETLINK_KOBJECT_UEVENT = 15
_NLMSG_MIN_TYPE = 16
_NLM_F_REQUEST = 1


class NetworkNamespace:
    """A thread with a network of its own. Sockets and processes that it makes are in that network."""

    def __init__(self) -> None:
        """Raises OSError without the right to make one."""
        self._thread = ThreadPoolExecutor(max_workers=1)
        self.run(_unshare)
        self._thread_id = self.run(threading.get_native_id)
        self.ip("link set lo up")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.shutdown()

    def run(self, function: Callable[[], T]) -> T:
        return self._thread.submit(function).result()

    def ip(self, command: str) -> None:
        self.run(lambda: subprocess.run(["ip", *command.split()], check=True))

    def connect(self, interface: str, other: "NetworkNamespace", port: str) -> None:
        self.ip(f"link add {interface} type veth peer name {port} netns {other._thread_id}")
        self.ip(f"link set {interface} up")
        other.ip(f"link set {port} up")


def announce(action: str, subsystem: str, path: str) -> None:
    """Has the kernel broadcast a device's event. Run it in a NetworkNamespace, which alone will hear it."""
    body = f"{action}@{path}\0ACTION={action}\0DEVPATH={path}\0SUBSYSTEM={subsystem}\0".encode()
    header = struct.pack("IHHII", 16 + len(body), _NLMSG_MIN_TYPE, _NLM_F_REQUEST, 0, 0)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_KOBJECT_UEVENT) as kernel:
        kernel.sendto(header + body, (0, 0))


def _unshare() -> None:
    if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWNET):
        code = ctypes.get_errno()
        raise OSError(code, os.strerror(code))
