"""Runs in the guest, and creates the file `heard` at the kernel's first event about a PCI function or its NVMe drive.

The folder is shared with the host, so the file's time is on the host's clock.
"""

import socket
import sys
from pathlib import Path

NETLINK_KOBJECT_UEVENT = 15

if __name__ == "__main__":
    address, folder = sys.argv[1:]
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, NETLINK_KOBJECT_UEVENT) as kernel:
        kernel.bind((0, 1))
        Path(folder, "listening").touch()
        while True:
            event = kernel.recv(8192).decode()
            if address in event and {"SUBSYSTEM=pci", "SUBSYSTEM=nvme"} & set(event.split("\0")):
                break
        Path(folder, "heard").touch()
