"""What a check reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from nfd.formats.words import abridged

Severity = Literal["error", "warning"]
"""An error: a Node is wrong, or will not follow its hardware. A warning: a risk, or a feature that is off."""


@dataclass(frozen=True)
class Finding:
    check: str
    severity: Severity
    message: str
    """A clause without a full stop. It need not name the Nodes, which are shown beside it."""
    remedy: str
    """A command or a chart value."""
    nodes: Sequence[str] = ()


class NotApplicable(Exception):
    """The cluster does not use what the check is about. The message says what that is."""


def some(names: Sequence[str]) -> str:
    return abridged(names, 5)


def in_kubectl(workload: str) -> str:
    """Returns kubectl's arguments for a workload that is given as "Kind namespace/name"."""
    kind, _, place = workload.partition(" ")
    namespace, _, name = place.rpartition("/")
    return f"-n {namespace} {kind.lower()}/{name}"
