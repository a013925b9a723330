"""nfd eval: what the master would put on a Node, without a cluster."""

import click

from nfd.analysis.evaluate import Evaluated, evaluate_files
from nfd.analysis.outcome import describe_origin, spell_mark
from nfd.api.rules import Taint
from nfd.cli.master_options import FILE, master_config_option
from nfd.cli.output import console, output_option, print_json, text, warn
from nfd.engine.outputs import NOUNS, OUTPUT_KINDS

_WIDEST_COLUMN = 70


@click.command("eval", epilog="Example: nfd eval --features <(nfd discover -o json) --rules rules.yaml")
@click.option("--features", required=True, type=FILE, metavar="FILE", help="The NodeFeatures of one node.")
@click.option("--rules", required=True, multiple=True, type=FILE, metavar="FILE", help="NodeFeatureRules. Repeatable.")
@master_config_option("the master's defaults, which allow no taints")
@output_option("json")
def command(features: str, rules: tuple[str, ...], master_config: str | None, output: str) -> None:
    """Show what nfd-master would put on a Node, without a cluster.

    The exit status is 0 if the evaluation ran, even with failed rules, and 1 if a file cannot be read.
    """
    found = evaluate_files(features, rules, master_config, warn)
    if output == "json":
        print_json(_as_json(found))
    else:
        _show(found)


def _as_json(found: Evaluated) -> dict[str, object]:
    marks = found.outcome.outputs
    taints = ((key.rpartition(":"), value) for key, value in marks["taint"].items())
    return {
        **{f"{kind}s": dict(sorted(marks[kind].items())) for kind in OUTPUT_KINDS if kind != "taint"},
        "taints": [Taint(key, value, effect) for (key, _, effect), value in taints],
        "errors": found.errors,
    }


def _show(found: Evaluated) -> None:
    out, outcome = console(), found.outcome
    origins = {(kind, key): who for who, marks in outcome.wanted.candidates for kind in marks for key in marks[kind]}
    for kind in OUTPUT_KINDS:
        rows = [
            (spell_mark(kind, key, value), describe_origin(origins[kind, key]))
            for key, value in sorted(outcome.outputs[kind].items())
        ]
        if rows:
            out.print(text(f"{NOUNS[kind].capitalize()}s", "bold"))
            width = min(_WIDEST_COLUMN, max(len(mark) for mark, _ in rows))
            for mark, origin in sorted(rows, key=lambda row: row[1]):
                out.print(text(f"  {mark:{width}}  ") + text(origin, "dim"), soft_wrap=True)
    if not any(outcome.outputs.values()):
        out.print(text("The Node would get no marks."))
    if found.errors:
        out.print(text("Errors", "bold red"))
        for error in found.errors:
            out.print(text(f"  {error}"), soft_wrap=True)
