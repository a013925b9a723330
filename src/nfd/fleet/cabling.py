"""Finds the ports whose cable leads to another switch than those of comparable nodes."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

from nfd.hardware.identity import id_of
from nfd.hardware.kinds import switch_of
from nfd.rules.feature import Element

Node = TypeVar("Node", bound=Hashable)

_Port = tuple[str, int]
"""The place of a PCI function, and the number of the interface among those of that function."""
_Cabling = frozenset[tuple[_Port, str]]
"""The switch to which each port of one node leads."""


class MiscabledPort(NamedTuple):
    neighbor: Element
    switch: str
    usual_switch: str
    agreeing: int
    compared: int


class _Majority(NamedTuple):
    cabling: _Cabling
    agreeing: int
    compared: int


def miscabled_ports(neighbors: Mapping[Node, Sequence[Element]]) -> Iterator[tuple[Node, MiscabledPort]]:
    """Yields each port on which a node alone differs from the nodes whose other ports lead to the same switches."""
    by_port = {node: _by_port(found) for node, found in neighbors.items()}
    cablings = {
        node: frozenset((port, switch_of(neighbor)) for port, neighbor in ports.items())
        for node, ports in by_port.items()
    }
    sizes = Counter(cablings.values())
    alike: dict[Hashable, Counter[_Cabling]] = defaultdict(Counter)
    for cabling, size in sizes.items():
        for likeness in [_switches(cabling), *_all_but_one(cabling)]:
            alike[likeness][cabling] = size
    majorities = {likeness: found for likeness, counts in alike.items() if (found := _majority(counts))}

    for node, cabling in cablings.items():
        if sizes[cabling] > 1 or len(cabling) < 2:
            continue
        for majority in _explanations(cabling, majorities):
            usual = dict(majority.cabling)
            for port, switch in sorted(cabling - majority.cabling):
                neighbor = by_port[node][port]
                yield node, MiscabledPort(neighbor, switch, usual[port], majority.agreeing, majority.compared)


def _by_port(neighbors: Iterable[Element]) -> dict[_Port, Element]:
    seen: Counter[str] = Counter()
    ports = {}
    for neighbor in sorted(neighbors, key=lambda neighbor: neighbor.get("interface", "")):
        place = neighbor.get("path") or id_of(neighbor) or ""
        seen[place] += 1
        ports[place, seen[place]] = neighbor
    return ports


def _switches(cabling: _Cabling) -> Hashable:
    """Returns what stays the same when a node's own cables are exchanged."""
    return frozenset(port for port, _ in cabling), tuple(sorted(switch for _, switch in cabling))


def _all_but_one(cabling: _Cabling) -> list[Hashable]:
    """Returns, for each port, what stays the same when its cable alone is moved."""
    return [(port, cabling - {(port, switch)}) for port, switch in sorted(cabling)]


def _majority(counts: Counter[_Cabling]) -> _Majority | None:
    [(cabling, size)] = counts.most_common(1)
    return _Majority(cabling, size, counts.total()) if size > 1 and 2 * size > counts.total() else None


def _explanations(cabling: _Cabling, majorities: Mapping[Hashable, _Majority]) -> list[_Majority]:
    """Returns the groups of nodes that this one could belong to."""
    if exchanged := majorities.get(_switches(cabling)):
        return [exchanged]
    groups = [majorities[likeness] for likeness in _all_but_one(cabling) if likeness in majorities]
    # With two rails, a node between two groups has one port that is right for each. Groups are built equal, so it
    # belongs to the one that is a node short. Failing that, either cable may be the wrong one.
    full = max((group.agreeing for group in groups), default=0)
    return [group for group in groups if group.agreeing == full - 1] or groups
