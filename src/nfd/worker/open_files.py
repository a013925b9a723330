"""Finds out through inotify whether a file of features.d is being written. Without inotify, none is."""

import contextlib
import threading
from dataclasses import dataclass
from pathlib import Path

from nfd.daemon.inotify import Event, Inotify, Mask

_REPLACED = Mask.DELETE | Mask.MOVE
_OPEN_OR_CLOSE = Mask.OPEN | Mask.CLOSE


@dataclass
class _File:
    descriptors: int = 0
    """An OPEN event does not say whether it is for writing, so this counts readers too."""
    has_writer: bool = False
    """Whether the last write has not been followed by a close. The count misses what was opened before the watch."""
    is_changed: bool = False
    """Whether the file has been written to since it was last found closed."""


class OpenFiles:
    """Tracks the files of a directory that have been changed and are still open."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._inotify: Inotify | None = None
        self._directory_watch: int | None = None
        self._files: dict[str, _File] = {}
        self._lock = threading.Lock()

    def watch(self) -> None:
        """Starts to watch the directory, which may be new or replaced."""
        with self._lock, contextlib.suppress(OSError):
            self._handle_events()
            self._inotify = self._inotify or Inotify()
            self._directory_watch = self._inotify.add_watch(self._directory, Mask.MODIFY | _OPEN_OR_CLOSE | _REPLACED)

    def before_read(self, name: str) -> None:
        with self._lock, contextlib.suppress(OSError):
            self._handle_events()
            if (file := self._files.get(name)) and not (file.has_writer or file.descriptors):
                del self._files[name]
            if self._inotify:
                # inotify merges an event into an identical one before it, which would spoil the count. With a
                # second watch on the file itself, each event comes twice, and no two in a row are identical.
                self._inotify.add_watch(self._directory / name, _OPEN_OR_CLOSE | Mask.DONT_FOLLOW)

    def was_unfinished(self, name: str) -> bool:
        """Returns whether the file was changed and open at some time since `before_read`."""
        with self._lock, contextlib.suppress(OSError):
            self._handle_events()
        return self._files.get(name, _File()).is_changed

    def _handle_events(self) -> None:
        if not self._inotify:
            return
        for event in self._inotify.pending_events():
            if event.name:
                self._handle(event.name, event)
            elif event.mask & Mask.Q_OVERFLOW or (event.mask & Mask.IGNORED and event.watch == self._directory_watch):
                self._files.clear()

    def _handle(self, name: str, event: Event) -> None:
        file = self._files.setdefault(name, _File())
        if event.mask & _REPLACED:
            del self._files[name]
        elif event.mask & Mask.MODIFY:
            file.has_writer = file.is_changed = True
        elif event.mask & Mask.OPEN:
            file.descriptors += 1
        elif event.mask & Mask.CLOSE:
            file.descriptors = max(file.descriptors - 1, 0)
            file.has_writer = file.has_writer and not event.mask & Mask.CLOSE_WRITE
