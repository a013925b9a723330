"""The active rules, in the order of evaluation. A rule that an edit breaks keeps its last valid revision."""

import functools
from collections import Counter
from collections.abc import Callable, Container, Iterable, Mapping, Sequence

from nfd.api.names import NODE_LABEL_FEATURE
from nfd.api.rules import NodeFeatureRule, Rule
from nfd.engine.config import MasterSettings, without_restrictions
from nfd.engine.dependencies import dependent_keys
from nfd.engine.limits import TOO_LARGE, WorkMeter, is_too_large
from nfd.engine.outputs import KeyPatterns, output_ids
from nfd.engine.result_cache import RuleResultCache
from nfd.engine.revision import ActiveRule, Revision, RuleId
from nfd.engine.steps import Steps, run_to_end
from nfd.engine.typos import Fleet, TypoFinder
from nfd.rules.rule import CompiledRule

Lint = Callable[[Rule, MasterSettings], Sequence[str]]
"""Returns the errors that `nfd lint` finds in a rule."""


class ActiveRules:
    """A snapshot of all rules, which later edits do not change."""

    def __init__(self, rules: Iterable[ActiveRule], settings: MasterSettings) -> None:
        self.rules = tuple(rules)
        self.reads_node_labels = any(NODE_LABEL_FEATURE in rule.effective.features_read for rule in self.rules)
        self.on_last_valid_revision = tuple(rule for rule in self.rules if rule.uses_last_valid)
        is_enabled = settings.config.safety.hold_broken_rules
        self.without_valid_revision = tuple(
            rule for rule in self.rules if is_enabled and rule.problem and not rule.uses_last_valid
        )
        """The rules that have a problem and no known valid revision."""

    @functools.cached_property
    def unknown_keys(self) -> Mapping[str, KeyPatterns]:
        """Returns the keys that may depend on the unknown rules, by the name of their object."""
        keys = {}
        for name in {rule.object_name for rule in self.without_valid_revision}:
            unknown = [rule for rule in self.without_valid_revision if rule.object_name == name]
            named = (output for rule in unknown for output in output_ids(rule.spec.named))
            dependent = dependent_keys(self.rules, {rule for rule in unknown if rule.was_ever_valid})
            keys[name] = KeyPatterns([*named, *dependent])
        return keys


class RuleSet:
    def __init__(
        self, settings: MasterSettings, objects: Iterable[NodeFeatureRule] = (), lint: Lint = lambda *_: ()
    ) -> None:
        self._settings, self._lint = settings, lint
        self._lint_settings = without_restrictions(settings)
        self._objects: dict[str, list[ActiveRule]] = {}
        self.snapshot = ActiveRules((), settings)
        for each in objects:
            run_to_end(self.put(each))

    def __contains__(self, object_name: str) -> bool:
        return object_name in self._objects

    @property
    def active(self) -> Sequence[ActiveRule]:
        return self.snapshot.rules

    def of_object(self, name: str) -> Sequence[ActiveRule]:
        return self._objects.get(name, ())

    def put(
        self,
        new: NodeFeatureRule,
        fleet: Fleet | None = None,
        *,
        is_created: bool = False,
        gave_output: Container[RuleId] = (),
    ) -> Steps[None]:
        """Compiles and checks an object, in small steps, and then activates it.

        `is_created` means that the master has seen its creation. `gave_output` names the rules that are known to have
        given output before the master started.
        """
        name, uid, sources = new.metadata.name, new.metadata.uid, new.spec.rules
        previous = [old for old in self.of_object(name) if old.object_uid == uid]
        earlier = [rule for rule in self.active if rule.object_name < name]
        typos, meter, too_large = TypoFinder(fleet or Fleet(), self._settings), WorkMeter(), is_too_large(sources)
        can_hold, rules = self._settings.config.safety.hold_broken_rules, []
        for source, occurrence, old in _with_predecessors(sources, previous):
            is_unchanged = old and old.spec.source == source and not old.spec.compiled.problems
            spec = old.spec if old and is_unchanged else self._compile(source, len(sources), too_large)
            problem = next(map(str, spec.compiled.problems), None)
            was_valid = old.was_ever_valid if old else not (is_created or previous)
            last_valid = old.effective if old and (old.uses_last_valid or not old.problem) else None
            if can_hold and not problem:
                if (old and old.problem and was_valid) or (name, source.name, occurrence) in gave_output:
                    problem = yield from typos.find(spec, None, earlier)
                elif last_valid and last_valid is not spec:
                    problem = yield from typos.find(spec, last_valid, earlier)
            if problem and last_valid and last_valid is not spec and (name, source.name, occurrence) in gave_output:
                # What this master has taken for the last valid revision may be a typo from before its start.
                last_valid = None if (yield from typos.find(last_valid, None, earlier)) else last_valid
            effective = last_valid if can_hold and problem and last_valid else spec
            was_valid = was_valid or not problem
            rules.append(ActiveRule(name, uid, meter, source.name, occurrence, spec, effective, problem, was_valid))
            earlier.append(rules[-1])
            yield None
        self._objects[name] = rules
        self._take_snapshot()

    def remove(self, name: str) -> None:
        self._objects.pop(name, None)
        self._take_snapshot()

    def _compile(self, source: Rule, rules_in_object: int, too_large: bool) -> Revision:
        compiled = CompiledRule.refused(source, TOO_LARGE) if too_large else CompiledRule(source)
        lint_errors = () if compiled.problems else self._lint(source, self._lint_settings)
        return Revision(source, RuleResultCache(compiled, rules_in_object), self._settings, lint_errors)

    def _take_snapshot(self) -> None:
        rules = (rule for name in sorted(self._objects) for rule in self._objects[name])
        self.snapshot = ActiveRules(rules, self._settings)


def _with_predecessors(
    sources: Sequence[Rule], previous: Sequence[ActiveRule]
) -> list[tuple[Rule, int, ActiveRule | None]]:
    """Returns each rule with the occurrence of its name, and with the rule that it replaces.

    That is the rule of the same name. A renamed rule replaces a vanished one that has a key or the position in common.
    """
    seen: Counter[str] = Counter()
    identities = []
    for source in sources:
        identities.append((source.name, seen[source.name]))
        seen[source.name] += 1
    vanished = {(old.name, old.occurrence): old for old in previous}
    predecessors = [vanished.pop(identity, None) for identity in identities]
    by_key = {key: old for old in vanished.values() for key in _spelt_keys(old.spec.source)}
    for by_position in (False, True):
        for position, source in enumerate(sources):
            candidates = previous[position : position + 1] if by_position else map(by_key.get, _spelt_keys(source))
            for old in candidates:
                if old and not predecessors[position]:
                    predecessors[position] = vanished.pop((old.name, old.occurrence), None)
    return [(source, each[1], old) for source, each, old in zip(sources, identities, predecessors, strict=True)]


def _spelt_keys(rule: Rule) -> list[str]:
    taints = (taint.key for taint in rule.taints)
    templates = filter(None, (rule.labels_template, rule.vars_template))
    return [*rule.labels, *rule.vars, *rule.annotations, *rule.extended_resources, *taints, *templates]
