"""Which host is meant. Nothing is guessed from what exists."""

import dataclasses
import os
from pathlib import Path

from nfd.formats.errors import InputError
from nfd.host.files import LocalFiles
from nfd.host.machine import Host
from nfd.host.processor import LiveProcessor, read_dump


def open_host(root: str | Path | None = None, cpuid_dump: str | Path | None = None) -> Host:
    """The host under `root`, a folder or a snapshot; else under $NFD_HOST_PREFIX; else this machine."""
    if not root:
        host = Host(LocalFiles(os.environ.get("NFD_HOST_PREFIX") or "/"), LiveProcessor())
    elif _is_folder(root):
        folder = str(root).rstrip("/")
        host = Host(LocalFiles(f"{folder}/", folder), LiveProcessor())
    else:
        from nfd.host.snapshot import read_snapshot  # Only here, so that a worker does not carry tarfile.

        host = read_snapshot(root)
    return dataclasses.replace(
        host,
        processor=read_dump(cpuid_dump) if cpuid_dump else host.processor,
        node_name=os.environ.get("NODE_NAME") or host.node_name,
    )


def _is_folder(root: str | Path) -> bool:
    try:
        return LocalFiles().kind(str(Path(root).absolute())) == "folder"
    except OSError as error:
        raise InputError(str(root), f"{error.strerror}; the host root must be a folder or a snapshot") from None
