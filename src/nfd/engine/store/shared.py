"""Resolves the references of NodeFeatures to shared objects."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping

from nfd.api.features import NodeFeature
from nfd.engine.store.interning import InternedSets
from nfd.engine.store.objects import CachedNodeFeature, cache_node_feature
from nfd.formats.errors import UserError, printable


class SharedFeatures:
    """The content of shared objects, and the nodes that refer to each.

    A name is a digest, so content that has once matched it stays right. It is kept while anything refers to it, even if
    the object is deleted or edited.
    """

    def __init__(self) -> None:
        self._content: dict[str, Mapping[str, InternedSets]] = {}
        self._stored: set[str] = set()
        self._referrers: dict[str, set[str]] = {}

    @property
    def is_complete(self) -> bool:
        """Returns whether the content behind every reference is known."""
        return self._referrers.keys() <= self._content.keys()

    def put(self, shared: CachedNodeFeature) -> set[str]:
        """Records a shared object, and returns the keys of the objects that were waiting for it."""
        self._stored.add(shared.key)
        if shared.key in self._content or len(shared.features) != 1:
            return set()
        self._content[shared.key] = shared.features
        return self._referrers.get(shared.key, set())

    def remove(self, key: str) -> None:
        self._stored.discard(key)
        self._release(key)

    def add_referrer(self, referrer: CachedNodeFeature, key: str) -> None:
        for _, target in referrer.references:
            self._referrers.setdefault(target, set()).add(key)

    def remove_referrer(self, referrer: CachedNodeFeature, successor: CachedNodeFeature | None = None) -> None:
        """Drops an object's references, except those that its next version has too."""
        kept = {target for _, target in successor.references} if successor else set()
        for target in {target for _, target in referrer.references} - kept:
            self._referrers[target].discard(referrer.key)
            self._release(target)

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

    def _release(self, key: str) -> None:
        if not self._referrers.get(key):
            self._referrers.pop(key, None)
            if key not in self._stored:
                self._content.pop(key, None)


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
