"""Checks that the master runs, and that the Nodes are as it would have them."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from nfd.doctor.facts import Facts
from nfd.doctor.finding import Finding, in_kubectl, some
from nfd.engine.holds.reasons import APPROVABLE, WHY_HELD
from nfd.engine.outputs import NOUNS
from nfd.engine.revision import ActiveRule
from nfd.formats.errors import UserError
from nfd.preview.outcome import describe_origin
from nfd.reader.reader import Unavailable


def check_master(facts: Facts) -> Iterator[Finding]:
    try:
        yield from _check_workloads(facts)
    except Unavailable:
        yield from _check_nodes(facts)  # A dump without Deployments still shows this much.
        raise
    yield from _check_nodes(facts)


def _check_workloads(facts: Facts) -> Iterator[Finding]:
    if not facts.masters:
        message = "no Deployment runs nfd-master, so no label follows the hardware"
        yield Finding("master", "error", message, "install the chart with master.enable=true")
        return
    own = facts.masters[0]
    ready = [daemon for daemon in facts.masters if daemon.is_ready]
    if not ready:
        message = f"{own.workload} has no ready pod, so no label follows the hardware"
        remedy = f'see "kubectl describe {in_kubectl(own.workload)}", and its log; master.replicaCount must not be 0'
        yield Finding("master", "error", message, remedy)
    if len({daemon.namespace for daemon in ready}) > 1:
        message = f"{some([daemon.workload for daemon in ready])} have the same -instance, and undo each other's writes"
        yield Finding("master", "error", message, "uninstall one of them, or give it a master.instance")
    try:
        own.master_settings(own.namespace)
    except UserError as error:
        message = f"the settings of {own.workload} are invalid, so its next pod will not start: {error}"
        yield Finding("master", "error", message, "correct master.config or master.extraArgs")


def _check_nodes(facts: Facts) -> Iterator[Finding]:
    unwritten = facts.survey.unwritten
    if not unwritten:
        return
    nodes = sorted({node for nodes in unwritten.values() for node in nodes})
    message = f"Nodes differ from what the master should write, in {some(sorted(unwritten))}"
    remedy = f'if that outlasts a minute, read the master\'s log; "nfd explain {nodes[0]}" shows each difference'
    if facts.master.settings.config.no_publish:
        remedy = "take noPublish out of master.config, and -no-publish out of master.extraArgs"
    yield Finding("master", "error", message, remedy, nodes)


def check_holds(facts: Facts) -> Iterator[Finding]:
    for reason, group in groupby(facts.survey.held.sorted(), lambda held: held.reason):
        of_reason = list(group)
        keys = some([held.key for held in of_reason])
        nodes = sorted({node for held in of_reason for node in held.nodes})
        why = WHY_HELD[reason].partition(";")[0]
        remedy = 'run "nfd holds" for the cause'
        if reason in APPROVABLE:
            remedy += ', and then undo the change or run "nfd holds approve KEY"'
        yield Finding("holds", "warning", f"the master holds {keys}, because {why} ({reason})", remedy, nodes)


def check_false_labels(facts: Facts) -> Iterator[Finding]:
    survey = facts.survey
    keys_by_case = defaultdict(list)
    for (kind, key), nodes in sorted(survey.foreign.items()):
        if origin := survey.given.get((kind, key)):
            giver = describe_origin(origin) if isinstance(origin, ActiveRule) else "a NodeFeature"
            keys_by_case[kind, giver, tuple(sorted(nodes))].append(key)
    for (kind, giver, affected), keys in keys_by_case.items():
        message = f"another writer has set the {NOUNS[kind]} {some(keys)}, which {giver} gives elsewhere but not here"
        node = affected[0] if len(affected) == 1 else "NODE"
        removal = f'run "kubectl label node {node} {" ".join(f"{key}-" for key in keys)}"'
        if kind == "extendedResource":
            removal = f'see "nfd explain {node} {keys[0]}"'
        remedy = f"{removal}, and take it out of what set it, such as a pool's template"
        yield Finding("false-label", "error", message, remedy, affected)
