"""Says which files of sysfs cannot change unless the kernel announces it, and whether anything has been announced.

Those are most of what a pass reads: the ids of PCI functions and the places of CPUs.
"""

import contextlib
import os
import re
from pathlib import Path

from nfd.daemon.inotify import CHANGES, Inotify, Mask
from nfd.host.files import LocalFiles

_EVENT_COUNTER = "sys/kernel/uevent_seqnum"
_PCI_DEVICES = "sys/bus/pci/devices/"
_FIXED_ATTRIBUTES = re.compile(
    r"""sys/bus/pci/devices/[^/]+/(class|(subsystem_)?(vendor|device)|iommu/intel-iommu/version)
    |sys/bus/cpu/devices/[^/]+/topology/[^/]+
    |sys/devices/system/cpu/cpufreq/[^/]+/affected_cpus""",
    re.VERBOSE,
)


def is_announced(method: str, path: str, *, is_missing: bool) -> bool:
    """Returns whether the outcome of that method of Files changes only with a device's arrival, removal or driver."""
    if path.startswith(_PCI_DEVICES) and (is_missing or method == "link_target"):
        return True
    return method == "read" and _FIXED_ATTRIBUTES.fullmatch(path) is not None


class Announcements:
    """The kernel counts its device events. For a host that is a tree of ordinary files, inotify takes that place."""

    def __init__(self, files: LocalFiles) -> None:
        self._files = files
        self._tree_watch: Inotify | None = None
        self._tree_version = object()

    def version(self) -> object:
        """Returns a value that equals an earlier one only if nothing has been announced in between."""
        try:
            return self._files.read(_EVENT_COUNTER)
        except FileNotFoundError:
            return self._version_of_tree()
        except OSError:
            return object()

    def _version_of_tree(self) -> object:
        if self._tree_watch and not any(self._tree_watch.pending_events()):
            return self._tree_version
        if self._tree_watch:
            self._tree_watch.close()
        self._tree_watch = _watch_tree(self._files.locate("sys"))
        self._tree_version = object()
        return self._tree_version


def _watch_tree(root: str) -> Inotify | None:
    """Returns None unless every directory can be watched, and is on the file system of the host's root."""
    with contextlib.suppress(OSError), contextlib.ExitStack() as on_failure:
        inotify = on_failure.enter_context(contextlib.closing(Inotify()))
        waiting = [root]
        while waiting:
            directory = waiting.pop()
            if os.path.ismount(directory):  # It may be a part of sysfs, whose changes inotify does not see.
                return None
            inotify.add_watch(Path(directory), CHANGES | Mask.DELETE_SELF | Mask.MOVE_SELF)
            with os.scandir(directory) as entries:
                waiting += [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
        on_failure.pop_all()
        return inotify
    return None
