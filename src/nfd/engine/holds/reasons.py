"""The reasons for which a change is held, as metrics, Events and commands name them."""

from typing import Literal, get_args

HoldReason = Literal[
    "feature_lost",
    "start",
    "broken_rule",
    "stale_view",
    "crd_deleted",
    "baseline_unknown",
    "in_use",
    "budget",
    "max_tainted",
    "conflict",
]
HOLD_REASONS: tuple[HoldReason, ...] = get_args(HoldReason)

APPROVABLE: tuple[HoldReason, ...] = ("in_use", "budget", "max_tainted")
"""A person can end these holds with `nfd holds approve`."""

WHY_HELD: dict[HoldReason, str] = {
    "feature_lost": "a NodeFeature was deleted with its pod and may return, or a feature cannot be read",
    "start": "the worker has not published since this master found the Node",
    "broken_rule": "an edit has broken the rule that gives the key, or one that it reads",
    "stale_view": "the watch on NodeFeatures, rules or namespaces is failing",
    "crd_deleted": "a CRD was deleted, and its objects may return within the grace period",
    "baseline_unknown": "a NodeBaseline is invalid or cannot be read, or the features that it checks are missing",
    "in_use": 'a workload uses the key; undo the change, or run "nfd holds approve"',
    "budget": 'the change exceeds safety.removalBudget; undo it, or run "nfd holds approve"',
    "max_tainted": 'more Nodes deviate than the NodeBaseline may taint; correct it, or run "nfd holds approve"',
    "conflict": "another master or controller undoes this master's writes; each master needs its own -instance",
}
