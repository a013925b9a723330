"""The NodeFeature objects by node, with the last known content of those that were deleted with their pod."""

import dataclasses
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from nfd.features.objects import CachedNodeFeature, MergedFeatures, in_merge_order, merge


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
        self._node_of_lost: dict[str, str] = {}

    def put(self, new: CachedNodeFeature) -> set[str]:
        """Adds or replaces an object, and returns the affected nodes. A lost object may return for another node."""
        affected = {new.node, self._node_of_lost.get(new.key, "")} - {""}
        self.forget_lost(new.key)
        if new.node:
            live = self._live.setdefault(new.node, {})
            if new.key not in live:
                for lost in self.lost(new.node):
                    lost.successors.add(new.key)
            live[new.key] = new
        return affected

    def remove(self, old: CachedNodeFeature) -> None:
        _discard(self._live, old.node, old.key)

    def keep_lost(self, old: CachedNodeFeature, now: float) -> None:
        """Keeps the content of a removed object until it returns or `forget_lost` is called."""
        self._lost.setdefault(old.node, {})[old.key] = LostNodeFeature(old, now)
        self._node_of_lost[old.key] = old.node

    def forget_lost(self, key: str) -> None:
        if node := self._node_of_lost.pop(key, None):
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
        contents = self._selected(each.content for each in lost.values())
        contents.sort(key=lambda content: sum(content.key in each.successors for each in lost.values()))
        remainders = []
        for content in contents:
            successors = (other.features for other in contents if other.key in lost[content.key].successors)
            superseded = set(live.sets).union(*successors)
            rest = {name: sets for name, sets in content.features.items() if name not in superseded}
            remainders.append(dataclasses.replace(content, features=rest))
        return merge([*remainders, *live.objects])

    def _selected(self, objects: Iterable[CachedNodeFeature]) -> list[CachedNodeFeature]:
        return in_merge_order((each for each in objects if self._is_selected(each.namespace)), self._nfd_namespace)


def _discard(
    index: dict[str, dict[str, CachedNodeFeature]] | dict[str, dict[str, LostNodeFeature]], node: str, key: str
) -> None:
    if node in index:
        index[node].pop(key, None)
        if not index[node]:
            del index[node]
