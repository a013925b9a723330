"""Finds the nodes that differ from their peers. Peers with the same bytes for a feature are examined once."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple, TypeVar

from nfd.fleet.cabling import miscabled_ports
from nfd.fleet.comparators import Comparator, Facts, Subject, Value, comparators_for
from nfd.fleet.machine import UNKNOWN, Machine, by_machine_type
from nfd.hardware.identity import FAULT, NEIGHBOR, ON_THE_BUS, PCI, Device
from nfd.hardware.kinds import Port
from nfd.rules.feature import Feature

T = TypeVar("T")

MIN_PEERS = 3


class Difference(NamedTuple):
    subject: Subject
    found: Value
    usual: Value
    agreeing: int
    """How many peers have the usual value."""
    compared: int
    """How many nodes were compared, including this one."""
    details: frozenset[Port] = frozenset()


@dataclass(frozen=True)
class Outlier:
    node: str
    machine_type: str
    feature: str
    differences: tuple[Difference, ...]


def find_outliers(machines: Sequence[Machine]) -> list[Outlier]:
    """Returns one outlier for each node and feature that differs, sorted by both."""
    found: dict[tuple[str, str, str], list[Difference]] = defaultdict(list)
    for machine_type, peers in comparable(machines).items():
        is_virtual = 2 * sum(peer.is_virtual for peer in peers) > len(peers)
        features = {name for peer in peers for name in peer.features.sets}
        findings = {name: _compare(peers, name, comparators_for(name, is_virtual)) for name in features}
        findings |= {FAULT: _faults(peers), NEIGHBOR: _cables(peers)}
        for feature, of_feature in findings.items():
            for machine, differences in of_feature:
                found[machine.name, machine_type, feature] += differences
    return [Outlier(*key, tuple(differences)) for key, differences in sorted(found.items())]


def comparable(machines: Sequence[Machine]) -> dict[str, list[Machine]]:
    return {
        machine_type: peers
        for machine_type, peers in by_machine_type(machines).items()
        if machine_type != UNKNOWN and len(peers) >= MIN_PEERS
    }


def grouped(outliers: Iterable[Outlier]) -> list[list[Outlier]]:
    """Groups the outliers that differ from the same peers in the same way, the rarest first."""
    return sorted(_split(outliers, attrgetter("machine_type", "feature", "differences")), key=len)


def minority_values(counts: Mapping[T, int]) -> set[T]:
    """Returns the values that make a node an outlier, given how many nodes have each.

    Beside a majority, a value is reported if one node has it, or up to a fifth of them; more are a rollout or a
    second configuration. Without a majority it must be far rarer than the values of nine nodes in ten, as a fourth
    kernel on one node is beside three on thirty each. So serial numbers, which all differ, are never reported.
    """
    total = sum(counts.values())
    if total < MIN_PEERS:
        return set()
    if 2 * max(counts.values()) > total:
        return {value for value, count in counts.items() if count <= max(1, total // 5)}
    far_commoner = {size: sum(other for other in counts.values() if other >= 5 * size) for size in set(counts.values())}
    return {value for value, count in counts.items() if 10 * far_commoner[count] >= 9 * total}


_Findings = Iterator[tuple[Machine, Sequence[Difference]]]


def _split(things: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups: dict[Hashable, list[T]] = defaultdict(list)
    for thing in things:
        groups[key(thing)].append(thing)
    return list(groups.values())


def _faults(peers: Sequence[Machine]) -> _Findings:
    """Yields every fault that not all peers have. However many have it, it is no second configuration."""
    faults = {
        peer: [Device.of(FAULT, fault) for fault in peer.instances(FAULT)]
        for peer in peers
        if FAULT in peer.features.sets
    }
    having = Counter(fault for found in faults.values() for fault in set(found))
    for machine, found in faults.items():
        healthy = {fault: len(faults) - having[fault] for fault in found if having[fault] < len(faults)}
        if healthy:
            yield machine, [Difference(fault, True, False, others, len(faults)) for fault, others in healthy.items()]


def _cables(peers: Sequence[Machine]) -> _Findings:
    cabled = [peer for peer in peers if NEIGHBOR in peer.features.sets]
    for machine, port in miscabled_ports({peer: peer.inventory.instances(NEIGHBOR) for peer in cabled}):
        subject = Device.of(NEIGHBOR, port.neighbor)
        yield machine, [Difference(subject, port.switch, port.usual_switch, port.agreeing, port.compared)]


def _compare(peers: Sequence[Machine], feature: str, comparators: Sequence[Comparator]) -> _Findings:
    # In a rollout from NFD, some workers have the source hardware and others do not.
    may_be_missing = feature.startswith("hardware.")
    for comparator in comparators:
        for cohort in _split(peers, comparator.group_by):
            having = [peer for peer in cohort if feature in peer.features.sets]
            is_expected = comparator is comparators[0] and not may_be_missing
            if is_expected and having and comparator.facts(comparator.read(having[0].inventory, feature)):
                yield from _compare_presence(cohort, feature)
            yield from _compare_facts(having, feature, comparator)


def _compare_presence(peers: Sequence[Machine], feature: str) -> _Findings:
    states = [feature in peer.features.sets for peer in peers]
    minority = _minority_facts({None: Counter(states)})
    for machine, state in zip(peers, states, strict=True):
        if difference := minority.get((None, state)):
            yield machine, [difference]


def _compare_facts(peers: Sequence[Machine], feature: str, comparator: Comparator) -> _Findings:
    inputs = (feature, PCI) if feature in ON_THE_BUS else (feature,)
    variants = _split(peers, lambda peer: tuple(map(peer.features.sets.get, inputs)))
    if len(variants) < 2:
        return

    def read(variant: Sequence[Machine]) -> Feature:  # Not cached: a thousand kernel configs take 1 GB.
        return comparator.read(variant[0].inventory, feature)

    tally = _tally(((comparator.facts(read(variant)), len(variant)) for variant in variants), comparator.absent)
    if not (minority := _minority_facts(tally)):
        return
    rarely_absent = {odd.subject: odd for odd in minority.values() if odd.found == comparator.absent}
    findings = []
    for variant in variants:
        facts = comparator.facts(read(variant))
        # The subject is the node's own, because an equal device can have another address on a peer.
        found = [minority[fact]._replace(subject=fact[0]) for fact in facts.items() if fact in minority]
        found += [rarely_absent[subject] for subject in rarely_absent.keys() - facts.keys()]
        found = [odd for odd in found if comparator.matters(odd.subject, odd.found, odd.usual)]
        findings.append((variant, sorted(found, key=str)))

    ordinary = max((variant for variant, found in findings if not found), key=len, default=variants[0])
    for variant, differences in _without_churn(findings, comparator.absent):
        details = comparator.details(read(variant)) - comparator.details(read(ordinary))
        detailed = [difference._replace(details=frozenset(details)) for difference in differences]
        yield from ((machine, detailed) for machine in variant)


def _tally(variants: Iterable[tuple[Facts, int]], absent: Value | None) -> dict[Subject, Counter[Value]]:
    """Counts the nodes that have each value of each fact."""
    pairs: Counter[tuple[Subject, Value]] = Counter()
    total = 0
    for facts, nodes in variants:
        pairs.update(facts.items() if nodes == 1 else dict.fromkeys(facts.items(), nodes))
        total += nodes
    tally: dict[Subject, Counter[Value]] = defaultdict(Counter)
    for (subject, value), count in pairs.items():
        tally[subject][value] = count
    for counts in tally.values():
        if absent is not None and counts.total() < total:
            counts[absent] += total - counts.total()
    return tally


def _minority_facts(tally: Mapping[Subject, Counter[Value]]) -> dict[tuple[Subject, Value], Difference]:
    minority: dict[tuple[Subject, Value], Difference] = {}
    for subject, counts in tally.items():
        if len(counts) > 1 and (values := minority_values(counts)):
            usual, total = max(sorted(counts, key=str), key=counts.__getitem__), counts.total()
            minority |= {(subject, value): Difference(subject, value, usual, counts[usual], total) for value in values}
    return minority


_ByVariant = list[tuple[list[Machine], list[Difference]]]


def _without_churn(findings: _ByVariant, absent: Value | None) -> _ByVariant:
    """Drops the findings if most peers have some, since that is normal. What a node lacks may still stand out."""
    total = sum(len(variant) for variant, _ in findings)
    without_extras = [(variant, [odd for odd in found if odd.usual != absent]) for variant, found in findings]
    for candidates in (findings, without_extras):
        remaining = [(variant, found) for variant, found in candidates if found]
        if 2 * sum(len(variant) for variant, _ in remaining) <= total:
            return remaining
    return []
