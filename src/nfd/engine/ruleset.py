"""The active rules in the order of evaluation, and how they depend on each other through `rule.matched`."""

import functools
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from nfd.api.names import RULE_MATCHED
from nfd.api.rules import NodeFeatureRule
from nfd.engine.config import MasterSettings
from nfd.engine.holds.record import Source
from nfd.engine.limits import TOO_LARGE, WorkMeter, is_too_large
from nfd.engine.outputs import OutputId
from nfd.engine.revision import DIGEST_LENGTH, ActiveRule, Revision, digest_of
from nfd.engine.steps import Steps, run_to_end
from nfd.formats.errors import printable

_NAME_LENGTH = 40  # The record has that much of a rule's name.
_REMEMBERED_RULES = 200
_REMEMBERED_REVISIONS = 4  # Of one rule.
_CACHED_KEYS = 8192


class Lineage(NamedTuple):
    """A rule together with the rules whose output it reads, directly or not."""

    source: Source
    """Its revision is a digest of the rule's outputs, followed by one of all that decides whether it matches."""
    reads: Sequence[ActiveRule]
    features: frozenset[str]


class RuleSet:
    """A snapshot of all rules, which later edits do not change."""

    def __init__(self, rules: Iterable[ActiveRule] = (), replaced: Mapping[ActiveRule, Lineage] | None = None) -> None:
        self.rules = tuple(rules)
        self.replaced = replaced or {}
        """Rules that recent edits have replaced, as far as this process has seen them."""
        self.by_object: dict[str, list[ActiveRule]] = {}
        for rule in self.rules:
            self.by_object.setdefault(rule.object_name, []).append(rule)
        self.meters = tuple({rule.meter for rule in self.rules})
        self.with_errors = tuple(rule for rule in self.rules if rule.revision.errors)
        self.with_taints = tuple(rule for rule in self.rules if rule.revision.source.taints)
        self.readers = tuple(rule for rule in self.rules if RULE_MATCHED in rule.revision.features_read)
        self.features_read = frozenset(name for rule in self.rules for name in rule.revision.features_read)
        self.givers_of = functools.lru_cache(maxsize=_CACHED_KEYS)(functools.partial(_givers_of, self.rules))
        """Returns the rules that can give a key, in order. A bound method would make a reference cycle."""

    @functools.cached_property
    def lineage(self) -> Mapping[ActiveRule, Lineage]:
        givers = _GiversOfNames()
        lineage: dict[ActiveRule, Lineage] = {}
        follows_a_valid_rule = False
        for rule in self.rules:
            revision = rule.revision
            features = revision.features_read
            condition = revision.matchers_digest
            reads: Sequence[ActiveRule] = ()
            if RULE_MATCHED in features:
                reads = givers.read_by(revision)
                features = features.union(*(lineage[earlier].features for earlier in reads))
                # rule.matched exists only after some rule has run, so the first rule finds nothing in it.
                read_revisions = [lineage[earlier].source.revision for earlier in reads]
                condition = digest_of((condition, read_revisions, follows_a_valid_rule))
            name = rule.name[:_NAME_LENGTH]
            both = revision.outputs_digest + condition
            source = Source("NodeFeatureRule", rule.object_name, name, both, revision.errors_digest)
            lineage[rule] = Lineage(source, reads, features - {RULE_MATCHED})
            givers.add(rule)
            follows_a_valid_rule |= not revision.problem
        return lineage

    @functools.cached_property
    def elements_read(self) -> Mapping[str, frozenset[str] | None]:
        """Returns the flags and attributes that any rule names in each feature. None means that one tests all names."""
        named: dict[str, set[str]] = {}
        whole = {RULE_MATCHED}  # A NodeFeature may publish it too.
        for rule in self.rules:
            for feature, names in rule.revision.elements_read.items():
                if names is None:
                    whole.add(feature)
                else:
                    named.setdefault(feature, set()).update(names)
        return {feature: frozenset(names) for feature, names in named.items()} | dict.fromkeys(whole)

    @functools.cached_property
    def names_read(self) -> frozenset[str] | None:
        """Returns the elements of `rule.matched` that any rule reads, or None if one reads all."""
        if any(rule.revision.results.reads_every_reference for rule in self.readers):
            return None
        return frozenset(name for rule in self.readers for name in rule.revision.names_read)

    def unchanged(self, recorded: Source) -> ActiveRule | None:
        """Returns the rule of that object which still is as it was recorded, whatever it is called now."""
        return self._by_revision.get((recorded.object, recorded.revision))

    def namesakes(self, recorded: Source) -> Sequence[ActiveRule]:
        return self._by_name.get((recorded.object, recorded.rule), ())

    def last_replaced(self, sources: Container[Source]) -> ActiveRule | None:
        """Returns the latest of those revisions that this process has seen replaced."""
        return next((rule for rule in reversed(list(self.replaced)) if self.replaced[rule].source in sources), None)

    def has_same_condition(self, rule: ActiveRule, recorded: Source) -> bool:
        """Returns whether the rule matches the same nodes as the recorded one did."""
        return self.lineage[rule].source.revision[DIGEST_LENGTH:] == recorded.revision[DIGEST_LENGTH:]

    def with_object(self, name: str, rules: Sequence[ActiveRule]) -> "RuleSet":
        """Returns the set in which the object has those rules. An object without any is as good as deleted."""
        by_object = {**self.by_object, name: rules}
        kept = {rule.revision for rule in rules}
        replaced = {rule: lineage for rule, lineage in self.replaced.items() if rules or rule.object_name != name}
        for old in self.by_object.get(name, ()):
            if rules and old.revision not in kept and not old.revision.problem:
                replaced[old] = self.lineage[old]._replace(reads=())
        return RuleSet((rule for key in sorted(by_object) for rule in by_object[key]), _most_recent(replaced))

    @functools.cached_property
    def _by_revision(self) -> Mapping[tuple[str, str], ActiveRule]:
        return {(rule.object_name, self.lineage[rule].source.revision): rule for rule in self.rules}

    @functools.cached_property
    def _by_name(self) -> Mapping[tuple[str, str], Sequence[ActiveRule]]:
        by_name: dict[tuple[str, str], list[ActiveRule]] = {}
        for rule in self.rules:
            by_name.setdefault((rule.object_name, self.lineage[rule].source.rule), []).append(rule)
        return by_name


