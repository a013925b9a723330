"""Nodes that differ from their peers. Peers with the same bytes for a feature are looked at once."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from nfd.inventory.comparators import Facts, Lens, lenses_for
from nfd.inventory.machine import UNKNOWN, Machine, by_kind
from nfd.inventory.vote import FEWEST_PEERS, odd_values

T = TypeVar("T")


class Difference(NamedTuple):
    about: str
    found: str
    usual: str
    agreeing: int
    """How many peers have the usual value."""
    compared: int
    """Of how many nodes, this one included."""
    clue: str = ""


@dataclass(frozen=True)
class Outlier:
    node: str
    kind: str
    feature: str
    differences: tuple[Difference, ...]


def find_outliers(machines: Sequence[Machine]) -> list[Outlier]:
    """One for each node and feature, in that order."""
    found: dict[tuple[str, str, str], list[Difference]] = defaultdict(list)
    for kind, peers in comparable(machines).items():
        is_virtual = 2 * sum(each.is_virtual for each in peers) > len(peers)
        for feature in {name for each in peers for name in each.features.sets}:
            for machine, differences in _compare(peers, feature, lenses_for(feature, is_virtual)):
                found[machine.name, kind, feature] += differences
    return [Outlier(*key, tuple(differences)) for key, differences in sorted(found.items())]


def comparable(machines: Sequence[Machine]) -> dict[str, list[Machine]]:
    return {kind: peers for kind, peers in by_kind(machines).items() if kind != UNKNOWN and len(peers) >= FEWEST_PEERS}


def grouped(outliers: Iterable[Outlier]) -> list[list[Outlier]]:
    """Those that differ from the same peers in the same way, together. The rarest come first."""
    return sorted(_split(outliers, lambda each: (each.kind, each.feature, each.differences)), key=len)


_Findings = Iterator[tuple[Machine, Sequence[Difference]]]


def _split(things: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups: dict[Hashable, list[T]] = defaultdict(list)
    for each in things:
        groups[key(each)].append(each)
    return list(groups.values())


def _compare(peers: Sequence[Machine], feature: str, lenses: Sequence[Lens]) -> _Findings:
    for lens in lenses:
        for cohort in _split(peers, lens.cause):
            having = [each for each in cohort if feature in each.features.sets]
            if lens is lenses[0] and having and lens.facts(having[0].feature(feature)):
                yield from _compare_presence(cohort, feature)
            yield from _compare_facts(having, feature, lens)


def _compare_presence(peers: Sequence[Machine], feature: str) -> _Findings:
    states = ["reported" if feature in each.features.sets else "not reported" for each in peers]
    odd = _odd_facts({"the feature": Counter(states)})
    for machine, state in zip(peers, states, strict=True):
        if difference := odd.get(("the feature", state)):
            yield machine, [difference]


def _compare_facts(peers: Sequence[Machine], feature: str, lens: Lens) -> _Findings:
    variants = _split(peers, lambda each: each.features.sets[feature])
    if len(variants) < 2:
        return

    def facts_of(variant: Sequence[Machine]) -> Facts:  # Made twice, not kept: a thousand kernel configs are 1 GB.
        return lens.facts(variant[0].feature(feature))

    odd = _odd_facts(_tally(((facts_of(variant), len(variant)) for variant in variants), lens.absent))
    odd = {key: each for key, each in odd.items() if lens.matters(each.found, each.usual)}
    oddly_absent = {about for about, value in odd if value == lens.absent}
    findings = []
    for variant in variants if odd else ():
        facts = facts_of(variant)
        keys = [pair for pair in facts.items() if pair in odd]
        keys += [(about, lens.absent or "") for about in oddly_absent - facts.keys()]
        findings.append((variant, sorted(odd[key] for key in keys)))

    ordinary = max((variant for variant, found in findings if not found), key=len, default=variants[0])
    for variant, differences in _without_churn(findings, lens.absent):
        clues = lens.clues(variant[0].feature(feature)) - lens.clues(ordinary[0].feature(feature))
        with_clues = [each._replace(clue=", ".join(sorted(clues))) for each in differences]
        yield from ((machine, with_clues) for machine in variant)


def _tally(ballots: Iterable[tuple[Facts, int]], absent: str | None) -> dict[str, Counter[str]]:
    """How many nodes have each value of each fact."""
    pairs: Counter[tuple[str, str]] = Counter()
    total = 0
    for facts, nodes in ballots:
        pairs.update(facts.items() if nodes == 1 else dict.fromkeys(facts.items(), nodes))
        total += nodes
    tally: dict[str, Counter[str]] = defaultdict(Counter)
    for (about, value), count in pairs.items():
        tally[about][value] = count
    for counts in tally.values():
        if absent is not None and counts.total() < total:
            counts[absent] += total - counts.total()
    return tally


def _odd_facts(tally: Mapping[str, Counter[str]]) -> dict[tuple[str, str], Difference]:
    odd: dict[tuple[str, str], Difference] = {}
    for about, counts in tally.items():
        if len(counts) > 1 and (values := odd_values(counts)):
            usual, total = max(sorted(counts), key=counts.__getitem__), counts.total()
            odd |= {(about, value): Difference(about, value, usual, counts[usual], total) for value in values}
    return odd


_ByVariant = list[tuple[list[Machine], list[Difference]]]


def _without_churn(findings: _ByVariant, absent: str | None) -> _ByVariant:
    """Where most peers have something of their own, that is normal. What a node lacks may still stand out."""
    total = sum(len(variant) for variant, _ in findings)
    without_extras = [(variant, [each for each in found if each.usual != absent]) for variant, found in findings]
    for candidates in (findings, without_extras):
        remaining = [(variant, found) for variant, found in candidates if found]
        if 2 * sum(len(variant) for variant, _ in remaining) <= total:
            return remaining
    return []
