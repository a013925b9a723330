"""The command `nfd eval`."""

import click

from nfd.cli.options import FILE, master_config_option
from nfd.cli.output import console, output_option, print_json, text, warn
from nfd.engine.outputs import NOUNS, OUTPUT_KINDS, Outputs
from nfd.preview.evaluate import evaluate_files
from nfd.preview.outcome import NodeOutcome, describe_origin, format_output, taints_of

_MAX_COLUMN_WIDTH = 70


@click.command("eval", epilog="Example: nfd eval --features <(nfd discover -o json) --rules rules.yaml")
@click.option(
    "--features", required=True, multiple=True, type=FILE, metavar="PATH", help="A node's NodeFeatures. Repeatable."
)
@click.option("--rules", required=True, multiple=True, type=FILE, metavar="PATH", help="NodeFeatureRules. Repeatable.")
@master_config_option("the master's defaults, which allow no taints")
@output_option("json")
def command(features: tuple[str, ...], rules: tuple[str, ...], master_config: str | None, output: str) -> None:
    """Show what nfd-master would put on a Node, without a cluster.

    The exit status is 0 if the evaluation ran, even with failed rules, and 1 if a file cannot be read.
    """
    outcome, errors = evaluate_files(features, rules, master_config, warn)
    if output == "json":
        print_json(_as_json(outcome.outputs) | {"errors": errors})
    else:
        _show(outcome, errors)


def _as_json(outputs: Outputs) -> dict[str, object]:
    return {
        **{f"{kind}s": dict(sorted(outputs[kind].items())) for kind in OUTPUT_KINDS if kind != "taint"},
        "taints": taints_of(outputs),
    }


def _show(outcome: NodeOutcome, errors: list[str]) -> None:
    out = console()
    for kind in OUTPUT_KINDS:
        rows = [
            (format_output(kind, key, value), describe_origin(outcome.desired.origin_of(kind, key)))
            for key, value in sorted(outcome.outputs[kind].items())
        ]
        if rows:
            out.print(text(f"{NOUNS[kind].capitalize()}s", "bold"))
            width = min(_MAX_COLUMN_WIDTH, max(len(entry) for entry, _ in rows))
            for entry, origin in sorted(rows, key=lambda row: row[1]):
                out.print(text(f"  {entry:{width}}  ") + text(origin, "dim"), soft_wrap=True)
    if not any(outcome.outputs.values()):
        out.print(text("The Node would get no labels, annotations, extended resources or taints."))
    if errors:
        out.print(text("Errors", "bold red"))
        for error in errors:
            out.print(text(f"  {error}"), soft_wrap=True)