def _most_recent(replaced: Mapping[ActiveRule, Lineage]) -> dict[ActiveRule, Lineage]:
    revisions: Counter[tuple[str, str]] = Counter()
    newest_first = []
    seen = set()
    for rule, lineage in reversed(list(replaced.items())):
        if lineage.source in seen:
            continue
        seen.add(lineage.source)
        revisions[rule.object_name, rule.name] += 1
        if revisions[rule.object_name, rule.name] <= _REMEMBERED_REVISIONS:
            newest_first.append((rule, lineage))
    return dict(reversed(newest_first[:_REMEMBERED_RULES]))


def _givers_of(rules: Sequence[ActiveRule], output: OutputId) -> tuple[ActiveRule, ...]:
    return tuple(rule for rule in rules if output in rule.revision.possible_keys)


class _GiversOfNames:
    """Finds the earlier rules that a rule reads, without comparing every rule with every other."""

    def __init__(self) -> None:
        self._positions: dict[ActiveRule, int] = {}
        self._with_patterns: list[ActiveRule] = []
        self._by_name: dict[str, list[ActiveRule]] = {}

    def add(self, rule: ActiveRule) -> None:
        names = rule.revision.possible_names
        if names:
            self._positions[rule] = len(self._positions)
        if any("*" in name for name in names):
            self._with_patterns.append(rule)
        for name in names:
            self._by_name.setdefault(name, []).append(rule)

    def read_by(self, reader: Revision) -> list[ActiveRule]:
        """Returns them in the order of evaluation, because of two values for a name the later one counts."""
        if reader.results.reads_every_reference:
            return list(self._positions)
        named = (rule for name in reader.names_read for rule in self._by_name.get(name, ()))
        printing = (rule for rule in self._with_patterns if reader.reads_from(rule.revision))
        return sorted({*named, *printing}, key=self._positions.__getitem__)


def compile_object(
    source: NodeFeatureRule, settings: MasterSettings, previous: Sequence[ActiveRule] = (), refusal: str = ""
) -> Steps[list[ActiveRule]]:
    """Compiles an object's rules, in small steps. Those that an edit left alone keep their cached results."""
    listed = source.spec.rules
    refusal = refusal or (TOO_LARGE if is_too_large(listed) else "")
    reusable = {rule.name: rule.revision for rule in previous if rule.revision.refusal == refusal}
    meter = WorkMeter()
    created = source.metadata.creation_timestamp or ""
    rules = []
    for rule in listed:
        revision = reusable.get(rule.name)
        if not revision or revision.source != rule:
            try:
                revision = Revision(rule, settings, len(listed), refusal)
            except Exception as error:  # Whatever the API server has accepted must cost only itself.
                revision = Revision(rule, settings, len(listed), printable(f"it cannot be compiled: {error!r}"))
        rules.append(ActiveRule(source.metadata.name, source.metadata.uid, meter, revision, created))
        yield None
    return rules


def compile_rules(objects: Iterable[NodeFeatureRule], settings: MasterSettings) -> RuleSet:
    """Returns the rules of those objects. In files, objects may share a name or lack one, and all of them count."""

    def in_order() -> Iterator[ActiveRule]:
        for source in sorted(objects, key=lambda source: source.metadata.name):
            yield from run_to_end(compile_object(source, settings))

    return RuleSet(in_order())
