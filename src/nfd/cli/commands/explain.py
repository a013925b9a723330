"""nfd explain: where a Node's mark came from, or why it is missing."""

import click

from nfd.analysis.explain import Explanation, Story, explain
from nfd.analysis.outcome import describe_origin
from nfd.analysis.proposal import read_proposed
from nfd.analysis.rule_trace import Verdict
from nfd.cli.master_options import FILE, with_master
from nfd.cli.options import with_source
from nfd.cli.output import output_option, print_json, warn
from nfd.cli.render.explain import show_explanation
from nfd.cluster.master_inputs import MasterHints
from nfd.cluster.reader import Source


@click.command("explain", epilog="Example: nfd explain worker-3 gpu")
@click.argument("node")
@click.argument("key", required=False)
@click.option(
    "-f",
    "--filename",
    "files",
    type=FILE,
    multiple=True,
    metavar="FILE",
    help="Rules to try as if applied. Repeatable.",
)
@output_option("json")
@with_source
@with_master
def command(
    source: Source, hints: MasterHints, node: str, key: str | None, files: tuple[str, ...], output: str
) -> None:
    """Say where a Node's marks came from, and why others are missing.

    KEY narrows it to one label, annotation, extended resource or taint, and shows every expression behind it.
    The prefix feature.node.kubernetes.io/ can be left out.
    """
    explanation = explain(source, hints, node, key, read_proposed(files, warn))
    if output == "json":
        print_json(_as_json(explanation, explanation.verdicts if key is None else explanation.bearing_on_stories()))
    else:
        show_explanation(explanation, key)


def _as_json(explanation: Explanation, verdicts: list[Verdict]) -> dict[str, object]:
    stories = explanation.stories
    return {
        "node": explanation.node,
        "marks": [_mark(each) for each in stories if each.fate in ("set", "foreign")],
        "dropped": [_mark(each) | {"reason": each.reason} for each in stories if each.fate == "dropped"],
        "missing": [
            {"kind": each.kind, "key": each.key, "rules": [describe_origin(one.rule) for one in each.unmatched]}
            for each in stories
            if each.fate == "missing"
        ],
        "pending": [
            {"kind": each.kind, "key": each.key, "from": each.pending.before, "to": each.pending.after}
            for each in stories
            if each.pending
        ],
        "rules": [
            {
                "object": each.rule.object_name,
                "name": each.rule.name,
                "matched": each.outcome.matched,
                "reason": each.reason,
            }
            for each in verdicts
        ],
        "settings": explanation.settings_origin,
        "notes": explanation.notes,
    }


def _mark(story: Story) -> dict[str, object]:
    return {
        "kind": story.kind,
        "key": story.key,
        "value": story.value,
        "origin": describe_origin(story.origin) or "not set by this master",
        "overrides": [{"origin": describe_origin(origin), "value": value} for origin, value in story.candidates[:-1]],
    }
