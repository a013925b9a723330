"""Records the result of each access to a host, and replays it.

Results are recorded instead of a copy of the tree, because an archive cannot represent all of them: a file that fails
with EIO, or a link to a directory that was never read.
"""

import errno
from collections.abc import Callable, Mapping
from typing import Annotated, TypeVar

import msgspec

from nfd.host.files import MAX_FILE_BYTES, Files, FileType, os_error
from nfd.host.processor import CpuidDump, Processor, Registers, leaf_key

T = TypeVar("T")

Errno = Annotated[int, msgspec.Meta(gt=0, lt=4096)]


class Recording(msgspec.Struct):
    """The results by path, without a leading slash. A number is an errno, and an unlisted path does not exist."""

    unreadable: dict[str, Errno] = {}
    entries: dict[str, list[str] | Errno] = {}
    kinds: dict[str, FileType | Errno] = {}
    links: dict[str, bool | Errno] = {}
    targets: dict[str, str | Errno] = {}


class RecordingFiles:
    def __init__(self, files: Files) -> None:
        self._files = files
        self.contents: dict[str, bytes | int] = {}
        self.recording = Recording()

    def read(self, path: str, limit: int = MAX_FILE_BYTES) -> bytes:
        return _record(self.contents, path, lambda path: self._files.read(path, limit))

    def entries(self, path: str) -> list[str]:
        return _record(self.recording.entries, path, self._files.entries)

    def file_type(self, path: str) -> FileType:
        return _record(self.recording.kinds, path, self._files.file_type)

    def is_link(self, path: str) -> bool:
        return bool(_record(self.recording.links, path, self._files.is_link))

    def link_target(self, path: str) -> str:
        return _record(self.recording.targets, path, self._files.link_target)

    def locate(self, path: str) -> str:
        return self._files.locate(path)


class RecordedFiles:
    def __init__(self, contents: Mapping[str, bytes], recording: Recording) -> None:
        self._contents: dict[str, bytes | int] = {**recording.unreadable, **contents}
        self._recording = recording

    def read(self, path: str, limit: int = MAX_FILE_BYTES) -> bytes:
        content: bytes = _replay(self._contents, path)
        if len(content) > limit:
            raise os_error(errno.EFBIG, path)
        return content

    def entries(self, path: str) -> list[str]:
        return _replay(self._recording.entries, path)

    def file_type(self, path: str) -> FileType:
        return _replay(self._recording.kinds, path)

    def is_link(self, path: str) -> bool:
        return bool(_replay(self._recording.links, path))

    def link_target(self, path: str) -> str:
        return _replay(self._recording.targets, path)

    def locate(self, path: str) -> str:
        return "/" + path.lstrip("/")


def _record(table: dict[str, T | int], path: str, access: Callable[[str], T]) -> T:
    """Returns the first result for the path, so that the recording is consistent even if the host changes."""
    key = path.lstrip("/")
    if key not in table:
        try:
            table[key] = access(path)
        except FileNotFoundError:
            pass
        except OSError as error:
            table[key] = error.errno or errno.EIO
    return _replay(table, path)


def _replay(table: Mapping[str, T | int], path: str) -> T:
    result = table.get(path.lstrip("/"), errno.ENOENT)
    if type(result) is int:
        raise os_error(result, path)
    return result  # type: ignore[return-value]


class RecordingProcessor:
    def __init__(self, processor: Processor) -> None:
        self._processor = processor
        self.architecture = processor.architecture
        self.dump = CpuidDump({}, architecture=processor.architecture)

    def cpuid(self, leaf: int, subleaf: int = 0) -> Registers:
        try:
            registers = self._processor.cpuid(leaf, subleaf)
        except OSError as error:
            self.dump.errno = error.errno or errno.EIO
            raise
        self.dump.leaves[leaf_key(leaf, subleaf)] = " ".join(f"{word:08x}" for word in registers)
        return registers

    def read_xcr0(self) -> int:
        self.dump.xcr0 = f"{self._processor.read_xcr0():08x}"
        return self.dump.read_xcr0()

    def read_hwcaps(self) -> tuple[int, int]:
        self.dump.hwcap, self.dump.hwcap2 = (f"{word:x}" for word in self._processor.read_hwcaps())
        return self.dump.read_hwcaps()
