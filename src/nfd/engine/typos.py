"""Tells a typo from a decision, by comparing a rule's old and new revisions on every Node."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from nfd.api.names import NODE_LABEL_FEATURE, RULE_MATCHED
from nfd.engine.config import MasterSettings
from nfd.engine.limits import MAX_WORK
from nfd.engine.outputs import OutputKind
from nfd.engine.revision import ActiveRule, Revision
from nfd.engine.steps import Steps
from nfd.engine.store.objects import MergedFeatures
from nfd.engine.validation import resolve_and_validate
from nfd.rules.feature import Scope
from nfd.rules.rule import RuleResult

UNCHECKED = "it gives no output on any Node, and cannot be checked for a typo while NodeFeatures are missing"

_ORDINARY_WORK = 50_000


@dataclass(frozen=True)
class Fleet:
    features: Callable[[bool], Iterable[MergedFeatures]] = lambda with_node_labels: ()
    """Returns the features of every Node. The argument says whether they must include `node.label`."""
    is_complete: bool = True
    """It is false while some features are unknown. The old revision may then give output that cannot be seen."""


class TypoFinder:
    """Checks the edited rules of one object. It gives up on an object that is costly, which `limits` then stops."""

    def __init__(self, fleet: Fleet, settings: MasterSettings) -> None:
        self._fleet, self._settings = fleet, settings
        self._work_left = MAX_WORK

    def find(self, new: Revision, old: Revision | None, earlier: Sequence[ActiveRule]) -> Steps[str | None]:
        """Returns the error of a new revision that gives no output on any Node, although the old one does.

        `old` is None if it is known to have given output. `earlier` are the rules that run before this one.
        """
        revisions = [new, old] if old else [new]
        reads_earlier = any(RULE_MATCHED in each.features_read for each in revisions)
        before = [rule.effective for rule in earlier if reads_earlier and not rule.meter.is_suspended]
        had_output, failure = old is None or not self._fleet.is_complete, None
        for features in self._fleet.features(
            any(NODE_LABEL_FEATURE in each.features_read for each in (*before, *revisions))
        ):
            scope = Scope(features.lookup)
            for revision in before:
                revision.results.run(features, scope)
                yield None
            if self._work_left < 0:
                break
            result = self._evaluate(new, features, scope)
            if self._gives_output(new, result, scope):
                return None
            failure = failure or result.error
            if old and not had_output:
                had_output = self._gives_output(old, self._evaluate(old, features, scope), scope)
            yield None
        error = next(iter(new.lint_errors), failure)
        if error:
            return f"it gives no output on any Node, and has an error: {error}" if had_output else None
        return UNCHECKED if new.can_fail and not self._fleet.is_complete else None

    def _evaluate(self, revision: Revision, features: MergedFeatures, scope: Scope) -> RuleResult:
        result = revision.results.run(features, scope, record=False)
        if revision.results.uncached_work > _ORDINARY_WORK:
            self._work_left -= result.work
        return result

    def _gives_output(self, revision: Revision, result: RuleResult, scope: Scope) -> bool:
        def is_valid(kind: OutputKind, key: str, value: str) -> bool:
            return isinstance(resolve_and_validate(kind, key, value, scope.lookup, self._settings), str)

        if not result.matched:
            return False
        outputs = revision.outputs(result)
        return bool(result.vars) or any(is_valid(kind, *entry) for kind in outputs for entry in outputs[kind].items())
