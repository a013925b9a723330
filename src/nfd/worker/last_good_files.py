"""Serves the last good content of a file in features.d or custom.d that cannot be read, or is half written.

`detect-gpus > features.d/gpus` empties the file long before it fills it again. Read in between, it would take the
node's labels away.
"""

import contextlib
import errno
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from asyncinotify import Inotify, Mask

from nfd.discovery.sources import custom, local
from nfd.host.files import MAX_FILE_BYTES, Files, FileType
from nfd.worker.last_good import LastGoodCache

T = TypeVar("T")

_DIRECTORIES = local.DIRECTORY, custom.DIRECTORY
_ENDS_A_WRITE = Mask.CLOSE_WRITE | Mask.DELETE | Mask.MOVE


class OpenFiles:
    """Tracks the files of a directory that have been written to and not yet closed. Without inotify it finds none."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._inotify: Inotify | None = None
        self._open: set[str] = set()

    def poll(self) -> set[str]:
        """Returns the names that were open at some time since the last call."""
        seen = set(self._open)
        with contextlib.suppress(OSError):
            self._inotify = self._inotify or Inotify(sync_timeout=0, cache_size=1000)
            while event := self._inotify.sync_get():
                if event.name is None:  # The queue overflowed, or the directory is gone.
                    self._open.clear()
                elif Mask.MODIFY in event.mask:
                    self._open.add(str(event.name))
                    seen.add(str(event.name))
                else:
                    self._open.discard(str(event.name))
            self._inotify.add_watch(self._directory, Mask.MODIFY | _ENDS_A_WRITE)  # It may be new, or replaced.
        return seen


class LastGoodFiles:
    """Wraps the host's files. Paths outside features.d and custom.d are passed through."""

    def __init__(self, files: Files, cache: LastGoodCache, open_files: OpenFiles | None = None) -> None:
        self._files, self._cache, self._open_files = files, cache, open_files
        self.locate = files.locate

    def read(self, path: str, limit: int = MAX_FILE_BYTES) -> bytes:
        if not path.startswith(_DIRECTORIES):
            return self._files.read(path, limit)
        return self._or_last_good("content", path, lambda path: self._read_finished(path, limit))

    def entries(self, path: str) -> list[str]:
        if self._open_files and path == local.DIRECTORY:
            self._open_files.poll()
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
        content = self._files.read(path, limit)
        directory, _, name = path.rpartition("/")
        # Asked after the read, so that a write that began or ended during it counts.
        if not (self._open_files and directory == local.DIRECTORY and name in self._open_files.poll()):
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
            self._cache.remember(key, access(path))
        except FileNotFoundError:
            self._forget(path)
            raise
        except OSError as error:
            if not self._cache.hold(key, path=self.locate(path), err=error.strerror):
                if not isinstance(error, _Unfinished):
                    raise
                self._cache.remember(key, error.content)
        result: T = self._cache.last(key)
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
