"""Finds the outputs that may depend on an unknown input, directly or through `rule.matched`."""

from collections.abc import Container, Iterable, Iterator, Set

from nfd.api.names import RULE_MATCHED
from nfd.engine.outputs import OutputId
from nfd.engine.revision import ActiveRule, Revision
from nfd.rules.keys import key_patterns, matches_pattern

_BACK_REFERENCE = f"@{RULE_MATCHED}."


def dependent_keys(
    rules: Iterable[ActiveRule], unknown_rules: Container[ActiveRule] = (), unknown_features: Set[str] = frozenset()
) -> Iterator[OutputId]:
    """Yields the keys, or patterns of keys, of every rule whose result the unknown rules and features may change."""
    names: set[str] = set()  # The patterns of the elements of rule.matched that are unknown.
    may_be_missing = False  # rule.matched exists only after some rule has ended without an error.
    for position, rule in enumerate(rules):
        revision = rule.effective
        is_affected = rule in unknown_rules or not unknown_features.isdisjoint(revision.features_read)
        if is_affected or _reads_any(revision, names) or (may_be_missing and RULE_MATCHED in revision.features_read):
            yield from revision.possible_keys
            names |= _names_given(revision)
            may_be_missing |= position == 0
        else:
            may_be_missing = False


def _reads_any(revision: Revision, patterns: Set[str]) -> bool:
    if not patterns or RULE_MATCHED not in revision.features_read:
        return False
    values = (*revision.source.labels.values(), *revision.source.extended_resources.values())
    in_values = (value.removeprefix(_BACK_REFERENCE) for value in values if value.startswith(_BACK_REFERENCE))
    read = (*revision.results.references, *in_values)
    return revision.results.reads_every_reference or any(
        matches_pattern(name, each) for name in read for each in patterns
    )


def _names_given(revision: Revision) -> set[str]:
    source = revision.source
    if revision.has_unknown_keys:
        return {"*"}
    return {*source.labels, *source.vars, *key_patterns(source.labels_template), *key_patterns(source.vars_template)}
