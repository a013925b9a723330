"""The sources' access to the host's files. A missing file is normal; any other error is recorded."""

import contextlib
import errno
from collections.abc import Container, Iterable, Iterator
from typing import Any

from nfd.discovery.settings import SourceSettings
from nfd.discovery.text import decode, trim, valid_utf8
from nfd.formats.errors import printable
from nfd.host.files import DIRECTORY_TYPE, MAX_FILE_BYTES, Files, FileType
from nfd.host.machine import Host

MISSING = (errno.ENOENT,)


class ReadError(Exception):
    """A file cannot be read. `code` is the errno, or 0 if the content is invalid."""

    def __init__(self, message: str, code: int) -> None:
        super().__init__(message)
        self.code = code


class HostReader:
    """Reads the files of one feature and collects its problems. Methods raise ReadError unless they say otherwise."""

    def __init__(
        self, host: Host, settings: SourceSettings, last_value: Any = None, memory: dict[str, Any] | None = None
    ) -> None:
        self.host = host
        self.settings = settings
        self.memory = {} if memory is None else memory
        """What a source keeps from one read to the next, for as long as the process lives.

        The worker skips a source whose files are as they were, unless it looks at the host's clock.
        """
        self.last_value = last_value
        """The feature's value in the worker's previous pass, for elements that may not be read now."""
        self.errors: list[str] = []
        """Read errors, which may be temporary and may have left the feature incomplete."""
        self.warnings: list[str] = []
        """Problems in what a user wrote: the configuration, features.d or custom.d."""
        self.parts: dict[str, dict[str, str]] = {}
        """The elements by the path of their file, for a feature that is merged from several files."""
        self.uses_sysfs = False

    def content(self, path: str, limit: int = MAX_FILE_BYTES) -> bytes:
        try:
            return self._files_for(path).read(path, limit)
        except OSError as error:
            if error.errno == errno.EFBIG:
                raise self.error(path, f"the file is larger than {limit} bytes") from None
            raise self._from_os_error(path, error) from None

    def text(self, path: str) -> str:
        return trim(decode(self.content(path)))

    def lines(self, path: str) -> list[str]:
        return decode(self.content(path)).split("\n")

    def first_byte(self, path: str) -> bytes:
        if content := self.content(path):
            return content[:1]
        raise self.error(path, "the file is empty")

    def entries(self, path: str) -> list[str]:
        try:
            return self._files_for(path).entries(path)
        except OSError as error:
            raise self._from_os_error(path, error) from None

    def optional_entries(self, path: str) -> list[str]:
        """Returns an empty list if the directory does not exist."""
        try:
            return self._files_for(path).entries(path)
        except FileNotFoundError:
            return []
        except OSError as error:
            raise self._from_os_error(path, error) from None

    def file_type(self, path: str) -> FileType | None:
        try:
            return self._files_for(path).file_type(path)
        except FileNotFoundError:
            return None
        except OSError as error:
            raise self._from_os_error(path, error) from None

    def exists(self, path: str) -> bool:
        return self.file_type(path) is not None

    def is_real_directory(self, path: str) -> bool:
        try:
            return not self._files_for(path).is_link(path) and self.file_type(path) == DIRECTORY_TYPE
        except OSError as error:
            raise self._from_os_error(path, error) from None

    def link_target(self, path: str) -> str | None:
        """Returns the text of a symbolic link, "" for another kind of file, and None if there is none."""
        try:
            return valid_utf8(self._files_for(path).link_target(path))
        except FileNotFoundError:
            return None
        except OSError as error:
            if error.errno == errno.EINVAL:
                return ""
            raise self._from_os_error(path, error) from None

    def optional_text(self, path: str, expected: Container[int] = MISSING) -> str | None:
        """Returns the file's text, or None if it cannot be read. Never raises."""
        try:
            return trim(decode(self._files_for(path).read(path)))
        except OSError as error:
            if error.errno not in expected:  # Most optional files are missing, and a message for each would be slow.
                self.errors.append(str(self._from_os_error(path, error)))
            return None

    def optional_texts(self, parent: str, names: Iterable[str], expected: Container[int] = MISSING) -> dict[str, str]:
        """Returns the text of each of the named files that can be read. Never raises."""
        return {name: text for name in names if (text := self.optional_text(f"{parent}/{name}", expected)) is not None}

    @contextlib.contextmanager
    def skip_errors(self, expected: Container[int] = MISSING) -> Iterator[None]:
        """Leaves the block at the first ReadError, and records that unless its errno is expected."""
        try:
            yield
        except ReadError as error:
            if error.code not in expected:
                self.errors.append(str(error))

    def error(self, path: str, cause: str, code: int = 0) -> ReadError:
        return ReadError(printable(f"{self.host.files.locate(path)}: {cause}"), code)

    def _files_for(self, path: str) -> Files:
        self.uses_sysfs = self.uses_sysfs or path.startswith("sys/")
        return self.host.files

    def _from_os_error(self, path: str, error: OSError) -> ReadError:
        return self.error(path, error.strerror or str(error), error.errno or 0)
