"""Opens the host that the flags and the environment select."""

import dataclasses
import os
import stat
from pathlib import Path

from nfd.formats.errors import InputError
from nfd.host.files import LocalFiles
from nfd.host.machine import Host
from nfd.host.processor import LiveProcessor, read_dump


def open_host(root: str | Path | None = None, cpuid_dump: str | Path | None = None) -> Host:
    """Returns the host in `root` (a directory or a snapshot), else the one under $NFD_HOST_PREFIX, else this one."""
    if not root:
        host = Host(LocalFiles(os.environ.get("NFD_HOST_PREFIX") or "/"), LiveProcessor())
    elif _is_directory(root):
        directory = str(root).rstrip("/")
        host = Host(LocalFiles(f"{directory}/", directory), LiveProcessor())
    else:
        from nfd.host.snapshot import read_snapshot  # Imported late, to keep tarfile out of the worker.

        host = read_snapshot(root)
    return dataclasses.replace(
        host,
        processor=read_dump(cpuid_dump) if cpuid_dump else host.processor,
        node_name=os.environ.get("NODE_NAME") or host.node_name,
    )


def root_problem(host: Host) -> str | None:
    """Returns a warning if the host's directory does not look like the root of a host."""
    path = host.files.locate("sys")
    if not isinstance(host.files, LocalFiles) or os.path.isdir(path):  # noqa: PTH112 (it never raises)
        return None
    return f"{path} does not exist, so little will be found; the host root must be the directory that has sys and etc"


def _is_directory(root: str | Path) -> bool:
    try:
        return stat.S_ISDIR(Path(root).stat().st_mode)
    except OSError as error:
        raise InputError(str(root), f"{error.strerror}; the host root must be a directory or a snapshot") from None
