"""The four questions that can be put to a host's file system, and the answers of a real one.

A path says whose view it means. `sys/block` is the host's, which a pod mounts elsewhere; `/proc/modules` is the
process's own; and `given(path)` is a path that a person named, which no host root moves.
"""

import errno
import os
import stat
from dataclasses import dataclass
from typing import Literal, Protocol

MAX_FILE_BYTES = 8 * 2**20

FileType = Literal["file", "folder", "other"]

_GIVEN = "given"


def given(path: str) -> str:
    return _GIVEN + os.path.abspath(path)  # noqa: PTH100 (resolving a link could lose the ".gz")


def failure(code: int, path: str) -> OSError:
    return OSError(code, os.strerror(code), path)


class Files(Protocol):
    """Links are followed, and each question may raise OSError."""

    def read(self, path: str, limit: int = MAX_FILE_BYTES) -> bytes: ...

    def entries(self, path: str) -> list[str]:
        """Sorted by the bytes of the name."""

    def kind(self, path: str) -> FileType: ...

    def is_link(self, path: str) -> bool: ...

    def locate(self, path: str) -> str:
        """Where a person finds that path."""


@dataclass(frozen=True)
class LocalFiles:
    """A pass reads thousands of tiny files, so this uses bare system calls; pathlib would triple the cost."""

    host_prefix: str = "/"
    own_root: str = ""

    def locate(self, path: str) -> str:
        if path.startswith(f"{_GIVEN}/"):
            return path.removeprefix(_GIVEN)
        return (self.own_root if path.startswith("/") else self.host_prefix) + path

    def read(self, path: str, limit: int = MAX_FILE_BYTES) -> bytes:
        # Without O_NONBLOCK, a pipe in a file's place would stall discovery for good.
        descriptor = os.open(self.locate(path), os.O_RDONLY | os.O_NONBLOCK)
        try:
            content = bytearray()
            while chunk := os.read(descriptor, 65536):
                content += chunk
                if len(content) > limit:
                    raise failure(errno.EFBIG, path)
            return bytes(content)
        finally:
            os.close(descriptor)

    def entries(self, path: str) -> list[str]:
        return sorted(os.listdir(self.locate(path)), key=os.fsencode)  # noqa: PTH208

    def kind(self, path: str) -> FileType:
        mode = os.stat(self.locate(path)).st_mode  # noqa: PTH116
        return "file" if stat.S_ISREG(mode) else "folder" if stat.S_ISDIR(mode) else "other"

    def is_link(self, path: str) -> bool:
        return stat.S_ISLNK(os.lstat(self.locate(path)).st_mode)
