"""Checks that the cluster gives the master what it needs: its CRDs and its rights."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from nfd.api.names import BASELINE_GROUP, GROUP, LEASE_NAME, NODE_DEVICE_FEATURE
from nfd.doctor.facts import Facts
from nfd.doctor.finding import Finding, NotApplicable, Severity
from nfd.engine.flags import read_arguments
from nfd.reader import reader
from nfd.reader.daemons import Daemon
from nfd.reader.reader import Access

_APPLY_CRDS = 'run "nfd crds | kubectl apply --server-side --force-conflicts --field-manager=helm -f -"'
_GRANT_RIGHTS = "set master.rbac.create=true, or for pynfd's image under NFD's chart, apply the overlay nfd-chart"


class Purpose(NamedTuple):
    """Something that the master does, with the rights that it takes."""

    rights: Sequence[Access]
    severity: Severity
    without_it: str
    is_needed: bool = True


def check_permissions(facts: Facts) -> Iterator[Finding]:
    if not facts.masters:
        raise NotApplicable("there is no master")
    daemon = facts.masters[0]
    for purpose in purposes(facts, daemon):
        rights = purpose.rights if purpose.is_needed else ()
        if lacking := [right for right in rights if not facts.cluster.allows(daemon.namespace, daemon.account, right)]:
            listed = ", ".join(f"{right.verb} {right.resource}/{right.subresource}".rstrip("/") for right in lacking)
            message = f"the account {daemon.namespace}/{daemon.account} may not {listed}, so {purpose.without_it}"
            yield Finding("permissions", purpose.severity, message, _GRANT_RIGHTS)


def purposes(facts: Facts, daemon: Daemon) -> list[Purpose]:
    master = facts.master
    settings = master.settings
    is_default_instance = not settings.instance
    features_read = facts.simulation.inputs.features_read()
    leases = "coordination.k8s.io"
    return [
        Purpose(
            [*_rights("get list patch", "", "nodes"), *_rights("patch", "", "nodes/status")],
            "error",
            "it cannot update Nodes",
        ),
        Purpose(_rights("list watch", GROUP, "nodefeatures nodefeaturerules"), "error", "no label follows its source"),
        Purpose(
            _rights("list watch", "", "namespaces"),
            "error",
            "it cannot apply nodeFeatureNamespaceSelector, and labels nothing",
            settings.config.restrictions.node_feature_namespace_selector is not None,
        ),
        Purpose(
            [
                Access("create", leases, "leases", namespace=daemon.namespace),
                Access("get", leases, "leases", namespace=daemon.namespace, name=LEASE_NAME),
                Access("update", leases, "leases", namespace=daemon.namespace, name=LEASE_NAME),
            ],
            "error",
            "no replica can lead",
            bool(read_arguments(list(daemon.arguments))["enable_leader_election"]),
        ),
        Purpose(
            [*_rights("list watch", GROUP, "nodefeaturegroups"), *_rights("patch", GROUP, "nodefeaturegroups/status")],
            "error",
            "NodeFeatureGroups get no members",
            settings.groups,
        ),
        Purpose(
            [*_rights("list", "", "pods"), *_rights("list", "apps", "daemonsets")],
            "warning",
            "a label that workloads use is not kept when its rule is edited or deleted",
            settings.config.safety.hold_in_use,
        ),
        Purpose(_rights("watch", "", "nodes"), "warning", "an edited label or a new Node can wait for the resync"),
        Purpose(_rights("create", "", "events"), "warning", "there are no Events"),
        Purpose(
            _rights("patch", GROUP, "nodefeaturerules/status"), "warning", "rules get no status", is_default_instance
        ),
        Purpose(
            _rights("list watch", BASELINE_GROUP, "nodebaselines"),
            "error" if master.baselines else "warning",
            "baselines are not checked",
            is_default_instance,
        ),
        Purpose(
            _rights("patch", BASELINE_GROUP, "nodebaselines/status"),
            "warning",
            "baselines get no status",
            is_default_instance,
        ),
        Purpose(
            _rights("list watch", "resource.k8s.io", "resourceslices"),
            "error",
            f"what reads {NODE_DEVICE_FEATURE} is never decided",
            NODE_DEVICE_FEATURE in features_read,
        ),
    ]


def _rights(verbs: str, group: str, resources: str) -> list[Access]:
    return [Access(verb, group, *resource.split("/")) for resource in resources.split() for verb in verbs.split()]


def check_crds(facts: Facts) -> Iterator[Finding]:
    def missing(resource: reader.ResourceType, severity: Severity, effect: str, remedy: str = _APPLY_CRDS) -> Finding:
        return Finding("crds", severity, f"there is no CRD for {resource.kind}, so {effect}", remedy)

    has_features = facts.definition(reader.NODE_FEATURES) is not None
    if not has_features:
        yield missing(reader.NODE_FEATURES, "error", "no worker can publish")
    rules = facts.definition(reader.RULES)
    if rules is None:
        yield missing(reader.RULES, "error", "the master labels nothing")
    elif not rules.has_status:
        message = "the CRD for NodeFeatureRule is NFD's, so kubectl cannot show whether a rule is broken"
        yield Finding("crds", "warning", message, _APPLY_CRDS)
    if not facts.definition(reader.BASELINES):
        yield missing(reader.BASELINES, "warning", "no baseline can be applied")
    if not facts.definition(reader.TOPOLOGIES) and facts.has_updater:
        yield missing(reader.TOPOLOGIES, "error", "no updater can publish", "set topologyUpdater.createCRDs=true")
    if not facts.definition(reader.GROUPS) and has_features and facts.installation.settings.groups:
        yield missing(reader.GROUPS, "error", "the feature gate NodeFeatureGroupAPI does nothing")
