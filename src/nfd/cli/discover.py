"""`nfd discover`."""

import dataclasses
import os

import click
import msgspec

from nfd.api.features import NodeFeature, NodeFeatureSpec
from nfd.api.meta import Metadata
from nfd.api.names import FEATURE_PREFIX, NODE_NAME_LABEL
from nfd.cli import terminal
from nfd.cli.host import config_option, host_options, report
from nfd.cli.portrait import portrait
from nfd.discovery.survey import Discovery, discover
from nfd.discovery.text import valid
from nfd.formats import yaml
from nfd.host.locate import open_host
from nfd.worker.config import Config
from nfd.worker.withhold import without


@click.command("discover", epilog="Example: nfd discover -o yaml > features.yaml")
@host_options
@config_option
@click.option("--node-name", metavar="NAME", help="The Node's name.  [default: $NODE_NAME, else the host name]")
@terminal.output_option("yaml", "json")
def command(host_root: str | None, cpuid_dump: str | None, config: Config, node_name: str | None, output: str) -> None:
    """Show what this machine is, and the labels that it would get. No cluster is needed.

    As YAML or JSON it is a NodeFeature, which "nfd eval" and "kubectl apply" take.
    """
    host = open_host(host_root, cpuid_dump)
    host = dataclasses.replace(host, node_name=node_name or host.node_name)
    found = discover(host, config.discovery)
    if output == "text":
        _show(found)
    else:
        name = valid(host.node_name or os.uname().nodename.lower())  # As the kubelet would name it.
        spec = NodeFeatureSpec(without(found.features, config.core.no_publish_features), found.labels)
        made = NodeFeature(metadata=Metadata(name, labels={NODE_NAME_LABEL: name}), spec=spec)
        ordered = msgspec.to_builtins(made, order="deterministic")
        if output == "json":
            terminal.print_json(ordered)
        else:
            click.echo(yaml.dump(ordered), nl=False)
    report(found.problems)


def _show(found: Discovery) -> None:
    from rich.columns import Columns
    from rich.padding import Padding
    from rich.table import Table

    console = terminal.console()
    console.width = min(console.width, 120)
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold cyan", no_wrap=True)
    table.add_column(overflow="fold")
    for heading, lines in portrait(found.features).items():
        for number, line in enumerate(lines):
            table.add_row("" if number else heading, terminal.text(line))
    console.print(table)
    heading = terminal.text(f"{len(found.labels)} labels", "bold cyan")
    console.print("", heading + terminal.text(f", under {FEATURE_PREFIX} where no namespace is shown", "dim"), sep="\n")
    labels = {name.removeprefix(FEATURE_PREFIX): value for name, value in found.labels.items()}
    flags = [name for name, value in labels.items() if name.startswith("cpu-cpuid.") and value == "true"]
    for group in filter(None, (flags, sorted(labels.keys() - flags))):
        cells = [terminal.text(name) + terminal.text(f"={labels[name]}", _value_style(labels[name])) for name in group]
        console.print(Padding(Columns(cells, padding=(0, 2), column_first=True), (1, 0, 0, 2), expand=False))


def _value_style(value: str) -> str:
    return "dim" if value == "true" else "green"
