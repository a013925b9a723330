"""Applies the informers' events to the inputs, and says which Nodes they concern. A standby replica does this too."""

from collections.abc import Callable, Collection
from typing import Protocol

from nfd.api.baseline import NodeBaseline
from nfd.api.rules import NodeFeatureRule
from nfd.daemon import log
from nfd.engine.baselines import ActiveBaseline, with_baselines
from nfd.engine.inputs import Inputs
from nfd.engine.ruleset import compile_object
from nfd.engine.store.devices import CachedSlice
from nfd.engine.store.objects import CachedNodeFeature
from nfd.kube.controller import Controller, Result
from nfd.master.cache import CachedBaseline, CachedObject, CachedRule
from nfd.master.time_slicer import TimeSlicer


class Listener(Protocol):
    """Is told what a change of the inputs affects."""

    def on_features_change(self, nodes: Collection[str], *, priority: bool) -> None: ...

    def on_rules_change(self, object_name: str) -> None: ...

    def on_baselines_change(self) -> None: ...


class Handlers:
    def __init__(
        self, inputs: Inputs, time_slicer: TimeSlicer, listener: Listener, get_rule: Callable[[str], CachedRule | None]
    ) -> None:
        self.rule_compiler = Controller("NodeFeatureRule", self._compile_rules)
        """Compiling takes time, so rule objects go through a queue."""
        self.uncompiled: set[str] = set()
        self._inputs = inputs
        self._time_slicer = time_slicer
        self._listener = listener
        self._get_rule = get_rule
        self._feature_namespaces: set[str] = set()
        self._unserved = log.TransitionLogger(
            "ignoring NodeFeatures, since nodeFeatureNamespaceSelector does not select their namespace",
            "the namespace is now selected or gone",
        )

    def on_node_feature(self, old: CachedNodeFeature | None, new: CachedNodeFeature | None) -> None:
        index = self._inputs.features
        if new:
            self._listener.on_features_change(index.put(new), priority=True)
            if new.namespace not in self._feature_namespaces:
                self._feature_namespaces.add(new.namespace)
                self.warn_of_unselected_namespaces()
        elif old:
            self._listener.on_features_change(index.remove(old.key), priority=True)

    def on_slice(self, old: CachedSlice | None, new: CachedSlice | None) -> None:
        self._listener.on_features_change(self._inputs.devices.replace(old, new), priority=True)

    def on_namespace(self, old: CachedObject | None, new: CachedObject | None) -> None:
        namespace = new or old
        assert namespace
        if nodes := self._inputs.put_namespace(namespace.key, new.metadata.labels if new else None):
            self._listener.on_features_change(nodes, priority=False)
        if not new:
            self._feature_namespaces.discard(namespace.key)
        self.warn_of_unselected_namespaces()

    def on_rule(self, old: CachedRule | None, new: CachedRule | None) -> None:
        rule = new or old
        assert rule
        is_only_status = old and new and old.declared == new.declared
        if not is_only_status:
            self.uncompiled.add(rule.key)
            self.rule_compiler.queue.add(rule.key)

    def on_baseline(self, old: CachedBaseline | None, new: CachedBaseline | None) -> None:
        baselines = self._inputs.baselines
        if old and new and old.declared == new.declared:
            return
        if new:
            compiled = ActiveBaseline(NodeBaseline(metadata=new.metadata, spec=new.spec), new.problem)
            self._inputs.baselines = with_baselines(baselines, [compiled])
        elif old:
            self._inputs.baselines = {name: baseline for name, baseline in baselines.items() if name != old.key}
        self._listener.on_baselines_change()

    def warn_of_unselected_namespaces(self) -> None:
        if self._inputs.health["Namespace"].is_current:
            unserved = (name for name in self._feature_namespaces if not self._inputs.is_selected(name))
            self._unserved.replace({name: {"namespace": name} for name in unserved})

    async def _compile_rules(self, name: str) -> Result:
        rules = []
        if stored := self._get_rule(name):
            source = NodeFeatureRule(metadata=stored.metadata, spec=stored.spec)
            previous = self._inputs.rules.by_object.get(name, ())
            steps = compile_object(source, self._inputs.settings, previous, stored.problem or "")
            rules = await self._time_slicer.run(steps)
        latest = self._get_rule(name)
        if (latest and latest.declared) == (stored and stored.declared):
            self.uncompiled.discard(name)
        self._inputs.rules = self._inputs.rules.with_object(name, rules)
        self._listener.on_rules_change(name)
        return Result()
