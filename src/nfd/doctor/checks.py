"""The table of checks, and the loop that runs them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from nfd.doctor.access import check_crds, check_permissions
from nfd.doctor.facts import Facts
from nfd.doctor.finding import Finding, NotApplicable
from nfd.doctor.master import check_false_labels, check_holds, check_master
from nfd.doctor.rules import check_rules
from nfd.doctor.taints import check_taints
from nfd.doctor.template import check_template
from nfd.doctor.topology import check_topology
from nfd.doctor.workers import check_lldp, check_second_workers, check_storage, check_workers
from nfd.formats.errors import UserError


@dataclass(frozen=True)
class Check:
    name: str
    description: str
    """What is true if the check finds nothing."""
    run: Callable[[Facts], Iterable[Finding]]


CHECKS = (
    Check("master", "A master is ready, and the Nodes have what it should write", check_master),
    Check("workers", "Every Linux Node outside the control plane has a ready worker and a NodeFeature", check_workers),
    Check("second-worker", "No Node is described by two installations, or by a stale object", check_second_workers),
    Check("permissions", "The master's account has the rights that its settings need", check_permissions),
    Check("crds", "The CRDs are there, and are pynfd's", check_crds),
    Check("rules", "Every rule and baseline is Ready, and none is degraded", check_rules),
    Check("holds", "The master holds nothing back", check_holds),
    Check("false-label", "No Node has a discovered key from another writer without the hardware", check_false_labels),
    Check("taint-blocks-repair", "Workers and drivers tolerate the taints that wait for them", check_taints),
    Check("storage", "NodeFeatures take at most a quarter of etcd's default quota, or are shared", check_storage),
    Check("lldp", "Every worker that listens to LLDP hears a switch", check_lldp),
    Check("topology", "The scheduler plugin can place pods by every Node's NUMA zones", check_topology),
    Check("template", "The autoscalers' templates promise what the rules give and workloads select", check_template),
)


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
