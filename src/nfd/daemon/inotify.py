"""Watches files with inotify.

It calls the C library that Python has loaded already. Bindings that search for one run ldconfig or a compiler, and
fail on a base image that has neither.
"""

import asyncio
import contextlib
import ctypes
import enum
import fcntl
import os
import struct
import termios
from collections.abc import Callable, Container, Iterator
from pathlib import Path
from typing import NamedTuple

from nfd.daemon import log

_RETRY_SECONDS = 1.0
_EVENT_HEADER = struct.Struct("iIII")
_LIBC = ctypes.CDLL(None, use_errno=True)


class Mask(enum.IntEnum):
    """The IN_* constants of inotify(7)."""

    MODIFY = 0x2
    ATTRIB = 0x4
    CLOSE_WRITE = 0x8
    CLOSE = 0x18
    OPEN = 0x20
    MOVE = 0xC0
    CREATE = 0x100
    DELETE = 0x200
    DELETE_SELF = 0x400
    MOVE_SELF = 0x800
    UNMOUNT = 0x2000
    Q_OVERFLOW = 0x4000
    IGNORED = 0x8000
    ONLYDIR = 0x1000000
    DONT_FOLLOW = 0x2000000


CHANGES = Mask.CREATE | Mask.MODIFY | Mask.CLOSE_WRITE | Mask.ATTRIB | Mask.DELETE | Mask.MOVE
_WATCH_ENDED = Mask.DELETE_SELF | Mask.MOVE_SELF | Mask.IGNORED | Mask.UNMOUNT


class Event(NamedTuple):
    watch: int
    mask: int
    name: str
    """The entry of a watched directory, or empty if the event is about the watched path itself."""


class Inotify:
    """One inotify instance, which never blocks. It raises OSError."""

    def __init__(self) -> None:
        self.descriptor = _checked(_LIBC.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC))

    def close(self) -> None:
        os.close(self.descriptor)

    def add_watch(self, path: Path, mask: int) -> int:
        return _checked(_LIBC.inotify_add_watch(self.descriptor, os.fsencode(path), mask))

    def pending_events(self) -> Iterator[Event]:
        """Yields the events that are waiting, and none that come later."""
        size = ctypes.c_int()
        fcntl.ioctl(self.descriptor, termios.FIONREAD, size)
        content = os.read(self.descriptor, size.value) if size.value else b""
        position = 0
        while position < len(content):
            watch, mask, _cookie, name_length = _EVENT_HEADER.unpack_from(content, position)
            name_start = position + _EVENT_HEADER.size
            position = name_start + name_length
            yield Event(watch, mask, os.fsdecode(content[name_start:position].rstrip(b"\0")))


def _checked(result: int) -> int:
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, os.strerror(code))
    return result


async def watch_directory(path: Path, on_change: Callable[[], object], names: Container[str] | None = None) -> None:
    """Calls `on_change` for each change directly in the directory (to one of `names`, if given), forever.

    The directory may be missing at first, or be deleted and created again. `on_change` is also called whenever the
    watch starts or ends, since changes may have been missed. Pass `Event.set`, and clear the event before reading:
    then bursts merge, and a read always follows the last change.
    """
    errors = log.TransitionLogger("directory watch failed, retrying", "directory watch succeeds again")
    while True:
        try:
            if path.exists():
                with contextlib.closing(Inotify()) as inotify:
                    inotify.add_watch(path, CHANGES | Mask.DELETE_SELF | Mask.MOVE_SELF | Mask.ONLYDIR)
                    errors.end(path)
                    on_change()
                    await _forward_events(inotify, on_change, names)
                on_change()
        except OSError as error:
            errors.start(path, directory=path, err=error.strerror)
        await asyncio.sleep(_RETRY_SECONDS)


async def _forward_events(inotify: Inotify, on_change: Callable[[], object], names: Container[str] | None) -> None:
    """Returns when the watch has ended."""
    loop = asyncio.get_running_loop()
    ended = asyncio.Event()

    def forward() -> None:
        for event in inotify.pending_events():
            if event.mask & _WATCH_ENDED:
                ended.set()
            elif names is None or not event.name or event.name in names:
                on_change()

    loop.add_reader(inotify.descriptor, forward)
    try:
        await ended.wait()
    finally:
        loop.remove_reader(inotify.descriptor)
