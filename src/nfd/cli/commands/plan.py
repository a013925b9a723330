"""nfd plan: what a change of rules would do to Nodes and pods."""

from collections.abc import Sequence
from itertools import groupby

import click
from rich.console import Console

from nfd.analysis.outcome import spell_mark
from nfd.analysis.plan import Plan, Step, make_plan
from nfd.analysis.pods import Hit
from nfd.analysis.proposal import read_proposed
from nfd.cli.answer_text import count, show_footer
from nfd.cli.master_options import FILE, with_master
from nfd.cli.options import with_source
from nfd.cli.output import console, output_option, print_json, text, warn
from nfd.cluster.master_inputs import MasterHints
from nfd.cluster.reader import Source
from nfd.engine.outputs import NOUNS

_MOST_NAMES = 5
_MOST_VALUES = 5
_MOST_PODS = 10


@click.command("plan", epilog="Example: nfd plan -f rules.yaml")
@click.option(
    "-f", "--filename", "files", type=FILE, multiple=True, metavar="FILE", help="NodeFeatureRules to apply. Repeatable."
)
@click.option("--delete", multiple=True, metavar="NAME", help="A NodeFeatureRule to delete. Repeatable.")
@output_option("json")
@with_source
@with_master
def command(source: Source, hints: MasterHints, files: Sequence[str], delete: Sequence[str], output: str) -> int:
    """Preview what a change of rules would do to Nodes and pods. Nothing is written.

    Without -f and --delete: how the Nodes differ from what pynfd would write, which is the check before a switch
    from NFD. The exit status is 0 if nothing would change, 1 if something would, and 2 on an error.
    """
    plan = make_plan(source, hints, read_proposed(files, warn), delete)
    if output == "json":
        print_json(_as_json(plan))
    else:
        _show(plan, is_preview=bool(files or delete))
    return 1 if plan.steps else 0


def _as_json(plan: Plan) -> dict[str, object]:
    changes = [
        {"node": node, "kind": change.kind, "key": change.key, "from": change.before, "to": change.after}
        | ({"dueAnyway": True} if step.is_due_anyway else {})
        for step, nodes in plan.steps.items()
        for change in [step.change]
        for node in nodes
    ]
    changes.sort(key=lambda each: (each["node"], each["kind"], each["key"]))
    return {"changes": changes, "pods": plan.hits, "settings": plan.settings_origin, "notes": plan.notes}


def _show(plan: Plan, is_preview: bool) -> None:
    out = console()
    if changed := len({node for nodes in plan.steps.values() for node in nodes}):
        verb = "would change" if is_preview else f"differ{'s' * (changed == 1)} from what pynfd would write"
        out.print(text(f"{changed:,} of {count(plan.nodes, 'node')} {verb}.", "bold"))
    else:
        state = "would stay as they are" if is_preview else "are as pynfd would write them"
        out.print(text(f"No changes: the marks of {count(plan.nodes, 'node')} {state}.", "bold green"))
    for is_due_anyway, steps in groupby(plan.steps, lambda step: step.is_due_anyway):
        if is_due_anyway:
            out.print(text("Due even without this change, since the Nodes are behind the applied rules:", "bold"))
        for (_, key, _), alike in groupby(steps, lambda step: (step.change.kind, step.change.key, _sign(step))):
            _show_steps(out, plan, key, list(alike))
    if plan.hits:
        _show_hits(out, plan.hits)
    show_footer(out, plan.settings_origin, plan.notes)


def _sign(step: Step) -> str:
    return "-" if step.change.after is None else "+" if step.change.before is None else "~"


def _show_steps(out: Console, plan: Plan, key: str, steps: Sequence[Step]) -> None:
    """Steps of one key. Where each Node has a value of its own, a few stand for the rest."""
    for step in steps[:_MOST_VALUES]:
        change, nodes, sign = step.change, plan.steps[step], _sign(step)
        mark = spell_mark(change.kind, key, change.after if sign == "+" else change.before)
        style, verb = {
            "-": ("red", "is removed from"),
            "+": ("green", "is added to"),
            "~": ("yellow", f"becomes {change.after or 'empty'} on"),
        }[sign]
        names = ", ".join(nodes[:_MOST_NAMES]) + ", ..." * (len(nodes) > _MOST_NAMES)
        line = text(f"  {sign} {NOUNS[change.kind]} ", style) + text(mark, f"bold {style}")
        out.print(line + text(f" {verb} {count(len(nodes), 'node')}") + text(f": {names}", "dim"), soft_wrap=True)
    if rest := sum(len(plan.steps[step]) for step in steps[_MOST_VALUES:]):
        out.print(text(f"    and with other values on {count(rest, 'node')}; -o json lists them", "dim"))


def _show_hits(out: Console, hits: Sequence[Hit]) -> None:
    out.print(text(f"{count(len({(each.namespace, each.name) for each in hits}), 'pod')} would be hit.", "bold"))
    by_key: dict[str, list[Hit]] = {}
    for each in hits:
        by_key.setdefault(each.key, []).append(each)
    for key, alike in sorted(by_key.items()):
        cause = "No toleration for" if key.endswith(":NoExecute") else "Placed by"
        out.print(text(f"  {cause} ") + text(key, "bold") + text(":"), soft_wrap=True)
        places = {f"{each.namespace}/{each.name} on {each.node}": each.effect for each in alike[:_MOST_PODS]}
        for place, effect in places.items():
            out.print(text(f"    {place:{max(map(len, places))}}  ") + text(effect, "red"), soft_wrap=True)
        if len(alike) > _MOST_PODS:
            out.print(text(f"    and {len(alike) - _MOST_PODS:,} more; -o json lists them", "dim"))
