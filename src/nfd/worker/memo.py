"""Reuses a feature's last result while what it was made from is unchanged.

A source is a function of what it reads. So a pass repeats the source's reads in their order, and runs it only at the
first difference. File times would be cheaper than bytes, but those of sysfs mean nothing. Files whose changes the
kernel announces are not read at all until it does.
"""

import dataclasses
import errno
import os
from collections.abc import Callable
from typing import Any, NamedTuple, cast

from nfd.discovery.feature import FeatureKey, FeatureResult
from nfd.host.files import MAX_FILE_BYTES, Files, FileType, LocalFiles
from nfd.host.machine import Host
from nfd.worker.announcements import Announcements, is_announced

LONGEST_REUSE_SECONDS = 600

_PAGE_BYTES = 4096


class _Call(NamedTuple):
    """A call of a method of Files, and what it returned, or else the errno with which it failed."""

    method: str
    arguments: tuple[Any, ...]
    outcome: object


class _Attribute(NamedTuple):
    """A read of a small file of sysfs. Most calls are such reads, and repeating them directly takes half the time."""

    location: bytes
    content: bytes


class _Recorder:
    """Is a host's files and its clock, and notes what a source asks them."""

    def __init__(self, host: Host, sysfs: LocalFiles | None) -> None:
        self._host = host
        self._sysfs = sysfs
        self.locate = host.files.locate
        self.inputs: dict[_Call | _Attribute, None] = {}  # An ordered set.
        self.has_announced_inputs = False
        self.has_read_clock = False

    def clock(self) -> float:
        self.has_read_clock = True
        return self._host.clock()

    def read(self, path: str, limit: int = MAX_FILE_BYTES) -> bytes:
        return cast(bytes, self._call("read", path, limit))

    def entries(self, path: str) -> list[str]:
        return list(self._call("entries", path))

    def file_type(self, path: str) -> FileType:
        return cast(FileType, self._call("file_type", path))

    def is_link(self, path: str) -> bool:
        return cast(bool, self._call("is_link", path))

    def link_target(self, path: str) -> str:
        return cast(str, self._call("link_target", path))

    def _call(self, method: str, *arguments: object) -> Any:
        try:
            outcome = _outcome(self._host.files, method, arguments)
        except OSError as error:
            self._note(_Call(method, arguments, error.errno))
            raise
        self._note(_Call(method, arguments, outcome))
        return outcome

    def _note(self, call: _Call) -> None:
        path = call.arguments[0]
        is_missing = call.outcome == errno.ENOENT
        has_failed = isinstance(call.outcome, int) and not is_missing
        if not self._sysfs or not path.startswith("sys/") or has_failed:
            self.inputs[call] = None
        elif is_announced(call.method, path, is_missing=is_missing):
            self.has_announced_inputs = True
        elif isinstance(call.outcome, bytes) and 0 < len(call.outcome) < _PAGE_BYTES:
            self.inputs[_Attribute(os.fsencode(self._sysfs.locate(path)), call.outcome)] = None
        else:
            self.inputs[call] = None


class _Memo(NamedTuple):
    result: FeatureResult
    inputs: tuple[_Call | _Attribute, ...]
    announced: object
    """The version of the announcements, or None if no input depends on it."""
    given: object
    expires_at: float


class ResultMemos:
    def __init__(self, host: Host, sysfs: LocalFiles | None, clock: Callable[[], float]) -> None:
        """`sysfs` serves the host's sys directory, unless the host is a snapshot."""
        self._host = host
        self._sysfs = sysfs
        self._clock = clock
        self._announcements = Announcements(sysfs) if sysfs else None
        self._announced: object = None
        self._memos: dict[FeatureKey, _Memo] = {}

    def start_pass(self) -> None:
        """Comes before the reads, so that a change during them is announced to the next pass."""
        if self._announcements:
            self._announced = self._announcements.version()

    def result(self, key: FeatureKey, read: Callable[[Host], FeatureResult], given: object = None) -> FeatureResult:
        """Returns what `read` gives for the host. `given` is whatever else it depends on.

        A source that looks at the clock is run every time.
        """
        now = self._clock()
        announced = self._announced
        memo = self._memos.get(key)
        is_current = memo and now < memo.expires_at and memo.announced in (None, announced) and memo.given == given
        if memo and is_current and _are_unchanged(memo.inputs, self._host.files):
            return memo.result
        self._memos.pop(key, None)
        recorder = _Recorder(self._host, self._sysfs)
        result = read(dataclasses.replace(self._host, files=recorder, clock=recorder.clock))
        if not recorder.has_read_clock:
            version = announced if recorder.has_announced_inputs else None
            self._memos[key] = _Memo(result, tuple(recorder.inputs), version, given, now + LONGEST_REUSE_SECONDS)
        return result


def _are_unchanged(inputs: tuple[_Call | _Attribute, ...], files: Files) -> bool:
    """Keeps the source's order, since one read may guard another: reading a sleeping device's link would wake it."""
    for recorded in inputs:
        try:
            if isinstance(recorded, _Attribute):
                is_same = _read_attribute(recorded.location) == recorded.content
            else:
                is_same = _outcome(files, recorded.method, recorded.arguments) == recorded.outcome
        except OSError as error:
            is_same = isinstance(recorded, _Call) and error.errno == recorded.outcome
        if not is_same:
            return False
    return True


def _outcome(files: Files, method: str, arguments: tuple[Any, ...]) -> object:
    outcome = getattr(files, method)(*arguments)
    return tuple(outcome) if method == "entries" else outcome


def _read_attribute(location: bytes) -> bytes:
    descriptor = os.open(location, os.O_RDONLY | os.O_NONBLOCK)
    try:
        return os.read(descriptor, _PAGE_BYTES)  # One read gives a whole attribute.
    finally:
        os.close(descriptor)
