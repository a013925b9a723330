"""`nfd discover`."""

import dataclasses
import platform

import click
import msgspec
from rich.columns import Columns
from rich.console import Group, RenderableType
from rich.table import Column, Table

from nfd.api.features import NodeFeature, NodeFeatureSpec
from nfd.api.meta import ObjectMeta
from nfd.api.names import FEATURE_PREFIX, NODE_NAME_LABEL
from nfd.cli import output as terminal
from nfd.cli.host import config_option, host_options, report
from nfd.cli.render.machine import portrait
from nfd.discovery.discoverer import DiscoveryResult, discover
from nfd.discovery.text import valid_utf8
from nfd.formats import yaml
from nfd.host.locate import open_host
from nfd.worker.config import WorkerConfig
from nfd.worker.unpublished import drop_unpublished

_WIDEST = 120
_FLAG_PREFIX = "cpu-cpuid."


@click.command("discover", epilog="Example: nfd discover -o yaml > features.yaml")
@host_options
@config_option
@click.option("--node-name", metavar="NAME", help="The Node's name.  [default: $NODE_NAME, else the host name]")
@terminal.output_option("yaml", "json")
def command(
    host_root: str | None, cpuid_dump: str | None, config: WorkerConfig, node_name: str | None, output: str
) -> None:
    """Show what this machine is, and the labels that it would get. No cluster is needed.

    As YAML or JSON it is a NodeFeature, which "nfd eval" and "kubectl apply" take.
    """
    host = open_host(host_root, cpuid_dump)
    host = dataclasses.replace(host, node_name=node_name or host.node_name)
    found = discover(host, config.discovery)
    if output == "text":
        _show(found)
    else:
        name = valid_utf8(host.node_name or platform.node().lower())  # As the kubelet would name it.
        spec = NodeFeatureSpec(drop_unpublished(found.features, config.core.no_publish_features), found.labels)
        made = NodeFeature(metadata=ObjectMeta(name, labels={NODE_NAME_LABEL: name}), spec=spec)
        ordered = msgspec.to_builtins(made, order="deterministic")
        if output == "json":
            terminal.print_json(ordered)
        else:
            click.echo(yaml.dump(ordered), nl=False)
    report(found.problems)


def _show(found: DiscoveryResult) -> None:
    console = terminal.console()
    console.width = min(console.width, _WIDEST)
    labels = {name.removeprefix(FEATURE_PREFIX): value for name, value in found.labels.items()}
    # Most labels are CPU flags, and one to a cell they would push the rest off the screen.
    flags = [name for name, value in labels.items() if name.startswith(_FLAG_PREFIX) and value == "true"]
    others = [
        terminal.text(name) + terminal.text(f"={labels[name]}", "dim" if labels[name] == "true" else "green")
        for name in sorted(labels.keys() - flags)
    ]
    sections: dict[str, list[RenderableType]] = {
        heading: [terminal.text(line) for line in lines] for heading, lines in portrait(found.features).items()
    }
    sections[""] = [""]
    sections[f"{len(labels)} labels"] = [
        terminal.text(f"under {FEATURE_PREFIX} where no namespace is shown", "dim"),
        Columns(others, padding=(0, 2), column_first=True),
    ]
    if flags:
        sections[f"{_FLAG_PREFIX}*"] = [terminal.text(" ".join(name.removeprefix(_FLAG_PREFIX) for name in flags))]
    table = Table.grid(Column(style="bold cyan", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for heading, parts in sections.items():
        table.add_row(heading, Group(*parts))
    with console.capture() as screen:
        console.print(table)
    click.echo("\n".join(line.rstrip() for line in screen.get().splitlines()), color=True)
