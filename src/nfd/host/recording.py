"""A host's answers, written down as they are given, and given again.

Answers are kept instead of a copy of the tree, so that what no archive can hold comes back too: a file that fails
with EIO, a link to a folder that nobody read.
"""

import errno
from collections.abc import Callable, Mapping
from typing import Annotated, TypeVar

import msgspec

from nfd.host.files import MAX_FILE_BYTES, Files, FileType, failure
from nfd.host.processor import Dump, Processor, Registers, leaf_key

T = TypeVar("T")

Errno = Annotated[int, msgspec.Meta(gt=0, lt=4096)]


class Answers(msgspec.Struct):
    """By path, without a leading slash. A number is an errno, and a path that is not listed does not exist."""

    unreadable: dict[str, Errno] = {}
    entries: dict[str, list[str] | Errno] = {}
    kinds: dict[str, FileType | Errno] = {}
    links: dict[str, bool | Errno] = {}


class RecordingFiles:
    def __init__(self, files: Files) -> None:
        self._files = files
        self.contents: dict[str, bytes | int] = {}
        self.answers = Answers()

    def read(self, path: str, limit: int = MAX_FILE_BYTES) -> bytes:
        return _record(self.contents, path, lambda path: self._files.read(path, limit))

    def entries(self, path: str) -> list[str]:
        return _record(self.answers.entries, path, self._files.entries)

    def kind(self, path: str) -> FileType:
        return _record(self.answers.kinds, path, self._files.kind)

    def is_link(self, path: str) -> bool:
        return bool(_record(self.answers.links, path, self._files.is_link))

    def locate(self, path: str) -> str:
        return self._files.locate(path)


class RecordedFiles:
    def __init__(self, contents: Mapping[str, bytes], answers: Answers) -> None:
        self._contents: dict[str, bytes | int] = {**answers.unreadable, **contents}
        self._answers = answers

    def read(self, path: str, limit: int = MAX_FILE_BYTES) -> bytes:
        content: bytes = _replay(self._contents, path)
        if len(content) > limit:
            raise failure(errno.EFBIG, path)
        return content

    def entries(self, path: str) -> list[str]:
        return _replay(self._answers.entries, path)

    def kind(self, path: str) -> FileType:
        return _replay(self._answers.kinds, path)

    def is_link(self, path: str) -> bool:
        return bool(_replay(self._answers.links, path))

    def locate(self, path: str) -> str:
        return "/" + path.lstrip("/")


def _record(table: dict[str, T | int], path: str, ask: Callable[[str], T]) -> T:
    """The first answer stands, so that a machine that changes meanwhile still gives one consistent picture."""
    key = path.lstrip("/")
    if key not in table:
        try:
            table[key] = ask(path)
        except FileNotFoundError:
            pass
        except OSError as error:
            table[key] = error.errno or errno.EIO
    return _replay(table, path)


def _replay(table: Mapping[str, T | int], path: str) -> T:
    answer = table.get(path.lstrip("/"), errno.ENOENT)
    if type(answer) is int:
        raise failure(answer, path)
    return answer  # type: ignore[return-value]


class RecordingProcessor:
    def __init__(self, processor: Processor) -> None:
        self._processor = processor
        self.architecture = processor.architecture
        self.dump = Dump({}, architecture=processor.architecture)

    def cpuid(self, leaf: int, subleaf: int = 0) -> Registers:
        try:
            registers = self._processor.cpuid(leaf, subleaf)
        except OSError as error:
            self.dump.errno = error.errno or errno.EIO
            raise
        self.dump.leaves[leaf_key(leaf, subleaf)] = " ".join(f"{word:08x}" for word in registers)
        return registers

    def enabled_state(self) -> int:
        self.dump.xcr0 = f"{self._processor.enabled_state():08x}"
        return self.dump.enabled_state()

    def capabilities(self) -> tuple[int, int]:
        self.dump.hwcap, self.dump.hwcap2 = (f"{word:x}" for word in self._processor.capabilities())
        return self.dump.capabilities()
