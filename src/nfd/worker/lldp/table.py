"""Decides, without I/O, which neighbour each interface has and which switches the label names.

A silent switch is unknown, not absent: a neighbour stays until another is heard, or the link has been down for its TTL.
Frames that contradict each other change nothing. The label keeps its value while news of some interface is expected,
so it never shows a set that is only partly heard.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from nfd.discovery.feature import Attributes, Instances, known
from nfd.discovery.sources.hardware.neighbors import switch_label_value
from nfd.worker.lldp.frames import Announcement, Neighbor

_USUAL_TTL = 120
_LONGEST_WAIT_SECONDS = 300
_CONTESTED_SECONDS = 120
_CONTESTED_SETTLE_SECONDS = 5
_DEAF_SECONDS = 2


class Reading(NamedTuple):
    """What has happened on an interface since its last reading."""

    is_up: bool
    address: str = ""
    announcements: Sequence[Announcement] = ()
    is_flooded: bool = False


@dataclass
class _Candidate:
    """A new neighbour, which has to go uncontradicted until a later reading."""

    announcement: Announcement
    heard_at: float
    is_contested: bool
    """Whether the interface has had other news lately. Then it must also be heard twice, and wait for longer."""
    is_repeated: bool = False

    def has_settled(self, now: float) -> bool:
        if self.is_contested:
            return self.is_repeated and now >= self.heard_at + _CONTESTED_SETTLE_SECONDS
        return now > self.heard_at


@dataclass
class _Interface:
    address: str = ""
    neighbor: Neighbor | None = None
    ttl: float = _USUAL_TTL
    down_since: float | None = None
    unheard_since: float | None = None
    """Since when it may lead elsewhere without our having heard from there."""
    candidate: _Candidate | None = None
    contested_until: float = -math.inf
    deaf_until: float = -math.inf

    def update(self, reading: Reading, now: float) -> None:
        if not reading.is_up:
            self._stay_down(now)
            return
        self.address = reading.address or self.address
        self.down_since = None
        if reading.is_flooded:
            self.candidate = None
            self.contested_until = now + _CONTESTED_SECONDS
            self.deaf_until = now + _DEAF_SECONDS  # The flood's last frames may be too few to look like one.
        if now > self.deaf_until:
            for announcement in reading.announcements:
                self._hear(announcement, now)
        if self.candidate and self.candidate.has_settled(now):
            if self.neighbor:
                self.contested_until = now + _CONTESTED_SECONDS
            self._confirm(self.candidate.announcement)

    def is_news_expected(self, now: float, patience: float) -> bool:
        if self.down_since is not None:
            return self.neighbor is not None  # Its cable may be on the way to another switch.
        if self.candidate and not self.candidate.is_contested:
            return True
        return self.unheard_since is not None and now < self.unheard_since + patience

    def _stay_down(self, now: float) -> None:
        if self.down_since is None:
            self.down_since = now
        if now >= self.down_since + self.ttl:
            self.neighbor = None
        self.unheard_since = now
        self.candidate = None
        self.contested_until = -math.inf

    def _hear(self, announcement: Announcement, now: float) -> None:
        if announcement.ttl == 0:  # The switch is about to fall silent.
            return
        if self.candidate and self.candidate.announcement.neighbor == announcement.neighbor:
            self.candidate.is_repeated = True
            return
        if self.candidate:
            self.contested_until = now + _CONTESTED_SECONDS
        if announcement.neighbor == self.neighbor:
            self._confirm(announcement)
        else:
            self.candidate = _Candidate(announcement, now, is_contested=now < self.contested_until)

    def _confirm(self, announcement: Announcement) -> None:
        self.neighbor = announcement.neighbor
        self.ttl = announcement.ttl
        self.unheard_since = None
        self.candidate = None


class NeighborTable:
    def __init__(self, stored: Iterable[Attributes], label: str | None, now: float) -> None:
        """Starts with the neighbours and the label's value that an earlier worker has published."""
        self._interfaces = {
            instance["interface"]: _Interface(instance.get("address", ""), _neighbor_of(instance), unheard_since=now)
            for instance in stored
            if instance.get("interface") and instance.get("chassis")
        }
        self.label = label
        self._is_label_outdated = bool(self._interfaces)

    def update(self, readings: Mapping[str, Reading], now: float) -> None:
        """An interface without a reading no longer exists, which is like a link that is down."""
        for name in readings.keys() - self._interfaces.keys():
            self._interfaces[name] = _Interface(unheard_since=now)
        left = set()
        for name, interface in list(self._interfaces.items()):
            before = interface.neighbor
            interface.update(readings.get(name, Reading(is_up=False)), now)
            self._is_label_outdated |= interface.neighbor != before
            if before and interface.neighbor and interface.neighbor.switch != before.switch:
                left.add(before.switch)
            if name not in readings and not interface.neighbor:
                del self._interfaces[name]
        self._update_label(left, now)

    def instances(self) -> Instances:
        return [
            known(interface=name, address=interface.address, **interface.neighbor._asdict())
            for name, interface in sorted(self._interfaces.items())
            if interface.neighbor
        ]

    def settle_label(self) -> None:
        """Makes the label name the switches that are known now."""
        neighbors = [interface.neighbor for interface in self._interfaces.values()]
        self.label = switch_label_value(neighbor.switch for neighbor in neighbors if neighbor)
        self._is_label_outdated = False

    def _update_label(self, left_switches: set[str], now: float) -> None:
        longest_ttl = 0.0
        for interface in self._interfaces.values():
            if interface.neighbor:
                longest_ttl = max(longest_ttl, interface.ttl)
                if interface.neighbor.switch in left_switches:  # That switch may have been renamed or replaced.
                    interface.unheard_since = now
        # A switch speaks several times within its TTL, so an interface that is silent for that long has none.
        patience = min(longest_ttl, _LONGEST_WAIT_SECONDS)
        is_expected = any(interface.is_news_expected(now, patience) for interface in self._interfaces.values())
        if self._is_label_outdated and not is_expected:
            self.settle_label()


def _neighbor_of(instance: Attributes) -> Neighbor:
    return Neighbor(instance["chassis"], instance.get("system", ""), instance.get("port", ""))
