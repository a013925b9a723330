"""Changes in folders, through inotify. A folder may be missing at first, or be removed and made again."""

import asyncio
from collections.abc import Callable, Container
from pathlib import Path

from asyncinotify import Inotify, Mask

from nfd.daemon import log

_RETRY_SECONDS = 1.0
_CHANGES = Mask.CREATE | Mask.MODIFY | Mask.CLOSE_WRITE | Mask.ATTRIB | Mask.DELETE | Mask.MOVE
_LOST = Mask.DELETE_SELF | Mask.MOVE_SELF | Mask.IGNORED | Mask.UNMOUNT


async def watch_directory(folder: Path, changed: Callable[[], object], names: Container[str] | None = None) -> None:
    """Calls `changed` for each change directly in the folder (to one of `names`, if given), for ever.

    It is also called whenever the watch starts or ends, since changes may have been missed. Pass `Event.set`, and
    clear the event before reading: then bursts merge, and a read always follows the last change.
    """
    problems = log.TransitionLogger("cannot watch a folder, so changes wait for the timer", "watching the folder again")
    while True:
        try:
            if folder.exists():
                with Inotify() as inotify:
                    inotify.add_watch(folder, _CHANGES | Mask.DELETE_SELF | Mask.MOVE_SELF | Mask.ONLYDIR)
                    problems.end(folder)
                    changed()
                    await _relay(inotify, changed, names)
                changed()
        except OSError as error:
            problems.start(folder, folder=folder, err=error.strerror)
        await asyncio.sleep(_RETRY_SECONDS)


async def _relay(inotify: Inotify, changed: Callable[[], object], names: Container[str] | None) -> None:
    async for event in inotify:
        if event.mask & _LOST:
            return
        if names is None or event.name is None or str(event.name) in names:
            changed()
