"""The NodeFeature objects by node, with the last content of those that went with their pod."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field

from nfd.features.objects import CachedNodeFeature, MergedFeatures, in_merge_order, merge


@dataclass
class _Hold:
    content: CachedNodeFeature
    until: float
    successors: set[str] = field(default_factory=set)
    """Objects that arrived during the hold. They replace its features even once they are held themselves."""


class NodeFeatureIndex:
    def __init__(self, nfd_namespace: str, is_visible: Callable[[str], bool] = lambda namespace: True) -> None:
        self._nfd_namespace, self._is_visible = nfd_namespace, is_visible
        self._live: dict[str, dict[str, CachedNodeFeature]] = {}
        self._holds: dict[str, dict[str, _Hold]] = {}
        self._held_node: dict[str, str] = {}

    def put(self, new: CachedNodeFeature) -> set[str]:
        """Returns the nodes that it affects: an object that returns ends its hold, whichever node it names now."""
        affected = {new.node, self._held_node.get(new.key, "")} - {""}
        self._end_hold(new.key)
        if new.node:
            live = self._live.setdefault(new.node, {})
            for hold in self._holds.get(new.node, {}).values() if new.key not in live else ():
                hold.successors.add(new.key)
            live[new.key] = new
        return affected

    def remove(self, old: CachedNodeFeature, hold_until: float | None = None) -> None:
        _discard(self._live, old.node, old.key)
        if hold_until is not None:
            self._holds.setdefault(old.node, {})[old.key] = _Hold(old, hold_until)
            self._held_node[old.key] = old.node

    def end_holds(self, node: str, due_by: float = float("inf")) -> bool:
        """Whether there were any to end."""
        due = [key for key, hold in self._holds.get(node, {}).items() if hold.until <= due_by]
        for key in due:
            self._end_hold(key)
        return bool(due)

    def nodes_in(self, namespace: str) -> set[str]:
        return {
            node
            for node in (*self._live, *self._holds)
            for each in self.objects_of(node)
            if each.namespace == namespace
        }

    def objects_of(self, node: str) -> list[CachedNodeFeature]:
        """Live and held, visible or not."""
        return [*self._live.get(node, {}).values(), *(hold.content for hold in self._holds.get(node, {}).values())]

    def is_held(self, node: str) -> bool:
        return node in self._holds

    def merged(self, node: str) -> MergedFeatures:
        return merge(self._visible(list(self._live.get(node, {}).values())))

    def in_force(self, node: str) -> MergedFeatures:
        """Held content merges first, and only for features that nothing newer supplies."""
        live, holds = self.merged(node), self._holds.get(node)
        if not holds:
            return live
        held = self._visible([hold.content for hold in holds.values()])
        held.sort(key=lambda each: sum(each.key in hold.successors for hold in holds.values()))  # Successors last.
        remainders = []
        for each in held:
            successors = (other.features for other in held if other.key in holds[each.key].successors)
            supplied = set(live.parts).union(*successors)
            rest = {name: parts for name, parts in each.features.items() if name not in supplied}
            remainders.append(dataclasses.replace(each, features=rest))
        return merge([*remainders, *live.objects])

    def _visible(self, objects: list[CachedNodeFeature]) -> list[CachedNodeFeature]:
        return in_merge_order((each for each in objects if self._is_visible(each.namespace)), self._nfd_namespace)

    def _end_hold(self, key: str) -> None:
        if node := self._held_node.pop(key, None):
            _discard(self._holds, node, key)


def _discard(index: dict[str, dict[str, CachedNodeFeature]] | dict[str, dict[str, _Hold]], node: str, key: str) -> None:
    if node in index:
        index[node].pop(key, None)
        if not index[node]:
            del index[node]
