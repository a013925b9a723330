"""Compares two sets of features, element by element and device by device."""

from collections.abc import Iterable, Iterator

import msgspec

from nfd.hardware import identity
from nfd.hardware.identity import FAULT, INTERFACES, NEIGHBOR, RDMA, id_of, identity_of
from nfd.hardware.inventory import Inventory
from nfd.rules.feature import Element, Feature, Lookup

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

    @property
    def instance(self) -> Element:
        """Returns what is known of the device, as an instance of its feature."""
        if self.id and self.id not in (self.device.get("name"), self.device.get("interface")):
            return {**self.device, "address": self.id}
        return self.device


def compare(old: Lookup, new: Lookup, names: Iterable[str]) -> list[Change]:
    """Returns the changes in the named features, as far as they are the machines' own."""
    old_inventory = Inventory(old)
    new_inventory = Inventory(new)
    changes: list[Change] = []
    for name in sorted(names):
        before = old(name)
        after = new(name)
        if before and after:
            changes += _compare_elements(name, None, _values(before), _values(after))
            changes += _compare_instances(name, old_inventory, new_inventory)
        elif before or after:
            changes.append(Change(name, None, None, _PRESENT if before else None, _PRESENT if after else None))
    return changes


def _values(feature: Feature) -> Element:
    return {**dict.fromkeys(feature.flags or (), _PRESENT), **(feature.attributes or {})}


def _compare_elements(feature: str, id: str | None, old: Element, new: Element) -> Iterator[Change]:
    for name in sorted(old.keys() | new.keys()):
        if old.get(name) != new.get(name) and _is_a_difference(feature, name, old, new):
            device = identity_of(feature, {**old, **new}) if id else {}
            yield Change(feature, id, name, old.get(name), new.get(name), device)


def _is_a_difference(feature: str, name: str, old: Element, new: Element) -> bool:
    return not (
        identity.is_only_a_name(feature, name)
        or identity.is_unread(feature, old, name)
        or identity.is_unread(feature, new, name)
        or identity.is_drift(feature, name, old.get(name), new.get(name))
    )


def _compare_instances(feature: str, old: Inventory, new: Inventory) -> Iterator[Change]:
    for was, now in identity.pair(feature, old.instances(feature), new.instances(feature)):
        if was is not None and now is not None and _product(feature, was) == _product(feature, now):
            yield from _compare_elements(feature, id_of(now), was, now)
            continue
        instance = now or was or {}
        if (was is None or now is None) and _is_out_of_sight(feature, instance, old if was is None else new):
            continue
        device = identity_of(feature, instance)
        yield Change(feature, id_of(instance), None, _summary(feature, was), _summary(feature, now), device)


def _is_out_of_sight(feature: str, instance: Element, lacking: Inventory) -> bool:
    """Returns whether only software has hidden the instance: a pod has taken it, or its driver is not loaded."""
    if feature == NEIGHBOR:
        return any(identity.is_in_the_same_place(feature, instance, adapter) for adapter in lacking.adapters_in_pods)
    return feature in (RDMA, INTERFACES) and lacking.has_function_of(instance)


def _product(feature: str, instance: Element) -> str:
    """Returns what must be equal, or else one thing has taken the place of another."""
    if feature == NEIGHBOR:
        return f"{instance.get('chassis')} {instance.get('port')}"
    return f"{instance['vendor']}:{instance['device']}" if {"vendor", "device"} <= instance.keys() else ""


def _summary(feature: str, instance: Element | None) -> str | None:
    if instance is None:
        return None
    if feature == FAULT:
        return f"{instance.get('severity', '?')} {instance.get('kind', '?')}"
    if feature == NEIGHBOR:
        chassis = instance.get("chassis", "?")
        switch = f"{instance['system']} ({chassis})" if instance.get("system") else chassis
        return f"port {instance.get('port', '?')} of {switch}"
    if not id_of(instance):
        return " ".join(f"{name}={value}" for name, value in sorted(instance.items())) or _PRESENT
    return _product(feature, instance) or instance.get("model") or instance.get("name") or _PRESENT
