"""The active rules, in the order of evaluation. A rule that is edited into an invalid one keeps its valid revision."""

import functools
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from nfd.api.rules import NodeFeatureRule, Rule
from nfd.engine.config import MasterSettings
from nfd.engine.outputs import OutputKeys, Outputs, prefixed, taint_key
from nfd.engine.result_cache import RuleResultCache
from nfd.engine.steps import Steps, run_to_end
from nfd.rules.rule import CompiledRule, RuleResult

RuleId = tuple[str, str, int]


class Revision:
    """One version of a rule's text, compiled."""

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
        """Returns the keys that the rule spells out, as opposed to those that its template prints."""
        return {kind: entries.keys() for kind, entries in self._named.items()}

    def outputs(self, result: RuleResult) -> Outputs:
        """Returns the outputs of a match, with full keys and before validation."""
        if "labelsTemplate" not in self.compiled.templates:
            return self._named
        return {**self._named, "label": prefixed(result.labels, self._settings)}


@dataclass(frozen=True, eq=False)
class ActiveRule:
    object_name: str
    object_uid: str
    name: str
    occurrence: int
    """How many earlier rules of the object have the same name."""
    spec: Revision
    effective: Revision
    """The revision that is evaluated: `spec`, or the last valid revision if `spec` is invalid."""

    @property
    def identity(self) -> RuleId:
        return self.object_name, self.name, self.occurrence

    @property
    def problem(self) -> str | None:
        """Returns why the rule's spec is invalid, if it is."""
        return next(map(str, self.spec.compiled.problems), None)

    @property
    def is_held(self) -> bool:
        return self.effective is not self.spec


class RuleSet:
    def __init__(self, settings: MasterSettings, objects: Iterable[NodeFeatureRule] = ()) -> None:
        self._settings = settings
        self._objects: dict[str, list[ActiveRule]] = {}
        for each in objects:
            run_to_end(self.put(each))

    def __contains__(self, object_name: str) -> bool:
        return object_name in self._objects

    @functools.cached_property
    def active(self) -> Sequence[ActiveRule]:
        """Returns a snapshot of all rules, which later edits do not change."""
        return tuple(rule for name in sorted(self._objects) for rule in self._objects[name])

    @functools.cached_property
    def unknown(self) -> Sequence[ActiveRule]:
        """Returns the invalid rules whose outputs are to be held because no valid revision is known."""
        is_enabled = self._settings.config.safety.hold_broken_rules
        return tuple(rule for rule in self.active if is_enabled and rule.effective.compiled.problems)

    def put(self, new: NodeFeatureRule) -> Steps[None]:
        """Compiles a created or updated object, one rule in each step, and then activates it."""
        name, uid = new.metadata.name, new.metadata.uid
        before = {(old.name, old.occurrence): old for old in self._objects.get(name, ()) if old.object_uid == uid}
        occurrences: Counter[str] = Counter()
        rules = []
        for source in new.spec.rules:
            old = before.get((source.name, occurrences[source.name]))
            spec = old.spec if old and old.spec.source == source else Revision(source, self._settings)
            can_hold = old and self._settings.config.safety.hold_broken_rules and not old.effective.compiled.problems
            effective = old.effective if old and can_hold and spec.compiled.problems else spec
            rules.append(ActiveRule(name, uid, source.name, occurrences[source.name], spec, effective))
            occurrences[source.name] += 1
            yield None
        self._objects[name] = rules
        self._invalidate()

    def remove(self, name: str) -> None:
        self._objects.pop(name, None)
        self._invalidate()

    def _invalidate(self) -> None:
        vars(self).pop("active", None)
        vars(self).pop("unknown", None)
