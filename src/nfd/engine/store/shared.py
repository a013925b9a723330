"""Resolves the references of NodeFeatures to shared objects."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping

from nfd.api.features import NodeFeature
from nfd.engine.store.interning import InternedSets
from nfd.engine.store.objects import CachedNodeFeature, cache_node_feature
from nfd.formats.errors import UserError, printable


class SharedFeatures:
    """The content of shared objects, and the objects that refer to each."""

    def __init__(self) -> None:
        self._content: dict[str, Mapping[str, InternedSets]] = {}
        self._referrers: dict[str, set[str]] = {}

    def put(self, shared: CachedNodeFeature) -> None:
        if len(shared.features) == 1:
            self._content[shared.key] = shared.features

    def remove(self, key: str) -> bool:
        """Returns whether there was such a shared object."""
        return self._content.pop(key, None) is not None

    def referrers_of(self, key: str) -> Iterable[str]:
        return self._referrers.get(key, ())

    def add_referrer(self, referrer: CachedNodeFeature) -> None:
        for _, target in referrer.references:
            self._referrers.setdefault(target, set()).add(referrer.key)

    def remove_referrer(self, referrer: CachedNodeFeature) -> None:
        for target in {target for _, target in referrer.references}:
            self._referrers[target].discard(referrer.key)
            if not self._referrers[target]:
                del self._referrers[target]

    def resolve(self, cached: CachedNodeFeature) -> CachedNodeFeature:
        """Returns the object as it would be without sharing. References that cannot be resolved remain."""
        if not cached.references:
            return cached
        features, unresolved = dict(cached.features), []
        for feature, target in cached.references:
            if sets := self._content.get(target, {}).get(feature):
                own = features.get(feature, ())
                features[feature] = (*(each for each in sets if all(each.kind != it.kind for it in own)), *own)
            elif feature not in features:
                unresolved.append((feature, target))
        return dataclasses.replace(cached, features=features, references=tuple(unresolved))


def resolve_all(objects: Iterable[CachedNodeFeature]) -> Iterator[CachedNodeFeature]:
    """Returns those objects of a list that are not shared, with their references resolved."""
    shared, referrers = SharedFeatures(), []
    for each in objects:
        if each.is_shared:
            shared.put(each)
        else:
            referrers.append(each)
    return map(shared.resolve, referrers)


def cache_all(objects: Iterable[NodeFeature]) -> list[CachedNodeFeature]:
    """Returns the cached form of objects from files, resolved. It raises UserError if a shared object is missing."""
    resolved = list(resolve_all(map(cache_node_feature, objects)))
    for each in resolved:
        for feature, target in each.references:
            cause = f"the NodeFeature {each.name} leaves {feature} to the shared NodeFeature {target}"
            raise UserError(printable(f"{cause}, which is missing or edited; save both with kubectl get"))
    if not resolved:
        raise UserError("the files have only shared NodeFeatures, which belong to no node")
    return resolved
