"""Serves the last good content of a file in features.d or custom.d that cannot be read, or is half written.

`detect-gpus > features.d/gpus` empties the file long before it fills it again. Read in between, it would take the
node's labels away.
"""

import errno
import math
from collections.abc import Callable
from typing import TypeVar, cast

from nfd.discovery.sources import custom, local
from nfd.host.files import MAX_FILE_BYTES, Files, FileType
from nfd.worker.last_good import LastGoodCache
from nfd.worker.open_files import OpenFiles

T = TypeVar("T")

_UNFINISHED_SECONDS = 300  # A reader can keep a file open for good, and inotify cannot tell it from a writer.
_DIRECTORIES = local.DIRECTORY, custom.DIRECTORY


class LastGoodFiles:
    """Wraps the host's files. Paths outside features.d and custom.d are passed through."""

    def __init__(self, files: Files, cache: LastGoodCache, open_files: OpenFiles | None = None) -> None:
        self._files = files
        self._cache = cache
        self._open_files = open_files
        self.locate = files.locate
        self.link_target = files.link_target

    def read(self, path: str, limit: int = MAX_FILE_BYTES) -> bytes:
        if not path.startswith(_DIRECTORIES):
            return self._files.read(path, limit)
        return self._or_last_good("content", path, lambda path: self._read_finished(path, limit))

    def entries(self, path: str) -> list[str]:
        if self._open_files and path == local.DIRECTORY:
            self._open_files.watch()
        before = self._cache.last(("entries", path)) or []
        names = self._or_last_good("entries", path, self._files.entries)
        for gone in set(before) - set(names):
            self._forget(f"{path}/{gone}")
        return names

    def file_type(self, path: str) -> FileType:
        return self._or_last_good("kind", path, self._files.file_type)

    def is_link(self, path: str) -> bool:
        return self._or_last_good("link", path, self._files.is_link)

    def _read_finished(self, path: str, limit: int) -> bytes:
        directory, _, name = path.rpartition("/")
        if not self._open_files or directory != local.DIRECTORY:
            return self._files.read(path, limit)
        self._open_files.before_read(name)
        content = self._files.read(path, limit)
        if not self._open_files.was_unfinished(name):
            return content
        whole_lines = content[: content.rfind(b"\n") + 1]
        last = self._cache.last(("content", path))
        if last and not whole_lines.startswith(last):
            raise _Unfinished(whole_lines)
        return whole_lines

    def _or_last_good(self, operation: str, path: str, access: Callable[[str], T]) -> T:
        if not path.startswith(_DIRECTORIES):
            return access(path)
        key = operation, path
        try:
            result = access(path)
        except FileNotFoundError:
            self._forget(path)
            raise
        except OSError as error:
            seconds = _UNFINISHED_SECONDS if isinstance(error, _Unfinished) else math.inf
            if self._cache.stand_in(key, self.locate(path), error.strerror, seconds):
                return cast(T, self._cache.last(key))
            if not isinstance(error, _Unfinished):
                raise
            result = cast(T, error.content)
        self._cache.remember(key, result)
        return result

    def _forget(self, path: str) -> None:
        for name in self._cache.last(("entries", path)) or []:
            self._forget(f"{path}/{name}")
        for operation in ("content", "entries", "kind", "link"):
            self._cache.forget((operation, path))


class _Unfinished(OSError):
    def __init__(self, content: bytes) -> None:
        super().__init__(errno.EBUSY, "the file is still being written")
        self.content = content
