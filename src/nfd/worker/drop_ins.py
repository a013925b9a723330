"""features.d and custom.d as the worker sees them: a file that fails, or is half written, is as it was before.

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
from nfd.worker.bridge import Bridge

T = TypeVar("T")

_FOLDERS = local.FOLDER, custom.FOLDER
_ENDS_A_WRITE = Mask.CLOSE_WRITE | Mask.DELETE | Mask.MOVE


class Writers:
    """Which files of a folder someone has written to and not yet closed. Without inotify, none."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._inotify: Inotify | None = None
        self._open: set[str] = set()

    def catch_up(self) -> set[str]:
        """Returns the names that were open at some time since the last call."""
        seen = set(self._open)
        with contextlib.suppress(OSError):
            self._inotify = self._inotify or Inotify(sync_timeout=0, cache_size=1000)
            while event := self._inotify.sync_get():
                if event.name is None:  # The queue overflowed, or the folder is gone.
                    self._open.clear()
                elif Mask.MODIFY in event.mask:
                    self._open.add(str(event.name))
                    seen.add(str(event.name))
                else:
                    self._open.discard(str(event.name))
            self._inotify.add_watch(self._folder, Mask.MODIFY | _ENDS_A_WRITE)  # It may be new, or replaced.
        return seen


class SteadyDropIns:
    """Files, of which only those two folders are changed."""

    def __init__(self, files: Files, bridge: Bridge, writers: Writers | None = None) -> None:
        self._files, self._bridge, self._writers = files, bridge, writers
        self.locate = files.locate

    def read(self, path: str, limit: int = MAX_FILE_BYTES) -> bytes:
        if not path.startswith(_FOLDERS):
            return self._files.read(path, limit)
        return self._bridged("content", path, lambda path: self._read_finished(path, limit))

    def entries(self, path: str) -> list[str]:
        if self._writers and path == local.FOLDER:
            self._writers.catch_up()
        before = self._bridge.last(("entries", path)) or []
        names = self._bridged("entries", path, self._files.entries)
        for gone in set(before) - set(names):
            self._forget(f"{path}/{gone}")
        return names

    def kind(self, path: str) -> FileType:
        return self._bridged("kind", path, self._files.kind)

    def is_link(self, path: str) -> bool:
        return self._bridged("link", path, self._files.is_link)

    def _read_finished(self, path: str, limit: int) -> bytes:
        content = self._files.read(path, limit)
        folder, _, name = path.rpartition("/")
        # Asked after the read, so that a write that began or ended during it counts.
        if not (self._writers and folder == local.FOLDER and name in self._writers.catch_up()):
            return content
        whole_lines = content[: content.rfind(b"\n") + 1]
        last = self._bridge.last(("content", path))
        if last and not whole_lines.startswith(last):
            raise _Unfinished(whole_lines)
        return whole_lines

    def _bridged(self, question: str, path: str, ask: Callable[[str], T]) -> T:
        if not path.startswith(_FOLDERS):
            return ask(path)
        key = question, path
        try:
            self._bridge.remember(key, ask(path))
        except FileNotFoundError:
            self._forget(path)
            raise
        except OSError as error:
            if not self._bridge.hold(key, path=self.locate(path), err=error.strerror):
                if not isinstance(error, _Unfinished):
                    raise
                self._bridge.remember(key, error.content)
        answer: T = self._bridge.last(key)
        return answer

    def _forget(self, path: str) -> None:
        for name in self._bridge.last(("entries", path)) or []:
            self._forget(f"{path}/{name}")
        for question in ("content", "entries", "kind", "link"):
            self._bridge.forget((question, path))


class _Unfinished(OSError):
    def __init__(self, content: bytes) -> None:
        super().__init__(errno.EBUSY, "the file is still being written")
        self.content = content
