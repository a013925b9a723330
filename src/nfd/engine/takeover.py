"""What a new leader learns from the Nodes, and the holds with which it starts.

It cannot tell an output whose source is gone from one whose source has not come back yet.
"""

from collections.abc import Container, Sequence

from nfd.api.node import Node
from nfd.engine.checkpoint import stored_holds, stored_sources
from nfd.engine.config import MasterSettings
from nfd.engine.holds import Hold
from nfd.engine.inputs import NodeInputs
from nfd.engine.outputs import KeyPatterns, OutputId, OutputKind, output_ids
from nfd.engine.ownership import owned_keys
from nfd.engine.revision import ActiveRule, RuleId
from nfd.engine.validation import disabled_by, validate_output


class Takeover:
    """Every Node is first passed to `add`. Then the other methods can be called."""

    def __init__(self, rules: Sequence[ActiveRule], edited: Container[str], settings: MasterSettings) -> None:
        """`edited` names the rule objects whose spec has changed since their creation."""
        self._rules, self._edited, self._settings = rules, edited, settings
        self.has_outputs = self.is_crd_deleted = False
        self.expected_features: set[str] = set()
        """The keys of the NodeFeatures from which the Nodes got their outputs, as far as they are known."""
        self._held_objects: set[str] = set()
        # A typo that was applied while no master ran has left no hold, but the Nodes still own the rule's keys.
        self._suspects = {
            rule.identity: KeyPatterns(filter(self._is_evidence, rule.effective.possible_keys))
            for rule in rules
            if rule.effective.lint_errors or (rule.effective.can_fail and rule.object_name in edited)
        }
        self._owned: dict[OutputKind, set[str]] = {}

    def add(self, node: Node) -> None:
        annotations, instance = node.metadata.annotations, self._settings.instance
        owned = owned_keys(annotations, instance)
        self.expected_features |= stored_sources(annotations, instance)
        if any(owned.values()):
            self.has_outputs = True
            self.expected_features.add(f"{self._settings.namespace}/{node.metadata.name}")
        for kind, keys in owned.items() if self._suspects else ():
            self._owned.setdefault(kind, set()).update(keys)
        for hold in stored_holds(annotations, instance):
            self.is_crd_deleted |= hold.reason == "crd_deleted"
            if hold.reason == "broken_rule":
                self._held_objects.add(hold.source)

    def rules_that_gave_output(self) -> set[RuleId]:
        """Returns the rules that must be checked for a typo, because an earlier revision gave output."""
        owned = list(output_ids(self._owned))
        confirmed = {rule for rule, keys in self._suspects.items() if any(output in keys for output in owned)}
        return confirmed | {rule.identity for rule in self._rules if rule.object_name in self._held_objects}

    def holds_for(self, node: Node, inputs: NodeInputs, now: float) -> list[Hold]:
        annotations, instance = node.metadata.annotations, self._settings.instance
        stored = (each for each in stored_holds(annotations, instance) if each.reason in ("broken_rule", "budget"))
        holds = [Hold(each.reason, KeyPatterns(output_ids(each.keys)), each.source) for each in stored]
        missing = stored_sources(annotations, instance) - {each.key for each in inputs.objects}
        if inputs.has_worker_object and not (missing or inputs.active.without_valid_revision):
            return holds
        owned = list(output_ids(owned_keys(annotations, instance)))
        found = KeyPatterns([*owned, ("taint", "*")])
        holds += (Hold("feature_lost", found, key, now) for key in sorted(missing))
        if owned and not inputs.has_worker_object:
            holds.append(Hold("start", found, since=now))
        for rule in inputs.active.without_valid_revision if owned else ():
            if rule.was_ever_valid and rule.spec.compiled.problems and rule.object_name not in self._held_objects:
                # No leader has recorded what this rule gave, and the edit that broke it may have changed its keys.
                outlasts = rule.spec.has_unknown_keys or rule.object_name in self._edited
                source = rule.spec.source
                if outlasts or source.labels_template or source.vars_template or source.vars:
                    holds.append(Hold("broken_rule", found, rule.object_name, now, outlasts))
        return holds

    def _is_evidence(self, output: OutputId) -> bool:
        """Returns whether a Node that owns this key suggests that the rule gave it."""
        kind, key = output
        if "*" in key:
            return key.rpartition("/")[2] != "*"
        return not (disabled_by(kind, self._settings) or validate_output(kind, key, "0", self._settings))
