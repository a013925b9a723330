"""The command `nfd plan`."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import click
from rich.console import Console

from nfd.cli.commands.lint import finding_as_json
from nfd.cli.options import FILE, assume_defaults_option, files_option, with_cluster, with_master
from nfd.cli.output import console, output_option, print_json, show_footer, text, warn
from nfd.engine.holds.reasons import WHY_HELD
from nfd.engine.outputs import NOUNS
from nfd.formats.words import abridged, count
from nfd.preview.outcome import format_output
from nfd.preview.plan import Plan, PlannedChange, make_plan, make_prune_plan
from nfd.preview.pods import AffectedPod, AffectedWorkload
from nfd.preview.proposal import read_proposal
from nfd.reader.master_inputs import MasterOptions
from nfd.reader.reader import ClusterReader

_MAX_NAMES = 5
_MAX_VALUES = 5
_MAX_PODS = 10
_MAX_FINDINGS = 10


@click.command("plan", epilog="Example: nfd plan -f rules.yaml")
@files_option("Rules, baselines, a directory of them, a chart's values or a rendered chart, to apply. Repeatable.")
@click.option("--sync", is_flag=True, help="Also delete the rules and baselines that the files lack, as GitOps does.")
@click.option("--delete", multiple=True, metavar="NAME", help="A rule object or a baseline to delete. Repeatable.")
@click.option("--worker-config", type=FILE, metavar="FILE", help="An nfd-worker.conf for all workers.")
@click.option("--prune", is_flag=True, help="Preview an uninstall, which removes all that is not in use.")
@assume_defaults_option
@output_option("json")
@with_cluster
@with_master
def command(
    cluster: ClusterReader,
    master_options: MasterOptions,
    files: Sequence[str],
    sync: bool,
    delete: Sequence[str],
    worker_config: str | None,
    prune: bool,
    assume_defaults: bool,
    output: str,
) -> int:
    """Preview what a change of rules or settings would do to Nodes and pods. Nothing is written.

    Without a change, it shows how the Nodes differ from what pynfd would write, which is the check before a switch
    from NFD.

    A pod is affected if its nodeSelector or required node affinity would no longer fit its Node, if the Node would
    have less of an extended resource than the pod requests, or if it does not tolerate a new NoExecute taint for good.
    A DaemonSet's pod is also affected by a new NoSchedule taint that would keep its successor off. Labels that an
    operator in safety.operatorLabels would then take away count too. CronJobs, and Deployments, StatefulSets and Jobs
    that are at zero or suspended, are affected if their next pod would no longer fit a Node that it fits today.

    The exit status is 0 if nothing would change, 1 if something would, and 2 on an error.
    """
    master_options = replace(master_options, needs_settings=not assume_defaults)
    is_change = bool(files or delete or worker_config)
    if prune and is_change:
        raise click.UsageError("--prune removes everything, so it cannot go with -f, --delete or --worker-config")
    if sync and not files:
        raise click.UsageError("--sync needs -f with all the rules and baselines that are to stay")
    if prune:
        plan = make_prune_plan(cluster, master_options)
    else:
        proposal = read_proposal(files, warn, may_be_empty=sync)
        plan = make_plan(cluster, master_options, proposal, delete, worker_config, sync=sync)
    if output == "json":
        print_json(_as_json(plan) | {"findings": [finding_as_json(each) for each in plan.findings]})
    else:
        _show(plan, is_preview=is_change or prune)
    return 1 if plan.changes else 0


def _as_json(plan: Plan) -> dict[str, object]:
    changes = [
        {"node": node, "kind": change.kind, "key": change.key, "from": change.before, "to": change.after}
        | ({"dueAnyway": True} if is_due_anyway else {})
        for (change, is_due_anyway), nodes in plan.changes.items()
        for node in nodes
    ]
    changes.sort(key=lambda each: (each["node"], each["kind"], each["key"]))
    holds = [
        {"kind": held.kind, "key": held.key, "reason": held.reason, "nodes": held.nodes, "users": held.users}
        for held in plan.holds
    ]
    return {
        "changes": changes,
        "holds": holds,
        "pods": plan.pods,
        "workloads": plan.workloads,
        "pruned": [{"kind": kind, "name": name} for kind, name in plan.pruned.objects()],
        "settings": plan.settings_origin,
        "notes": plan.notes,
    }


def _show(plan: Plan, is_preview: bool) -> None:
    out = console()
    if pruned := [f"{kind} {name}" for kind, name in plan.pruned.objects()]:
        out.print(text(f"The files lack {abridged(pruned, _MAX_PODS)}, which would be deleted."), soft_wrap=True)
    changed, total = len({node for nodes in plan.changes.values() for node in nodes}), count(plan.nodes, "node")
    if changed:
        difference = f"{'differs' if changed == 1 else 'differ'} from what pynfd would write"
        out.print(text(f"{changed:,} of {total} {'would change' if is_preview else difference}.", "bold"))
    else:
        state = "would stay as they are" if is_preview else "are as pynfd would write them"
        out.print(text(f"No changes: the labels, annotations, resources and taints of {total} {state}.", "bold green"))
    for is_due_anyway, changes in groupby(plan.changes, lambda planned: planned.is_due_anyway):
        if is_due_anyway:
            out.print(text("Due even without this change, since the Nodes are behind the applied rules:", "bold"))
        for (_, key, _), alike in groupby(
            changes, lambda planned: (planned.change.kind, planned.change.key, _sign(planned))
        ):
            _show_changes(out, plan, key, list(alike))
    for reason, of_reason in groupby(plan.holds, lambda held: held.reason):
        holds = list(of_reason)
        keys = [f"{held.key} on {count(len(held.nodes), 'node')}" for held in holds]
        users = abridged(sorted({user for held in holds for user in held.users}), _MAX_NAMES)
        line = text(f"The master would hold {abridged(keys, _MAX_NAMES)}", "bold yellow")
        out.print(line + text(f", because {WHY_HELD[reason]}." + (users and f" Used by {users}.")), soft_wrap=True)
    if plan.pods:
        _show_pods(out, plan.pods)
    if plan.workloads:
        _show_workloads(out, plan.workloads)
    for each in plan.findings[:_MAX_FINDINGS]:
        fix = f"; {each.suggestion}" if each.suggestion else ""
        place = text(f"{each.tree.source}:{each.tree.line}: ", "bold") + text(f"{each.severity}: ", "bold yellow")
        out.print(place + text(each.message + fix), soft_wrap=True)
    if len(plan.findings) > _MAX_FINDINGS:
        out.print(text(f'and {len(plan.findings) - _MAX_FINDINGS:,} more; "nfd lint" shows them', "dim"))
    show_footer(out, plan.settings_origin, plan.notes)


def _sign(planned: PlannedChange) -> str:
    return "-" if planned.change.after is None else "+" if planned.change.before is None else "~"


def _show_changes(out: Console, plan: Plan, key: str, changes: Sequence[PlannedChange]) -> None:
    """Prints the changes of one key. Where each Node has a value of its own, a few stand for the rest."""
    for planned in changes[:_MAX_VALUES]:
        change, nodes, sign = planned.change, plan.changes[planned], _sign(planned)
        output = format_output(change.kind, key, change.after if sign == "+" else change.before)
        style, verb = {
            "-": ("red", "is removed from"),
            "+": ("green", "is added to"),
            "~": ("yellow", f"becomes {change.after or 'empty'} on"),
        }[sign]
        names = abridged(nodes, _MAX_NAMES)
        line = text(f"  {sign} {NOUNS[change.kind]} ", style) + text(output, f"bold {style}")
        out.print(line + text(f" {verb} {count(len(nodes), 'node')}") + text(f": {names}", "dim"), soft_wrap=True)
    if rest := sum(len(plan.changes[planned]) for planned in changes[_MAX_VALUES:]):
        out.print(text(f"    and with other values on {count(rest, 'node')}; -o json lists them", "dim"))


def _show_pods(out: Console, pods: Sequence[AffectedPod]) -> None:
    out.print(text(f"{count(len({(each.namespace, each.name) for each in pods}), 'pod')} would be affected.", "bold"))
    by_key: dict[str, list[AffectedPod]] = {}
    for each in pods:
        by_key.setdefault(each.key, []).append(each)
    for key, alike in sorted(by_key.items()):
        cause = "No toleration for" if ":" in key else "Placed by"
        out.print(text(f"  {cause} ") + text(key, "bold") + text(":"), soft_wrap=True)
        places = {f"{each.namespace}/{each.name} on {each.node}": each.effect for each in alike[:_MAX_PODS]}
        for place, effect in places.items():
            out.print(text(f"    {place:{max(map(len, places))}}  ") + text(effect, "red"), soft_wrap=True)
        if len(alike) > _MAX_PODS:
            out.print(text(f"    and {len(alike) - _MAX_PODS:,} more; -o json lists them", "dim"))


def _show_workloads(out: Console, workloads: Sequence[AffectedWorkload]) -> None:
    by_key: dict[str, list[str]] = {}
    for workload in workloads:
        by_key.setdefault(workload.key, []).append(f"{workload.kind} {workload.namespace}/{workload.name}")
    total = count(len({name for names in by_key.values() for name in names}), "workload")
    out.print(text(f"{total} without pods would be affected.", "bold"))
    for key, names in sorted(by_key.items()):
        out.print(text("  Placed by ") + text(key, "bold") + text(f": {abridged(names, _MAX_PODS)}"), soft_wrap=True)
