"""The rules in force, in the order of evaluation. A rule that is edited into a broken one keeps its sound revision."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from nfd.api.rules import NodeFeatureRule, Rule
from nfd.engine.config import MasterSettings
from nfd.engine.outputs import OutputKeys, Outputs, prefixed, taint_key
from nfd.engine.result_cache import RuleResultCache
from nfd.rules.rule import CompiledRule, RuleResult

RuleId = tuple[str, str, int]


class Revision:
    """One text of a rule, compiled."""

    def __init__(self, source: Rule, settings: MasterSettings) -> None:
        self.source, self._settings = source, settings
        self.compiled = CompiledRule(source)
        self.results = RuleResultCache(self.compiled)
        named: Outputs = {
            "label": prefixed(source.labels, settings),
            "annotation": prefixed(source.annotations, settings),
            "extendedResource": prefixed(source.extended_resources, settings),
            "taint": {taint_key(taint): taint.value for taint in source.taints},
        }
        self._named: Outputs = {kind: entries for kind, entries in named.items() if entries}

    @property
    def named_keys(self) -> OutputKeys:
        return {kind: entries.keys() for kind, entries in self._named.items()}

    def outputs(self, outcome: RuleResult) -> Outputs:
        """What a match gives, with full keys and before any filter."""
        if "labelsTemplate" not in self.compiled.templates:
            return self._named
        return {**self._named, "label": prefixed(outcome.labels, self._settings)}


@dataclass(frozen=True, eq=False)
class ActiveRule:
    object_name: str
    object_uid: str
    name: str
    occurrence: int
    """How many earlier rules of the object have the same name."""
    spec: Revision
    effective: Revision
    """The same as `written`, unless that is broken and a sound one is held."""

    @property
    def identity(self) -> RuleId:
        return self.object_name, self.name, self.occurrence

    @property
    def problem(self) -> str | None:
        """What is wrong with the rule as it is written."""
        return next(map(str, self.spec.compiled.problems), None)

    @property
    def is_held(self) -> bool:
        return self.effective is not self.spec


class RuleSet:
    def __init__(self, settings: MasterSettings, objects: Iterable[NodeFeatureRule] = ()) -> None:
        self._settings = settings
        self._objects: dict[str, list[ActiveRule]] = {}
        self._ordered: Sequence[ActiveRule] | None = None
        for each in objects:
            self.put(each)

    def __contains__(self, object_name: str) -> bool:
        return object_name in self._objects

    @property
    def active(self) -> Sequence[ActiveRule]:
        """A snapshot: later edits do not change it."""
        if self._ordered is None:
            self._ordered = tuple(rule for name in sorted(self._objects) for rule in self._objects[name])
        return self._ordered

    def put(self, new: NodeFeatureRule, compiled: Sequence[ActiveRule] | None = None) -> None:
        """`compiled` is all that `compiling` gave, for a caller that pauses between rules."""
        self._objects[new.metadata.name] = list(self.compiling(new) if compiled is None else compiled)
        self._ordered = None

    def compiling(self, new: NodeFeatureRule) -> Iterator[ActiveRule]:
        name, uid = new.metadata.name, new.metadata.uid
        before = {(old.name, old.occurrence): old for old in self._objects.get(name, ()) if old.object_uid == uid}
        seen: Counter[str] = Counter()
        for source in new.spec.rules:
            old = before.get((source.name, seen[source.name]))
            written = old.spec if old and old.spec.source == source else Revision(source, self._settings)
            can_hold = old and self._settings.config.safety.hold_broken_rules and not old.effective.compiled.problems
            running = old.effective if old and can_hold and written.compiled.problems else written
            yield ActiveRule(name, uid, source.name, seen[source.name], written, running)
            seen[source.name] += 1

    def remove(self, name: str) -> None:
        self._objects.pop(name, None)
        self._ordered = None
