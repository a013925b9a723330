"""The table of checks, and the loop that runs them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from nfd.doctor.facts import Facts
from nfd.doctor.finding import Finding, NotApplicable
from nfd.doctor.topology import check_topology
from nfd.formats.errors import UserError


@dataclass(frozen=True)
class Check:
    name: str
    description: str
    """What is true if the check finds nothing."""
    run: Callable[[Facts], Iterable[Finding]]


CHECKS = (Check("topology", "The scheduler plugin can place pods by every Node's NUMA zones", check_topology),)


@dataclass(frozen=True)
class Result:
    check: Check
    status: Literal["ok", "found", "skipped", "unknown"]
    findings: Sequence[Finding] = ()
    reason: str = ""
    """Why the check does not apply, or could not run to its end."""


def run_check(check: Check, facts: Facts) -> Result:
    """Returns what the check finds. What it has found before it meets something unreadable is kept."""
    findings: list[Finding] = []
    try:
        findings.extend(check.run(facts))
    except NotApplicable as reason:
        return Result(check, "skipped", reason=str(reason))
    except UserError as error:
        return Result(check, "unknown", findings, str(error))
    return Result(check, "found" if findings else "ok", findings)
