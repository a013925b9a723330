"""Tracks how long no NodeFeature has referred to each shared object."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from nfd.api.meta import ObjectMeta
from nfd.api.shared import is_shared, read_references
from nfd.formats.errors import FormatError

UNUSED_SECONDS = 3600.0


@dataclass
class SharedUsage:
    """Collects the shared objects, and the references to them, of one complete list of NodeFeatures."""

    _objects: list[ObjectMeta] = field(default_factory=list)
    _references: set[tuple[str, str]] = field(default_factory=set)
    _unknown_namespaces: set[str] = field(default_factory=set)

    def add(self, metadata: ObjectMeta) -> None:
        if is_shared(metadata.labels):
            self._objects.append(metadata)
            return
        try:
            self._references.update(
                (metadata.namespace, name) for name in read_references(metadata.annotations).values()
            )
        except FormatError:  # It may mean any shared object of its namespace.
            self._unknown_namespaces.add(metadata.namespace)

    def unused(self) -> list[ObjectMeta]:
        return [
            each
            for each in self._objects
            if (each.namespace, each.name) not in self._references and each.namespace not in self._unknown_namespaces
        ]


class UnusedTimers:
    """Remembers since when each object has been unused in every list. A restart of nfd-gc starts the timers again."""

    def __init__(self) -> None:
        self._since_by_uid: dict[str, float] = {}

    @property
    def is_running(self) -> bool:
        return bool(self._since_by_uid)

    def expired(self, unused: Iterable[ObjectMeta], now: float) -> list[ObjectMeta]:
        """Records the unused objects of a new list, and returns those that have been unused for long enough."""
        by_uid = {each.uid: each for each in unused}
        self._since_by_uid = {uid: self._since_by_uid.get(uid, now) for uid in by_uid}
        return [by_uid[uid] for uid, since in self._since_by_uid.items() if now - since >= UNUSED_SECONDS]
