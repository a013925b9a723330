"""The commands that examine one machine: `nfd discover`, `snapshot` and `export`."""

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
from nfd.cli.host import config_option, host_options, open_checked_host, warn_of
from nfd.cli.output import write_file
from nfd.cli.render.machine import machine_summary
from nfd.discovery.discoverer import DiscoveryResult, discover
from nfd.discovery.identifiers import Anonymizer
from nfd.discovery.sources.hardware.system import COMMAND_LINE, redact_command_line
from nfd.discovery.text import valid_utf8
from nfd.discovery.worker_config import WorkerConfig, drop_unpublished
from nfd.engine.store.objects import cache_node_feature, merge
from nfd.fleet.machine import Machine
from nfd.formats import yaml
from nfd.formats.errors import printable
from nfd.host.snapshot import take_snapshot

_MAX_WIDTH = 120
_FLAG_PREFIX = "cpu-cpuid."


@click.command("discover", epilog="Example: nfd discover -o yaml > features.yaml")
@host_options
@config_option
@click.option("--node-name", metavar="NAME", help="The Node's name.  [default: $NODE_NAME, else the host name]")
@terminal.output_option("yaml", "json")
def discover_command(
    host_root: str | None, cpuid_dump: str | None, config: WorkerConfig, node_name: str | None, output: str
) -> None:
    """Show what this machine is, and the labels that it would get. No cluster is needed.

    As YAML or JSON it is a NodeFeature, which "nfd eval" and "kubectl apply" take.
    """
    host = open_checked_host(host_root, cpuid_dump)
    host = dataclasses.replace(host, node_name=node_name or host.node_name)
    found = discover(host, config.discovery)
    if output == "text":
        _show(found)
    else:
        name = valid_utf8(host.node_name or platform.node().lower())  # As the kubelet would name it.
        spec = NodeFeatureSpec(drop_unpublished(found.features, config.core.no_publish_features), found.labels)
        node_feature = NodeFeature(metadata=ObjectMeta(name, labels={NODE_NAME_LABEL: name}), spec=spec)
        ordered = msgspec.to_builtins(node_feature, order="deterministic")
        if output == "json":
            terminal.print_json(ordered)
        else:
            click.echo(yaml.dump(ordered), nl=False)
    warn_of(found.problems)


def _show(found: DiscoveryResult) -> None:
    machine = Machine("", {}, merge([cache_node_feature(NodeFeature(spec=NodeFeatureSpec(found.features)))]))
    console = terminal.console()
    console.width = min(console.width, _MAX_WIDTH)
    labels = {name.removeprefix(FEATURE_PREFIX): value for name, value in found.labels.items()}
    # Most labels are CPU flags, and one to a cell they would push the rest off the screen.
    flags = [name for name, value in labels.items() if name.startswith(_FLAG_PREFIX) and value == "true"]
    others = [
        terminal.text(name) + terminal.text(f"={labels[name]}", "dim" if labels[name] == "true" else "green")
        for name in sorted(labels.keys() - flags)
    ]
    sections: dict[str, list[RenderableType]] = {
        heading: [terminal.text(line) for line in lines] for heading, lines in machine_summary(machine).items()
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


@click.command("snapshot", epilog="Example: nfd snapshot node-7.tar.gz && nfd discover --host-root node-7.tar.gz")
@click.argument("file", metavar="FILE.tar.gz")
@host_options
@config_option
@click.option("--keep-identifiers", is_flag=True, help="Keep serial numbers, asset tags and comments.")
def snapshot(
    file: str, host_root: str | None, cpuid_dump: str | None, config: WorkerConfig, keep_identifiers: bool
) -> None:
    """Capture the files and CPUID leaves that discovery reads, for a bug report or a rule's test.

    Serial numbers and asset tags are replaced, and the files of features.d and custom.d lose their comments.
    A FILE of "-" is standard output.
    """
    machine = open_checked_host(host_root, cpuid_dump)
    anonymizer = Anonymizer()

    def redact(path: str, content: bytes) -> bytes:
        if f"/{path}" == COMMAND_LINE:
            return redact_command_line(content, config.sources.hardware)
        return content if keep_identifiers else anonymizer.rewrite(path, content)

    archive = take_snapshot(machine, lambda host: warn_of(discover(host, config.discovery).problems), redact)
    if file == "-":
        click.echo(archive, nl=False)
    else:
        write_file(file, archive)
        click.echo(printable(f"Wrote {file} ({len(archive) // 1000 + 1} kB). --host-root takes it."), err=True)


_GO_ESCAPES = str.maketrans({char: f"\\u{ord(char):04x}" for char in "<>&\u2028\u2029"})

_path_option = click.option("-p", "--path", metavar="FILE", help="Write to this file instead of standard output.")


@click.group("export", epilog="Example: nfd export labels")
def export() -> None:
    """Print this machine's features or labels as JSON, with the default configuration."""


@export.command(epilog="Example: nfd export features --path features.json")
@_path_option
@host_options
def features(path: str | None, host_root: str | None, cpuid_dump: str | None) -> None:
    """Print the features, which rules match."""
    _emit(_discover(host_root, cpuid_dump).features, path)


@export.command(epilog="Example: nfd export labels --host-root node-7.tar.gz")
@_path_option
@host_options
def labels(path: str | None, host_root: str | None, cpuid_dump: str | None) -> None:
    """Print the labels that nfd-worker would publish."""
    _emit(_discover(host_root, cpuid_dump).labels, path)


def _discover(host_root: str | None, cpuid_dump: str | None) -> DiscoveryResult:
    found = discover(open_checked_host(host_root, cpuid_dump))
    warn_of(found.problems)
    return found


def _emit(value: object, path: str | None) -> None:
    """Writes JSON that is byte for byte that of NFD's own command."""
    text = msgspec.json.format(msgspec.json.encode(value, order="deterministic"), indent=4).decode()
    content = text.translate(_GO_ESCAPES).encode()
    if path:
        write_file(path, content)
    else:
        click.echo(content)
