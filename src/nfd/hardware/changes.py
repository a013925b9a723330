"""Compares two sets of features, element by element and device by device."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

import msgspec

from nfd.rules.feature import Element, Feature, Lookup

IDENTITY = "class", "vendor", "device", "model", "name", "port", "slot"
_PRESENT = "present"


class Change(msgspec.Struct, rename={"old": "from", "new": "to"}, omit_defaults=True):
    """One difference. `old` or `new` is None where the element, the device or the feature is absent."""

    feature: str
    id: str | None
    """The address or the name of an instance."""
    element: str | None
    """None stands for a whole device, or without an `id` for the whole feature."""
    old: str | None
    new: str | None
    device: dict[str, str] = {}
    """The elements from which to name the device, which may be gone by the time that somebody reads this."""


def compare(old: Lookup, new: Lookup, names: Iterable[str]) -> list[Change]:
    """Returns the changes in the named features."""
    changes = []
    for name in sorted(names):
        before, after = old(name), new(name)
        if before and after:
            changes += [
                *_compare_elements(name, None, _values(before), _values(after)),
                *_compare_instances(name, before.instances or (), after.instances or ()),
            ]
        elif before or after:
            changes.append(Change(name, None, None, _PRESENT if before else None, _PRESENT if after else None))
    return changes


def _values(feature: Feature) -> Element:
    return {**dict.fromkeys(feature.flags or (), _PRESENT), **(feature.attributes or {})}


def _compare_elements(feature: str, id: str | None, old: Element, new: Element) -> Iterator[Change]:
    for name in sorted(old.keys() | new.keys()):
        if old.get(name) != new.get(name):
            yield Change(feature, id, name, old.get(name), new.get(name), identity_of({**old, **new}) if id else {})


def _compare_instances(feature: str, old: Sequence[Element], new: Sequence[Element]) -> Iterator[Change]:
    before, after = _by_place(old), _by_place(new)
    for place in {**before, **after}:
        was, now = before.get(place), after.get(place)
        if was is not None and now is not None and _product(was) == _product(now):
            yield from _compare_elements(feature, id_of(now), was, now)
        else:
            instance = now or was or {}
            yield Change(feature, id_of(instance), None, _summary(was), _summary(now), identity_of(instance))


def _by_place(instances: Iterable[Element]) -> Mapping[object, Element]:
    """Returns the instances by what makes two of them the same. One without an id is known by its whole content."""
    seen: Counter[object] = Counter()
    found: dict[object, Element] = {}
    for instance in instances:
        place = (id_of(instance), instance.get("port")) if id_of(instance) else frozenset(instance.items())
        seen[place] += 1
        found[place, seen[place]] = instance
    return found


def id_of(instance: Element) -> str | None:
    return instance.get("address") or instance.get("name") or None


def identity_of(instance: Element) -> dict[str, str]:
    return {name: instance[name] for name in IDENTITY if name in instance}


def _product(instance: Element) -> str:
    return f"{instance['vendor']}:{instance['device']}" if {"vendor", "device"} <= instance.keys() else ""


def _summary(instance: Element | None) -> str | None:
    if instance is None:
        return None
    if not id_of(instance):
        return " ".join(f"{name}={value}" for name, value in sorted(instance.items())) or _PRESENT
    return _product(instance) or instance.get("model") or instance.get("name") or _PRESENT
