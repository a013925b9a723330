"""`nfd export`: features or labels as JSON, byte for byte as NFD's own command lays them out."""

import click
import msgspec

from nfd.cli.host import host_options, report, write_file
from nfd.discovery.discoverer import DiscoveryResult, discover
from nfd.host.locate import open_host

_GO_ESCAPES = str.maketrans({char: f"\\u{ord(char):04x}" for char in "<>&\u2028\u2029"})

_path_option = click.option("-p", "--path", metavar="FILE", help="Write to this file instead of standard output.")


@click.group("export", epilog="Example: nfd export labels")
def command() -> None:
    """Print this machine's features or labels as JSON, with the default configuration."""


@command.command(epilog="Example: nfd export features --path features.json")
@_path_option
@host_options
def features(path: str | None, host_root: str | None, cpuid_dump: str | None) -> None:
    """Print the features, which rules match."""
    _emit(_discover(host_root, cpuid_dump).features, path)


@command.command(epilog="Example: nfd export labels --host-root node-7.tar.gz")
@_path_option
@host_options
def labels(path: str | None, host_root: str | None, cpuid_dump: str | None) -> None:
    """Print the labels that nfd-worker would publish."""
    _emit(_discover(host_root, cpuid_dump).labels, path)


def _discover(host_root: str | None, cpuid_dump: str | None) -> DiscoveryResult:
    found = discover(open_host(host_root, cpuid_dump))
    report(found.problems)
    return found


def _emit(value: object, path: str | None) -> None:
    text = msgspec.json.format(msgspec.json.encode(value, order="deterministic"), indent=4).decode()
    content = text.translate(_GO_ESCAPES).encode()
    if path:
        write_file(path, content)
    else:
        click.echo(content)
