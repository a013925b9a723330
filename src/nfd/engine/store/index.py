"""The NodeFeature objects by node, with the last known content of those that were deleted with their pod."""

import dataclasses
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from nfd.engine.store.objects import CachedNodeFeature, MergedFeatures, in_merge_order, merge
from nfd.engine.store.shared import SharedFeatures


@dataclass
class LostNodeFeature:
    content: CachedNodeFeature
    lost_at: float
    successors: set[str] = field(default_factory=set)
    """The keys of objects that were created after the loss. They replace its features, even once they are lost too."""


class NodeFeatureIndex:
    def __init__(self, nfd_namespace: str, is_selected: Callable[[str], bool] = lambda namespace: True) -> None:
        self._nfd_namespace, self._is_selected = nfd_namespace, is_selected
        self._live: dict[str, dict[str, CachedNodeFeature]] = {}
        self._lost: dict[str, dict[str, LostNodeFeature]] = {}
        self._node_of: dict[str, str] = {}
        self.shared = SharedFeatures()

    def put(self, new: CachedNodeFeature) -> set[str]:
        """Adds or replaces an object, and returns the affected nodes. An object may move to another node."""
        key = new.key
        affected, is_new = {new.node, self._node_of.get(key, "")} - {""}, key not in self._live.get(new.node, ())
        self.forget(key, successor=new if new.node else None)
        if new.is_shared:
            affected.update(self._node_of[referrer] for referrer in self.shared.put(new))
        elif new.node:
            for lost in self.lost(new.node) if is_new else ():
                lost.successors.add(key)
            self._live.setdefault(new.node, {})[key] = new
            self._node_of[key] = new.node
            self.shared.add_referrer(new, key)
        return affected

    def __contains__(self, key: str) -> bool:
        return key in self._node_of

    def is_live(self, cached: CachedNodeFeature) -> bool:
        return self._live.get(cached.node, {}).get(cached.key) is cached

    def keep_lost(self, old: CachedNodeFeature, now: float) -> None:
        """Keeps the content of a deleted object until it returns or is forgotten."""
        _discard(self._live, old.node, old.key)
        self._lost.setdefault(old.node, {})[old.key] = LostNodeFeature(old, now)

    def forget(self, key: str, successor: CachedNodeFeature | None = None) -> None:
        self.shared.remove(key)
        if node := self._node_of.pop(key, None):
            (old,) = (each for each in self.objects_of(node) if each.key == key)
            self.shared.remove_referrer(old, successor)
            _discard(self._live, node, key)
            _discard(self._lost, node, key)

    def lost(self, node: str) -> list[LostNodeFeature]:
        return list(self._lost.get(node, {}).values())

    def objects_of(self, node: str) -> list[CachedNodeFeature]:
        """Returns the node's live and lost objects, also those in namespaces that are not selected."""
        return [*self._live.get(node, {}).values(), *(each.content for each in self.lost(node))]

    def nodes_in(self, namespace: str) -> set[str]:
        nodes = self._live.keys() | self._lost.keys()
        return {node for node in nodes if any(each.namespace == namespace for each in self.objects_of(node))}

    def merged(self, node: str) -> MergedFeatures:
        """Returns the features of the node's live objects."""
        return merge(self._selected(self._live.get(node, {}).values()))

    def merged_with_lost(self, node: str) -> MergedFeatures:
        """Returns the features that rules see. Lost objects merge first, and supply only what nothing newer does."""
        live, lost = self.merged(node), self._lost.get(node)
        if not lost:
            return live
        # Whether their namespaces are still selected does not matter, since those may have been deleted too.
        contents = in_merge_order((self.shared.resolve(each.content) for each in lost.values()), self._nfd_namespace)
        contents.sort(key=lambda content: sum(content.key in each.successors for each in lost.values()))
        remainders = []
        for content in contents:
            successors = (other.features for other in contents if other.key in lost[content.key].successors)
            superseded = set(live.sets).union(*successors)
            rest = {name: sets for name, sets in content.features.items() if name not in superseded}
            remainders.append(dataclasses.replace(content, features=rest))
        return merge([*remainders, *live.objects])

    def _selected(self, objects: Iterable[CachedNodeFeature]) -> list[CachedNodeFeature]:
        selected = [self.shared.resolve(each) for each in objects if self._is_selected(each.namespace)]
        return in_merge_order(selected, self._nfd_namespace) if len(selected) > 1 else selected


def _discard(
    index: dict[str, dict[str, CachedNodeFeature]] | dict[str, dict[str, LostNodeFeature]], node: str, key: str
) -> None:
    if node in index:
        index[node].pop(key, None)
        if not index[node]:
            del index[node]
