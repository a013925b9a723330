"""Finds the errors in the matchers and templates of a rule that is already decoded."""

from collections.abc import Sequence

from nfd.api.rules import GroupRule
from nfd.checks.finding import at
from nfd.checks.templates import check_templates
from nfd.checks.terms import check_term
from nfd.formats import yaml
from nfd.rules.rule import CompiledRule


def matcher_errors(rule: GroupRule) -> Sequence[str]:
    """Returns the errors in a rule's matchers and templates, in every branch, each with its suggestion.

    An output that the master would drop is not among them, since that depends on its settings.
    """
    compiled = CompiledRule(rule)
    tree = yaml.tree_of(rule)
    findings = [finding for path, term in compiled.all_terms() for finding in check_term(term, at(tree, *path))]
    findings += check_templates(compiled, tree)
    return [finding.full_message for finding in findings if finding.severity == "error"]
