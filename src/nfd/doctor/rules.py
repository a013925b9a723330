"""Checks that the rules and baselines are in effect."""

from collections.abc import Iterator, Sequence

from nfd.doctor.facts import Facts
from nfd.doctor.finding import Finding, some
from nfd.doctor.objects import ObjectWithStatus
from nfd.formats.errors import quote

_WHO_WRITES_IT = "see the checks master, permissions and crds; NFD's master writes none"


def check_rules(facts: Facts) -> Iterator[Finding]:
    # A named instance writes no status. Where there is none, the commands' own evaluation takes its place.
    writes_status = not facts.installation.settings.instance
    if writes_status:
        yield from _check_statuses("NodeFeatureRule", facts.rule_statuses)
        yield from _check_statuses("NodeBaseline", facts.baseline_statuses)
    for stored in facts.rule_statuses:
        if not (writes_status and stored.conditions):
            yield from _check_by_evaluation(stored.metadata.name, facts)


def _check_statuses(kind: str, objects: Sequence[ObjectWithStatus]) -> Iterator[Finding]:
    for stored in objects:
        name = stored.metadata.name
        for condition in stored.conditions:
            if (condition.type, condition.status) == ("Ready", "False"):
                message = f"the {kind} {name} is not Ready: {condition.message}"
                yield Finding("rules", "error", message, _correct(kind, name))
            elif (condition.type, condition.status) == ("Degraded", "True"):
                message = f"the {kind} {name} is degraded: {condition.message}"
                yield Finding("rules", "warning", message, _correct(kind, name))
    if silent := [stored.metadata.name for stored in objects if not stored.conditions]:
        message = f"there is no status for the present spec of the {kind} {some(silent)}"
        yield Finding("rules", "warning", message, f"if that outlasts a minute, {_WHO_WRITES_IT}")


def _check_by_evaluation(name: str, facts: Facts) -> Iterator[Finding]:
    remedy = _correct("NodeFeatureRule", name)
    for rule in facts.rules.by_object.get(name, ()):
        subject = f"the rule {quote(rule.name)} of the NodeFeatureRule {name}"
        if rule.revision.problem:
            yield Finding("rules", "error", f"{subject} is invalid: {rule.revision.problem}", remedy)
        elif rule.revision.errors:
            yield Finding("rules", "warning", f"{subject} has an error: {'; '.join(rule.revision.errors)}", remedy)
        elif errors := facts.survey.failures.get(rule):
            nodes = sorted(errors)
            yield Finding("rules", "warning", f"{subject} fails: {errors[nodes[0]]}", remedy, nodes)


def _correct(kind: str, name: str) -> str:
    return f'correct it; "kubectl get {kind.lower()} {name} -o yaml | nfd lint -" shows the place of a mistake'
