"""`nfd snapshot`."""

import click

from nfd.cli.host import config_option, host_options, report, write_file
from nfd.discovery.discoverer import discover
from nfd.formats.errors import printable
from nfd.host.locate import open_host
from nfd.host.snapshot import take_snapshot
from nfd.worker.config import WorkerConfig


@click.command("snapshot", epilog="Example: nfd snapshot node-7.tar.gz && nfd discover --host-root node-7.tar.gz")
@click.argument("file", metavar="FILE.tar.gz")
@host_options
@config_option
def command(file: str, host_root: str | None, cpuid_dump: str | None, config: WorkerConfig) -> None:
    """Capture the files and CPUID leaves that discovery reads, for a bug report or a rule's test.

    They include the serial numbers of USB devices, asset tags, and the files of features.d and custom.d.
    A FILE of "-" is standard output.
    """
    machine = open_host(host_root, cpuid_dump)
    archive = take_snapshot(machine, lambda host: report(discover(host, config.discovery).problems))
    if file == "-":
        click.echo(archive, nl=False)
    else:
        write_file(file, archive)
        click.echo(printable(f"Wrote {file} ({len(archive) // 1000 + 1} kB). --host-root takes it."), err=True)
