"""The interface to a host's file system, and its implementation for the local one.

Paths have three forms. A relative one (`sys/block`) is on the host, which a pod mounts under a prefix. An absolute one
(`/proc/modules`) is in the process's own file system. `explicit_path(path)` is never moved under a host root.
"""

import errno
import os
import stat
from dataclasses import dataclass
from typing import Literal, Protocol

MAX_FILE_BYTES = 8 * 2**20

# Snapshots store these strings, so they cannot change.
FileType = Literal["file", "folder", "other"]
DIRECTORY_TYPE: FileType = "folder"
_EXPLICIT = "given"


def explicit_path(path: str) -> str:
    return _EXPLICIT + os.path.abspath(path)  # noqa: PTH100 (resolving a link could lose the ".gz")


def os_error(code: int, path: str) -> OSError:
    return OSError(code, os.strerror(code), path)


class Files(Protocol):
    """A read-only file system. Symbolic links are followed, and each method may raise OSError."""

    def read(self, path: str, limit: int = MAX_FILE_BYTES) -> bytes: ...

    def entries(self, path: str) -> list[str]:
        """Returns the names in a directory, sorted by their bytes."""

    def file_type(self, path: str) -> FileType: ...

    def is_link(self, path: str) -> bool: ...

    def link_target(self, path: str) -> str:
        """Returns the text of a symbolic link, which may dangle. Anything else fails with EINVAL."""

    def locate(self, path: str) -> str:
        """Returns the path as a user would write it."""


@dataclass(frozen=True)
class LocalFiles:
    """The local file system. A pass reads thousands of tiny files, and pathlib would triple the cost of that."""

    host_prefix: str = "/"
    own_root: str = ""

    def locate(self, path: str) -> str:
        if path.startswith(f"{_EXPLICIT}/"):
            return path.removeprefix(_EXPLICIT)
        return (self.own_root if path.startswith("/") else self.host_prefix) + path

    def read(self, path: str, limit: int = MAX_FILE_BYTES) -> bytes:
        # Without O_NONBLOCK, a pipe in a file's place would block discovery forever.
        descriptor = os.open(self.locate(path), os.O_RDONLY | os.O_NONBLOCK)
        try:
            content = bytearray()
            while chunk := os.read(descriptor, 65536):
                content += chunk
                if len(content) > limit:
                    raise os_error(errno.EFBIG, path)
            if not content and stat.S_ISFIFO(os.fstat(descriptor).st_mode):
                raise os_error(errno.EAGAIN, path)  # A pipe without a writer must not pass for an empty file.
            return bytes(content)
        finally:
            os.close(descriptor)

    def entries(self, path: str) -> list[str]:
        return sorted(os.listdir(self.locate(path)), key=os.fsencode)  # noqa: PTH208

    def file_type(self, path: str) -> FileType:
        mode = os.stat(self.locate(path)).st_mode  # noqa: PTH116
        if stat.S_ISDIR(mode):
            return DIRECTORY_TYPE
        return "file" if stat.S_ISREG(mode) else "other"

    def is_link(self, path: str) -> bool:
        return stat.S_ISLNK(os.lstat(self.locate(path)).st_mode)

    def link_target(self, path: str) -> str:
        return os.readlink(self.locate(path))  # noqa: PTH115
