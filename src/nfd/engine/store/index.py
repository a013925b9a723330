"""The NodeFeature objects by node."""

from collections.abc import Callable

from nfd.engine.store.objects import CachedNodeFeature, MergedFeatures, in_merge_order, merge
from nfd.engine.store.shared import SharedFeatures


class NodeFeatureIndex:
    def __init__(self, nfd_namespace: str, is_selected: Callable[[str], bool] = lambda namespace: True) -> None:
        self._nfd_namespace = nfd_namespace
        self._is_selected = is_selected
        self._by_node: dict[str, dict[str, CachedNodeFeature]] = {}
        self._node_of: dict[str, str] = {}
        self._shared = SharedFeatures()

    def put(self, new: CachedNodeFeature) -> set[str]:
        """Adds or replaces an object, and returns the affected nodes. An object may move to another node."""
        affected = self.remove(new.key)
        if new.is_shared:
            self._shared.put(new)
            affected |= self._nodes_that_refer_to(new.key)
        elif new.node:
            self._by_node.setdefault(new.node, {})[new.key] = new
            self._node_of[new.key] = new.node
            self._shared.add_referrer(new)
            affected.add(new.node)
        return affected

    def remove(self, key: str) -> set[str]:
        """Removes an object if it is there, and returns the affected nodes."""
        if self._shared.remove(key):
            return self._nodes_that_refer_to(key)
        if not (node := self._node_of.pop(key, None)):
            return set()
        self._shared.remove_referrer(self._by_node[node].pop(key))
        if not self._by_node[node]:
            del self._by_node[node]
        return {node}

    def objects_of(self, node: str) -> list[CachedNodeFeature]:
        """Returns the node's objects, also those in namespaces that are not selected. An orphan is as good as gone."""
        return [cached for cached in self._by_node.get(node, {}).values() if not cached.is_orphaned]

    def nodes_in(self, namespace: str) -> set[str]:
        return {node for key, node in self._node_of.items() if key.startswith(f"{namespace}/")}

    def merged(self, node: str) -> MergedFeatures:
        """Returns the features that count for the node."""
        objects = self.objects_of(node)
        selected = [self._shared.resolve(cached) for cached in objects if self._is_selected(cached.namespace)]
        return merge(in_merge_order(selected, self._nfd_namespace) if len(selected) > 1 else selected)

    def _nodes_that_refer_to(self, key: str) -> set[str]:
        return {self._node_of[referrer] for referrer in self._shared.referrers_of(key)}
