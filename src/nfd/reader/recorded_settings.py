"""Infers the settings of a master that cannot be found, from what it has left on the Nodes."""

from collections.abc import Iterable
from dataclasses import replace

import msgspec

from nfd.api.meta import ObjectMeta
from nfd.engine.holds.annotations import instances_with_records, record_of
from nfd.engine.holds.record import fingerprint
from nfd.engine.ownership import owned_keys
from nfd.engine.ruleset import RuleSet
from nfd.reader.master_inputs import ClusterMaster


def with_recorded_settings(master: ClusterMaster, rules: RuleSet, nodes: Iterable[ObjectMeta]) -> ClusterMaster:
    """Returns a master that was not found in the cluster with the settings that the Nodes' records imply."""
    if master.daemon.origin:
        return master
    settings = master.settings
    baseline_taints = (baseline.taint_key for baseline in master.baselines.values() if baseline.taint_key)
    rule_taints = (key for rule in rules.with_taints for key in rule.revision.named["taint"])
    taints = {fingerprint(("taint", key)) for key in (*rule_taints, *baseline_taints)}
    instances = set()
    has_taints = False
    has_budget = False
    for node in nodes:
        for instance in instances_with_records(node.annotations):
            instances.add(instance)
            record = record_of(node, instance, settings.namespace)
            has_taints |= bool(owned_keys(node.annotations, instance)["taint"])
            has_taints |= not taints.isdisjoint([*record.held, *record.dormant_keys])
            has_budget |= "budget" in record.held.values()
    safety = msgspec.structs.replace(settings.config.safety, removal_budget="100%" if has_budget else "")
    config = msgspec.structs.replace(settings.config, enable_taints=has_taints, safety=safety)
    return replace(master, settings=replace(settings, config=config, instance=min(instances, default="")))
