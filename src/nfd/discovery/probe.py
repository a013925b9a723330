"""How a source looks at its host: what is missing is quiet, what is broken is written down."""

import contextlib
import errno
from collections.abc import Container, Iterable, Iterator
from typing import TYPE_CHECKING

from nfd.discovery.text import decode, trim
from nfd.formats.errors import printable
from nfd.host.files import MAX_FILE_BYTES
from nfd.host.machine import Host

if TYPE_CHECKING:
    from nfd.discovery.settings import SourceSettings

MISSING = (errno.ENOENT,)


class Unreadable(Exception):
    """`code` is the errno, or 0 where the file was read and made no sense."""

    def __init__(self, place: str, cause: str, code: int = 0) -> None:
        super().__init__(printable(f"{place}: {cause}"))
        self.code = code


class Probe:
    """Serves the reading of one feature. Methods that do not say otherwise raise Unreadable."""

    def __init__(self, host: Host, settings: "SourceSettings") -> None:
        self.host, self.settings = host, settings
        self.failures: list[str] = []
        """What may have cost the feature a part of its value, and may pass."""
        self.mistakes: list[str] = []
        """What a person wrote wrongly."""

    def content(self, path: str, limit: int = MAX_FILE_BYTES) -> bytes:
        try:
            return self.host.files.read(path, limit)
        except OSError as error:
            if error.errno == errno.EFBIG:
                raise self.unreadable(path, f"the file is larger than {limit} bytes") from None
            raise self._translated(path, error) from None

    def text(self, path: str) -> str:
        return trim(decode(self.content(path)))

    def lines(self, path: str) -> list[str]:
        return decode(self.content(path)).split("\n")

    def first_byte(self, path: str) -> bytes:
        if content := self.content(path):
            return content[:1]
        raise self.unreadable(path, "the file is empty")

    def entries(self, path: str) -> list[str]:
        with self._asking(path):
            return self.host.files.entries(path)

    def kind(self, path: str) -> str | None:
        """None if nothing is there."""
        with self._asking(path), contextlib.suppress(FileNotFoundError):
            return self.host.files.kind(path)
        return None

    def is_real_folder(self, path: str) -> bool:
        with self._asking(path):
            return not self.host.files.is_link(path) and self.kind(path) == "folder"

    def optional_entries(self, path: str) -> list[str]:
        """Raises only if the folder is there."""
        try:
            return self.entries(path)
        except Unreadable as error:
            if error.code in MISSING:
                return []
            raise

    def optional(self, path: str, normal: Container[int] = MISSING) -> str | None:
        """The file's text, or None. Never raises."""
        try:
            return self.text(path)
        except Unreadable as error:
            self._note(error, normal)
            return None

    def readable(self, folder: str, names: Iterable[str], normal: Container[int] = MISSING) -> dict[str, str]:
        """The texts of those files that can be read. Never raises."""
        return {name: text for name in names if (text := self.optional(f"{folder}/{name}", normal)) is not None}

    @contextlib.contextmanager
    def attempt(self, normal: Container[int] = MISSING) -> Iterator[None]:
        """Leaves the block at the first thing that is unreadable."""
        try:
            yield
        except Unreadable as error:
            self._note(error, normal)

    def unreadable(self, path: str, cause: str, code: int = 0) -> Unreadable:
        return Unreadable(self.host.files.locate(path), cause, code)

    def _note(self, error: Unreadable, normal: Container[int]) -> None:
        if error.code not in normal:
            self.failures.append(str(error))

    def _translated(self, path: str, error: OSError) -> Unreadable:
        return self.unreadable(path, error.strerror or str(error), error.errno or 0)

    @contextlib.contextmanager
    def _asking(self, path: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._translated(path, error) from None
