"""Says why a NodeBaseline is invalid. The master refuses such a one, so that a typo taints no Node."""

from nfd.api.baseline import NodeBaselineSpec
from nfd.checks.baselines import check_expectations
from nfd.engine.config import MasterConfig, MasterSettings
from nfd.engine.outputs import taint_key
from nfd.engine.validation import validate_output
from nfd.formats import yaml
from nfd.formats.errors import quote

_ANY_SETTINGS = MasterSettings(MasterConfig())  # No setting changes which taints are valid.


def baseline_problem(spec: NodeBaselineSpec) -> str | None:
    """Returns the first error of a baseline that is already decoded, or None if it is valid."""
    for finding in check_expectations(spec, yaml.tree_of(spec)):
        if finding.severity == "error":
            place = f"expectation {quote(finding.rule)}: " if finding.rule else ""
            return place + finding.full_message
    taint = spec.taint
    if taint and (rejection := validate_output("taint", taint_key(taint), taint.value, _ANY_SETTINGS)):
        return f"the master drops the taint {quote(taint.key)}: {rejection.cause}"
    return None
