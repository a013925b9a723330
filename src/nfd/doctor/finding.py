"""What a check reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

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
