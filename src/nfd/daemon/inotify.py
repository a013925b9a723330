"""Watches a directory with inotify. The directory may be missing at first, or be deleted and created again."""

import asyncio
from collections.abc import Callable, Container
from pathlib import Path

from asyncinotify import Inotify, Mask

from nfd.daemon import log

_RETRY_SECONDS = 1.0
_CHANGES = Mask.CREATE | Mask.MODIFY | Mask.CLOSE_WRITE | Mask.ATTRIB | Mask.DELETE | Mask.MOVE
_WATCH_ENDED = Mask.DELETE_SELF | Mask.MOVE_SELF | Mask.IGNORED | Mask.UNMOUNT


async def watch_directory(path: Path, on_change: Callable[[], object], names: Container[str] | None = None) -> None:
    """Calls `on_change` for each change directly in the directory (to one of `names`, if given), forever.

    It is also called whenever the watch starts or ends, since changes may have been missed. Pass `Event.set`, and
    clear the event before reading: then bursts merge, and a read always follows the last change.
    """
    errors = log.TransitionLogger("directory watch failed, retrying", "directory watch succeeds again")
    while True:
        try:
            if path.exists():
                with Inotify() as inotify:
                    inotify.add_watch(path, _CHANGES | Mask.DELETE_SELF | Mask.MOVE_SELF | Mask.ONLYDIR)
                    errors.end(path)
                    on_change()
                    await _forward_events(inotify, on_change, names)
                on_change()
        except OSError as error:
            errors.start(path, directory=path, err=error.strerror)
        await asyncio.sleep(_RETRY_SECONDS)


async def _forward_events(inotify: Inotify, on_change: Callable[[], object], names: Container[str] | None) -> None:
    async for event in inotify:
        if event.mask & _WATCH_ENDED:
            return
        if names is None or event.name is None or str(event.name) in names:
            on_change()
